"""The job behind `python -m sfvjax.score`."""

from collections.abc import Mapping
from typing import Any

from omegaconf import DictConfig

from sfvjax.cli import display
from sfvjax.cli.config import build, given_keys, out_folder, plain
from sfvjax.errors import SettingError
from sfvjax.io.folder import staged, write_json
from sfvjax.io.paths import files_in, relative_path
from sfvjax.metrics.clusters.api import compare_clusters
from sfvjax.metrics.evaluation import measure
from sfvjax.metrics.slots.api import evaluate

SHOWN_WORST, SHOWN_PIECES = 3, 3
_FOR_SLOTS = ("metrics", "scoring")
_SLOT_SETTINGS = ("slots", "list_slots", "exact", "encoding")
_CLUSTER_SETTINGS = (
    *("level", "linked", "singletons", "match", "zeros", "alpha", "by_document", "bootstrap"),
    *("columns", "key_field", "response_field", "noise", "partial_key", "encoding"),
)


def score(config: DictConfig) -> dict[str, Any]:
    if config.key is None or config.response is None:
        raise SettingError("Name both files: key=FILE response=FILE.")
    scores = _clusters(config) if config.task == "clusters" else _slots(config)
    out = out_folder(config)
    by_response = config.task == "clusters" and isinstance(plain(config.response), list)
    written = {relative_path(path): each for path, each in scores.items()} if by_response else scores
    inputs = files_in(plain(config.key), plain(config.response), plain(config.get("slots")))
    with staged(out, inputs, writer="score") as folder:
        write_json(folder / "metrics.json", written)
    display.show(f"Scores are in {out / 'metrics.json'}")
    return scores


def _slots(config: DictConfig) -> dict[str, Any]:
    settings = {name: plain(config[name]) for name in _SLOT_SETTINGS}
    evaluation = evaluate(plain(config.key), plain(config.response), **settings, **config.scoring)
    scores = measure(evaluation, build(config, "metrics") or {})
    if "by_slot" in scores:
        parts = {**scores["by_slot"], "single-valued": scores["single"], "list-valued": scores["list"], "all": scores}
        display.show_table([{"slots": name, **{k: part[k] for k in scores["single"]}} for name, part in parts.items()])
        print()
    display.show_other_scores(scores)
    return scores


def _clusters(config: DictConfig) -> dict[str, Any]:
    """The scores of one response, or of each in a list by its name."""
    for key in given_keys():
        if key.partition(".")[0] in _FOR_SLOTS:
            raise SettingError(f"{key} does not apply to clusterings. Leave it out.")
    named = plain(config.response)
    responses = {name: name for name in (named if isinstance(named, list) else [named])}
    settings = {name: plain(config[name]) for name in _CLUSTER_SETTINGS}
    parts = {name: build(config, name) for name in ("ace", "similarity") if config.get(name)}
    results = compare_clusters(
        plain(config.key), responses, metrics=build(config, "cluster_metrics"), **settings, **parts
    )
    _show(results)
    return results if isinstance(named, list) else results[named]


def _show(results: Mapping[str, Mapping[str, Any]]) -> None:
    first = next(iter(results.values()))
    metrics = [name for name in first if name not in ("settings", "worst", "by_document") and first[name]]
    display.show("Recall / precision / F1, or the metric's own figures")
    display.show_table([_metric_row(metric, results) for metric in metrics])
    for name, scores in results.items():
        if documents := scores.get("by_document"):
            display.show(f"\n{name}: F1 or value by document")
            display.show_table([{"document": document, **_headlines(each)} for document, each in documents.items()])
        for kind, clusters in scores.get("worst", {}).items():
            for cluster in clusters[:SHOWN_WORST]:
                display.show(f"{name}, worst {kind}: {_pieces(cluster)}")
    display.show_pairs("Settings", first["settings"].items())


def _metric_row(metric: str, results: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    return {"metric": metric, **{name: _cell(scores.get(metric, {})) for name, scores in results.items()}}


def _pieces(cluster: Mapping[str, Any]) -> str:
    whole = f"{cluster['document']} {cluster['cluster']} {cluster['text']!r}".strip()
    largest = [
        f"{piece['cluster']} {piece['text']!r} ({piece['items']})" for piece in cluster["largest"][:SHOWN_PIECES]
    ]
    return f"{whole} has {cluster['pieces']} pieces: {', '.join(largest)}"


def _headlines(scores: Mapping[str, Any]) -> dict[str, Any]:
    return {name: s.get("f1", s.get("value")) for name, s in scores.items() if "f1" in s or "value" in s}


def _cell(score: Mapping[str, Any]) -> str:
    if "f1" in score:
        text = " / ".join(display.cell(score[name]) for name in ("recall", "precision", "f1"))
    else:
        figures = {k: v for k, v in score.items() if k != "p_value" and isinstance(v, int | float)}
        text = ", ".join(f"{name} {display.cell(value)}".removeprefix("value ") for name, value in figures.items())
    text += " [{:.3f}, {:.3f}]".format(*score["interval"]) if score.get("interval") else ""
    return text + (f" p={score['p_value']:.3f}" if "p_value" in score else "")
