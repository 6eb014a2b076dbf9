"""Write an output folder so that a run which fails or is interrupted changes nothing."""

import json
import shutil
import signal
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from sfvjax.errors import SettingError

RUN_FILES = (
    *("values.csv", "values.parquet", "claims.parquet", "sources.csv", "ensemble.tsv", "filter.tsv"),
    *("metrics.json", "model.json", "config.yaml", "report.html"),
)


def check_out(out: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a folder in which a run's files would replace anything but an earlier run's."""
    if out.exists() and not out.is_dir():
        raise SettingError(f"out={out} is a file. Name a folder.")
    present = [out / name for name in RUN_FILES if (out / name).exists()]
    read = {path.resolve() for path in inputs}
    earlier_run = {out / "model.json", out / "values.parquet"} <= set(present)
    for path in present:
        if path.resolve() in read or not earlier_run:
            what = "is an input of this run" if path.resolve() in read else "is not from an earlier run"
            raise SettingError(f"{path} {what}, and the results would replace it. Choose another `out`.")


@contextmanager
def staged(out: Path, replaces: Iterable[str] = RUN_FILES) -> Iterator[Path]:
    """A scratch folder whose files move into `out` once the block has succeeded.

    Files in `out` that are named in `replaces` go then too, so none is left over from an earlier run.
    """
    scratch = (out if out.is_dir() else out.parent) / f".partial-{uuid.uuid4().hex[:12]}"
    try:
        scratch.mkdir(parents=True)
        yield scratch
        with _uninterrupted():
            if not out.exists():
                scratch.rename(out)
                return
            for name in replaces:
                if not (scratch / name).exists():
                    (out / name).unlink(missing_ok=True)
            for file in scratch.iterdir():
                file.replace(out / file.name)
    except (OSError, pl.exceptions.ComputeError) as error:
        raise SettingError(f"Cannot write the results to {out} ({error}). Choose another `out`.") from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def write_json(path: Path, content: Any) -> None:
    text = json.dumps(content, indent=1, ensure_ascii=False, default=lambda array: array.tolist())
    path.write_text(text + "\n", encoding="utf-8")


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
