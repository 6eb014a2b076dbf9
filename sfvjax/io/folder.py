"""Write an output folder so that a run which fails, is interrupted or meets another run leaves no mixture."""

import json
import signal
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from sfvjax._util.scratch import locked, remove_abandoned, scratch_folder
from sfvjax.errors import SettingError

RUN_FILES = (
    *("answers.csv", "records.jsonl", "values.csv", "values.parquet", "claims.parquet", "sources.csv"),
    *("ensemble.tsv", "filter.tsv", "metrics.json", "model.json", "config.yaml", "report.html", "held_out.csv"),
    *("source_value.csv", "best_subsets.csv"),
)
# Users have files with these names too, so only a run that writes them claims them.
SPAN_FILES = ("spans.csv", "tags.jsonl")
CLUSTER_FILES = ("clusters.jsonl", "clusters.csv", "clusters.conll", "items.csv")
_SIGNS_OF_A_RUN = ({"model.json", "values.parquet"}, {"clusters.jsonl", "items.csv", "sources.csv"})
_LINE_ENDS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
_LOCK = ".sfvjax.lock"


def check_out(out: Path, inputs: Collection[Path] = (), files: Collection[str] = RUN_FILES) -> None:
    """Refuse a folder in which a run's `files` would replace an input, or anything but an earlier run's files."""
    if not out.exists():
        return
    if not out.is_dir():
        raise SettingError(f"out={out} is a file. Name a folder.")
    with _reporting_failure(out), locked(out / _LOCK):
        present = [name for name in files if (out / name).exists()]
    check_not_inputs([out / name for name in present], inputs)
    if present and not any(signs.issubset(present) for signs in _SIGNS_OF_A_RUN):
        raise _would_replace(out / present[0], "is not from an earlier run")


def check_not_inputs(outputs: Iterable[Path], inputs: Collection[Path]) -> None:
    """Refuse an output that is one of the inputs, or a folder that holds one."""
    read = {path.resolve() for path in inputs}
    protected = read | {folder for path in read for folder in path.parents}
    for path in outputs:
        if path.resolve() in protected:
            raise _would_replace(path, "is an input of this run")


@contextmanager
def staged(out: Path, replaces: Iterable[str] = RUN_FILES) -> Iterator[Path]:
    """A scratch folder whose files move into `out` once the block has succeeded.

    Files in `out` that are named in `replaces` go then too, so none is left over from an earlier run. Concurrent
    writers take turns, and the last one's files stay.
    """
    with _reporting_failure(out), scratch_folder(out if out.is_dir() else out.parent) as scratch:
        remove_abandoned(out.parent)
        new, old = scratch / "new", scratch / "old"
        new.mkdir()
        old.mkdir()
        yield new
        if not _became(new, out):
            with locked(out / _LOCK), _uninterrupted():
                moves = [(out / name, old / name) for name in replaces if (out / name).exists()]
                _move_all_or_none(moves + [(file, out / file.name) for file in new.iterdir()])


def write_json(path: Path, content: Any) -> None:
    text = json.dumps(content, indent=1, ensure_ascii=False, default=lambda array: array.tolist())
    path.write_text(text + "\n", encoding="utf-8")


def write_json_lines(path: Path, records: Iterable[Any]) -> None:
    """Characters that some readers take for the end of a line are escaped."""
    text = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    path.write_text(text.translate(_LINE_ENDS), encoding="utf-8")


def _became(new: Path, out: Path) -> bool:
    """Make `new` the folder `out` in one step, unless there is one already."""
    if out.is_dir():
        return False
    try:
        new.rename(out)
    except OSError:
        if out.is_dir():  # Another run has just made it.
            return False
        raise
    return True


def _move_all_or_none(moves: Iterable[tuple[Path, Path]]) -> None:
    with ExitStack() as undo:
        for source, target in moves:
            source.replace(target)
            undo.callback(target.replace, source)
        undo.pop_all()


def _would_replace(path: Path, why: str) -> SettingError:
    return SettingError(f"{path} {why}, and the results would replace it. Choose another `out`.")


@contextmanager
def _reporting_failure(out: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pl.exceptions.ComputeError) as error:
        raise SettingError(f"Cannot write the results to {out} ({error}). Choose another `out`.") from None


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C and termination until the block ends."""
    held: list[int] = []
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda number, _: held.append(number)) for number in signals}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        for caught in held:
            signal.raise_signal(caught)
