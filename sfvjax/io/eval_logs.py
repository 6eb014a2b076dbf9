"""The logs of evaluation harnesses: Inspect's `.eval` archives, and the names of lm-evaluation-harness's files."""

import importlib
import io
import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from sfvjax.errors import InputError
from sfvjax.io.compressed import INSPECT_SUFFIX, plain_name
from sfvjax.io.formats import format_of
from sfvjax.io.text import read_bytes

_HARNESS_NAME = re.compile(r"samples_(.+)_\d{4}-\d\d-\d\dT[-.\d]+")
_HEADERS = ("header.json", "_journal/start.json")  # A run that has not ended has only the second.
_ZSTANDARD = 93  # Its number among the zip format's methods.


class Evaluation(NamedTuple):
    """What a log says of its run."""

    model: str | None = None
    task: str | None = None


def evaluation_of(path: Path) -> Evaluation:
    if path.suffix.lower() != INSPECT_SUFFIX or format_of(path) != "inspect":
        name = _HARNESS_NAME.fullmatch(plain_name(path).stem)
        return Evaluation(task=name[1] if name else None)
    with _opened(path) as archive:
        header = next((name for name in _HEADERS if name in archive.namelist()), _HEADERS[0])
        run = json.loads(archive.read(header))["eval"]
        return Evaluation(run.get("model"), run.get("task"))


def read_samples(path: Path) -> dict[str, dict[str, Any]]:
    """The samples of an Inspect log, by their names in the archive. An epoch is what we call a `sample`."""
    with _opened(path) as archive:
        names = sorted(name for name in archive.namelist() if name.startswith("samples/") and name.endswith(".json"))
        samples = {name: json.loads(archive.read(name)) for name in names}
        has_epochs = len({sample.get("epoch") for sample in samples.values()}) > 1
        return {name: {"sample": one["epoch"], **one} for name, one in samples.items()} if has_epochs else samples


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    content = io.BytesIO(read_bytes(path))
    try:
        archive = zipfile.ZipFile(content)
        # The standard library reads Zstandard from Python 3.14 on.
        if not hasattr(zipfile, "ZIP_ZSTANDARD") and any(m.compress_type == _ZSTANDARD for m in archive.infolist()):
            archive = importlib.import_module("backports.zstd.zipfile").ZipFile(content)
        yield archive
    except ImportError:
        raise
    except Exception as error:  # Each codec, and JSON of another shape, has exceptions of its own.
        raise InputError(
            f"{path}: cannot be read as an Inspect log ({error}). Copy it again, or convert it to JSON."
        ) from error
