"""Tables of JSON objects: on lines, in an array, in the log of an evaluation harness, or as dicts in memory.

Inspect's `.eval` archives say which model and task they are of. lm-evaluation-harness has the task in a file's name.
"""

import importlib
import io
import json
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from sfvjax.errors import InputError
from sfvjax.io.files import INSPECT_SUFFIX, format_of, plain_name, read_bytes, read_text
from sfvjax.io.json import DEEPEST_NESTING, read_entries
from sfvjax.io.tables.columns import Columns
from sfvjax.io.tables.table import Table, from_python, no_rows

_NOT_OPENINGS = bytes(set(range(256)) - set(b"[{\n"))

_HARNESS_NAME = re.compile(r"samples_(.+)_\d{4}-\d\d-\d\dT[-.\d]+")
_INSPECT_HEADERS = ("header.json", "_journal/start.json")  # A run that has not ended has only the second.
_ZSTANDARD = 93  # Its number among the zip format's methods.


class EvaluationRun(NamedTuple):
    """What a log says of its run."""

    model: str | None = None
    task: str | None = None


def read_json(path: Path, columns: Columns) -> Table:
    """Polars reads flat JSON Lines, and the standard library everything else."""
    with suppress(pl.exceptions.PolarsError, InputError):
        if table := _read_flat(path, columns):
            return table
    records, places = read_entries(path, columns.encoding)
    for record, place in zip(records, places, strict=True):
        if not isinstance(record, dict):
            raise InputError(f'{path}, {place}: this is not a JSON object. Write each row as in {{"entity": "Ada"}}.')
    return replace(read_dicts(records, columns, str(path)), place=places.__getitem__, path=path)


def read_inspect_log(path: Path, columns: Columns) -> Table:
    """A row for each sample in each epoch."""
    samples = _read_samples(path)
    return replace(read_dicts(list(samples.values()), columns, str(path)), place=list(samples).__getitem__, path=path)


def read_dicts(records: Sequence[Mapping], columns: Columns, name: str) -> Table:
    if not records:
        raise no_rows(name)
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    header = [str(key) for key in keys]
    chosen = {ours: keys[field.position] for ours, field in columns.fields(name, header).items()}
    rows = [from_python(ours, [record.get(key) for record in records]) for ours, key in chosen.items()]
    return Table(name, header, pl.DataFrame(rows))


def evaluation_of(path: Path) -> EvaluationRun:
    if path.suffix.lower() != INSPECT_SUFFIX or format_of(path) != "inspect":
        name = _HARNESS_NAME.fullmatch(plain_name(path).stem)
        return EvaluationRun(task=name[1] if name else None)
    with _opened_log(path) as archive:
        header = next((name for name in _INSPECT_HEADERS if name in archive.namelist()), _INSPECT_HEADERS[0])
        run = json.loads(archive.read(header))["eval"]
        return EvaluationRun(run.get("model"), run.get("task"))


def _read_flat(path: Path, columns: Columns) -> Table | None:
    """None where Polars may misread: it overflows its stack on deep nesting, writes lists and objects out as text,
    makes a broken escape NUL, and drops a repeated key."""
    data = read_text(path, columns.encoding).encode()
    too_many_openings = b"{" * (DEEPEST_NESTING + 1) in data.translate(None, _NOT_OPENINGS).replace(b"[", b"{")
    if too_many_openings or not data.startswith(b"{"):
        return None
    header = pl.scan_ndjson(data, infer_schema_length=None).collect_schema().names()
    keys = {name: header[field.position] for name, field in columns.fields(str(path), header).items()}
    rows = pl.read_ndjson(data, schema=dict.fromkeys(keys.values(), pl.String))
    for cells in rows:
        if cells.str.contains(r"^[\[{]|\x00").any() or data.count(f'"{cells.name}"'.encode()) > cells.count():
            return None
    rows = pl.DataFrame({name: rows[key] for name, key in keys.items()})
    return Table(str(path), header, rows, lambda row: read_entries(path, columns.encoding)[1][row], path)


def _read_samples(path: Path) -> dict[str, dict[str, Any]]:
    """The samples of an Inspect log, by their names in the archive. An epoch is what we call a `sample`."""
    with _opened_log(path) as archive:
        names = sorted(name for name in archive.namelist() if name.startswith("samples/") and name.endswith(".json"))
        samples = {name: json.loads(archive.read(name)) for name in names}
        has_epochs = len({sample.get("epoch") for sample in samples.values()}) > 1
        return {name: {"sample": one["epoch"], **one} for name, one in samples.items()} if has_epochs else samples


@contextmanager
def _opened_log(path: Path) -> Iterator[zipfile.ZipFile]:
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
