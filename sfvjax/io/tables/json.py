"""JSON objects, on lines, in an array or in an Inspect log, and lists of dicts."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

import polars as pl

from sfvjax.errors import InputError
from sfvjax.io.eval_logs import read_samples
from sfvjax.io.json import DEEPEST_NESTING, read_records
from sfvjax.io.tables.cells import from_python
from sfvjax.io.tables.columns import Columns
from sfvjax.io.tables.table import Table, no_rows
from sfvjax.io.text import read_text

_NOT_OPENINGS = bytes(set(range(256)) - set(b"[{\n"))


def read_json(path: Path, columns: Columns) -> Table:
    """Polars reads flat JSON Lines, and the standard library everything else."""
    with suppress(pl.exceptions.PolarsError, InputError):
        if table := _read_flat(path, columns):
            return table
    records, places = read_records(path, columns.encoding)
    for record, place in zip(records, places, strict=True):
        if not isinstance(record, dict):
            raise InputError(f'{path}, {place}: this is not a JSON object. Write each row as in {{"entity": "Ada"}}.')
    return replace(read_dicts(records, columns, str(path)), place=places.__getitem__, path=path)


def read_inspect_log(path: Path, columns: Columns) -> Table:
    """A row for each sample in each epoch."""
    samples = read_samples(path)
    return replace(read_dicts(list(samples.values()), columns, str(path)), place=list(samples).__getitem__, path=path)


def read_dicts(records: Sequence[Mapping], columns: Columns, name: str) -> Table:
    if not records:
        raise no_rows(name)
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    header = [str(key) for key in keys]
    chosen = {ours: keys[field.position] for ours, field in columns.fields(name, header).items()}
    rows = [from_python(ours, [record.get(key) for record in records]) for ours, key in chosen.items()]
    return Table(name, header, pl.DataFrame(rows))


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
    return Table(str(path), header, rows, lambda row: read_records(path, columns.encoding)[1][row], path)
