"""JSON Lines: an object on each line."""

import io
import json
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import polars as pl

from sfvjax.errors import InputError
from sfvjax.io.tables.limits import refuse_deep_nesting
from sfvjax.io.tables.table import Columns, Table, no_rows
from sfvjax.io.text import read_utf8

_REMEDY = 'Write one JSON object on each line, as in {"entity": "Ada", "value": "London"}.'


def read_jsonl(path: Path, columns: Columns) -> Table:
    """Polars reads the cells as text. Where it fails or may have misread, each line is checked."""
    data = read_utf8(path)
    refuse_deep_nesting(data, path)
    if not (data := data.strip()):
        raise no_rows(str(path))
    try:
        header = pl.scan_ndjson(data, infer_schema_length=None).collect_schema().names()
    except pl.exceptions.PolarsError:
        header = _checked_keys(path, columns)
    keys = {header[i]: name for name, i in columns.positions(str(path), header).items()}
    try:
        rows = pl.read_ndjson(data, schema=dict.fromkeys(keys, pl.String))
    except pl.exceptions.PolarsError as error:
        _checked_keys(path, columns)
        raise InputError(f"{path}: cannot be read as JSON Lines ({error}). {_REMEDY}") from error
    if any(_is_doubtful(cells, data) for cells in rows):
        _checked_keys(path, columns)
    return Table(str(path), header, rows.rename(keys), partial(_place, path), path)


def _is_doubtful(cells: pl.Series, data: bytes) -> bool:
    """Polars writes lists and objects out as text, makes a broken escape NUL, and drops a repeated key."""
    return cells.str.contains(r"^[\[{]|\x00").any() or data.count(f'"{cells.name}"'.encode()) > cells.count()


def _checked_keys(path: Path, columns: Columns) -> list[str]:
    """The keys in a file, each line of which must be an object with plain values under the known keys."""
    decoder = json.JSONDecoder(object_pairs_hook=tuple, parse_constant=_refuse_constant)
    keys: dict[str, None] = {}
    for number, line in _lines(path):
        where = f"{path}, line {number}"
        try:
            pairs = decoder.decode(line.decode())
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise InputError(f"{where}: this is not valid JSON ({cause}). {_REMEDY}") from None
        if not isinstance(pairs, tuple):
            raise InputError(f"{where}: this is not a JSON object. {_REMEDY}")
        _check_pairs(where, pairs, columns)
        keys.update((key, None) for key, _ in pairs)
    return list(keys)


def _check_pairs(where: str, pairs: tuple[tuple[str, object], ...], columns: Columns) -> None:
    seen = set()
    for name, (key, cell) in zip(columns.names([key for key, _ in pairs]), pairs, strict=True):
        if not name:
            continue
        if name in seen:
            raise InputError(f"{where}: the key {key!r} occurs twice. Keep one of them.")
        seen.add(name)
        if isinstance(cell, list | tuple):
            raise InputError(
                f"{where}, column {key!r}: this is a list or an object. "
                "Give one text or number, with a line for each item of a list."
            )
        if isinstance(cell, str) and cell.encode(errors="replace").decode() != cell:
            raise InputError(f"{where}, column {key!r}: a \\u escape is half a character. Mend or remove it.")


def _refuse_constant(word: str) -> None:
    raise ValueError(f"{word} is not a JSON number; an empty cell is null")


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    return ((number, line) for number, line in enumerate(io.BytesIO(read_utf8(path)), 1) if line.strip())


def _place(path: Path, row: int) -> str:
    return f"line {next(islice(_lines(path), row, None))[0]}"
