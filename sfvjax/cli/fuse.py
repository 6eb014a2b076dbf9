"""The job behind `python -m sfvjax.run`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
from omegaconf import DictConfig, OmegaConf

from sfvjax.cli import display
from sfvjax.cli.launch import build, out_folder, plain, was_given
from sfvjax.errors import SettingError
from sfvjax.io import kbp
from sfvjax.io.folder import check_out, staged
from sfvjax.io.inputs import read_gold
from sfvjax.io.paths import expand
from sfvjax.io.simulate import simulate
from sfvjax.pipeline.aggregation import aggregate, chosen
from sfvjax.pipeline.cross_validation import cross_validate
from sfvjax.pipeline.result import Result
from sfvjax.report.files import write_run

PARTS = ("grouping", "evidence", "loss", "weights", "constraints", "decision")
SHOWN_VALUES = 12


def fuse(config: DictConfig) -> dict[str, Any]:
    _cache_compilations()
    data, train, out = plain(config.data), plain(config.train), out_folder(config)
    data["columns"] = {ours: str(theirs) for ours, theirs in data["columns"].items() if theirs is not None} or None
    paths = [data["path"], data["gold"], data["slots"], train["path"], train["gold"]]
    check_out(out, [file for path in paths if path is not None for file in expand(path)])
    claims, gold = _inputs(data)
    if data["path"] is None and train["gold"] is None and train["folds"]:
        train["gold"] = gold
    parts = {name: build(config, name) for name in PARTS if config.model is None or was_given(name)}
    if "constraints" in parts:
        parts["constraints"] = list((parts["constraints"] or {}).values())
    if data["hierarchy"] is not None and not ("constraints" in parts and "hierarchy" in config.get("constraints", {})):
        raise SettingError("data.hierarchy is given, but no constraint uses it. Add constraints=[exclusion,hierarchy].")
    reading = {name: data[name] for name in ("list_slots", "scores", "columns", "wide")}
    if config.get("engine"):
        if data["path"] is None or gold is not None or any(train.values()) or data["scores"] != "probability":
            raise SettingError(
                "engine=dask needs data.path, and takes no gold, training labels or data.scores=rank. "
                "Fit and score on a sample with the local engine, then apply its model.json here with model=."
            )
        del reading["scores"]
        print(build(config, "engine").run(claims, chosen("paper", config.model, parts), out, **reading))
        return {}
    if train["folds"] and (train["gold"] is None or train["path"] is not None):
        raise SettingError("train.folds needs train.gold, with labels for the claims in data.path.")

    metrics, scores, evaluation = build(config, "metrics") or {}, {}, None
    with display.progress():
        training = {"train_gold": train["gold"], "train_claims": train["path"], "model": config.model}
        result = aggregate(claims, **reading, **training, **parts)
        if gold is not None:
            gold = read_gold(gold, data["columns"]).table if data["columns"] else gold
            evaluation = result._evaluation(gold, data["slots"], **config.scoring)
            scores = result._scores(evaluation, metrics)
        if train["folds"]:
            scoring = {"slots": data["slots"], "metrics": metrics, "matching": config.scoring}
            held_out = cross_validate(claims, train["gold"], folds=train["folds"], **scoring, **reading, **parts)
            scores["cross_validation"] = held_out
        layout = result._table.layout
        slots = kbp.read_slot_list(data["slots"], layout) if layout and data["slots"] else None
        with staged(out) as folder:
            write_run(folder, result, scores, evaluation, slots)
            OmegaConf.save(config, folder / "config.yaml", resolve=False)
    _show(result, scores, out)
    if config.model is None and not any(map(was_given, ("preset", "evidence"))):
        print("This is the paper's method. For your own data, preset=auto is usually more accurate.")
    return scores


def _inputs(data: Mapping[str, Any]) -> tuple[Any, Any]:
    """The claims and the gold. With no path, both are simulated."""
    if data["path"] is not None:
        return data["path"], data["gold"]
    if "seed" not in data or data["gold"] is not None:
        raise SettingError("No claims are named. Add data.path=FILE, which may also be a folder or a glob.")
    claims, gold = simulate(data["entities"], data["teams"], data["seed"])
    print("No data.path is given, so these claims and their gold are simulated.")
    return claims, gold.table


def _cache_compilations() -> None:
    """Keep compiled kernels for the next run, in the user's cache folder unless JAX is told of another."""
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    folder = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "sfvjax"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return
    if os.access(folder, os.W_OK):
        jax.config.update("jax_compilation_cache_dir", str(folder))


def _show(result: Result, scores: Mapping[str, Any], out: Path) -> None:
    values = result.values
    print(result)
    for note in result.notes:
        print(f"Note: {note}")
    if len(values) <= SHOWN_VALUES:
        print()
        display.show_table(values.select("entity", "slot", "value", "probability", "accepted").to_dicts())
    if held_out := scores.get("cross_validation"):
        display.show_pairs("Cross-validated", ((k, v) for k, v in held_out.items() if isinstance(v, float)))
    if "comparison" in scores:
        print()
        display.show_table([
            {
                "system": f"{row['system']} ({row['source']})" if "source" in row else row["system"],
                **{name: row[name] for name in ("precision", "recall", "f1")},
            }
            for row in scores["comparison"]
        ])  # fmt: skip
        print()
        display.show_other_scores(scores)
        display.show_pairs(
            "Grouping F1", ((k, v["f1"]) for k, v in (scores.get("grouping") or {}).items() if "f1" in v)
        )
    print(f"Results are in {out}")
