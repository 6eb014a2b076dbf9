"""The job behind `python -m sfvjax.score`."""

from typing import Any

from omegaconf import DictConfig

from sfvjax.cli import clusters, display
from sfvjax.cli.launch import build, out_folder, plain
from sfvjax.errors import SettingError
from sfvjax.io.folder import staged, write_json
from sfvjax.io.sharing import relative_path
from sfvjax.io.text import recording_reads, using_encoding
from sfvjax.metrics.evaluation import measure
from sfvjax.metrics.slots.api import evaluate


def score(config: DictConfig) -> dict[str, Any]:
    if config.key is None or config.response is None:
        raise SettingError("Name both files: key=FILE response=FILE.")
    with recording_reads() as files_read, using_encoding(config.encoding):
        scores = clusters.score(config) if config.task == "clusters" else _slots(config)
    out = out_folder(config)
    by_response = config.task == "clusters" and isinstance(plain(config.response), list)
    written = {relative_path(path): each for path, each in scores.items()} if by_response else scores
    with staged(out, files_read, writer="score") as folder:
        write_json(folder / "metrics.json", written)
    display.show(f"Scores are in {out / 'metrics.json'}")
    return scores


def _slots(config: DictConfig) -> dict[str, Any]:
    key, response = plain(config.key), plain(config.response)
    lists = plain(config.list_slots)
    evaluation = evaluate(key, response, slots=config.slots, list_slots=lists, exact=config.exact, **config.scoring)
    scores = measure(evaluation, build(config, "metrics") or {})
    if "by_slot" in scores:
        parts = {**scores["by_slot"], "single-valued": scores["single"], "list-valued": scores["list"], "all": scores}
        display.show_table([{"slots": name, **{k: part[k] for k in scores["single"]}} for name, part in parts.items()])
        print()
    display.show_other_scores(scores)
    return scores
