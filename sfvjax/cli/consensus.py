"""The job behind `python -m sfvjax.run data=clusters`."""

from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from sfvjax.cli import display
from sfvjax.cli.launch import build, given_keys, out_folder, plain, was_given
from sfvjax.cli.settings import as_yaml
from sfvjax.errors import SettingError
from sfvjax.pipeline.clusters import aggregate_clusters
from sfvjax.weights import Fixed
from sfvjax.weights.fixed import EQUAL

_READING = ("level", "singletons", "columns", "response_field", "noise", "encoding")
_SCORING = ("key_field", "partial_key")
_DATA_KEYS = ("path", "gold", "gold_columns", *_READING, *_SCORING)
_GROUPS = ("default", "preset", "weights", "out", "sweep", "hydra")


def fuse_clusters(config: DictConfig) -> dict[str, Any]:
    data, out = plain(config.data), out_folder(config)
    for key in given_keys():
        group, name, *_ = [*key.replace("/", ".").split("."), "path"]
        if group not in _GROUPS and not (group == "data" and name in _DATA_KEYS):
            raise SettingError(f"{key} does not apply to clusterings. Leave it out.")
    if data["path"] is None:
        raise SettingError("No clusterings are named. Add data.path=FOLDER, with a file for each source.")
    scoring = {key: data[key] for key in _SCORING if data[key]}
    scoring |= {"columns": data["gold_columns"]} if any(data["gold_columns"].values()) else {}
    if scoring and data["gold"] is None:
        raise SettingError("data.key_field, data.partial_key and data.gold_columns describe a key. Add data.gold=FILE.")

    with display.progress():
        fused = aggregate_clusters(
            data["path"],
            preset=HydraConfig.get().runtime.choices["preset"],
            weights=_weights(config),
            **{key: data[key] for key in _READING},
        )
        extra_files = {"config.yaml": as_yaml(config)}
        scores = fused.write(out, data["gold"], extra_files=extra_files, **scoring)

    display.show_result(fused, fused.notes)
    display.show_table(fused.sources.to_dicts())
    if scores:
        display.show("\nF1 against the key")
        display.show_table(scores["comparison"])
    display.show(f"Results are in {out}")
    return {"f1": scores["conll"]["f1"]} if "conll" in scores else {}  # What a sweep ranks by.


def _weights(config: DictConfig) -> Fixed | None:
    if not was_given("weights"):
        return None
    weights = EQUAL if HydraConfig.get().runtime.choices["weights"] == "uniform" else build(config, "weights")
    if not isinstance(weights, Fixed):
        raise SettingError("Clusterings take weights=uniform or weights=file. Leave it out to weigh them by agreement.")
    return weights
