"""Name the source of data that has no column for it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from sfvjax._util.wording import listed, setting
from sfvjax.data.spelling import normal_name
from sfvjax.errors import InputError
from sfvjax.io.compressed import plain_name
from sfvjax.io.paths import expand, is_paths
from sfvjax.io.tables.columns import missing_column
from sfvjax.io.tables.reader import TableLike
from sfvjax.io.tables.table import Table
from sfvjax.notes import Kind


def by_source(sources: Any) -> dict[str, Any]:
    """Each source's own data, from a dict of it; or from paths, as a list of the files that have the source's name."""
    if isinstance(sources, Mapping):
        named = {normal_name(name): given for name, given in sources.items()}
        if len(named) < len(sources) or "" in named:
            raise InputError(f"The sources {listed(list(sources))} need names that are different and not empty.")
        return named
    if not is_paths(sources):
        raise InputError("Give a folder, a list of files, or a dict from each source to its own data.")
    names = source_names(sources)
    files: dict[str, list[Path]] = {}
    for file in expand(sources):
        files.setdefault(names.get(file) or stem(file), []).append(file)
    return files


def stem(file: Path) -> str:
    return normal_name(plain_name(file).stem)


def source_names(source: TableLike) -> dict[Path, str]:
    """Among several files, each one's own name; or its folder's, if names repeat or a folder of folders was given."""
    files = expand(source) if is_paths(source) and source else []
    stems = {file: stem(file) for file in files}
    folders = {file: [part for part in file.absolute().parent.parts if not part.startswith("slot=")] for file in files}
    levels = range(max(map(len, folders.values()), default=0))
    varying = [level for level in levels if len({tuple(parts[level : level + 1]) for parts in folders.values()}) > 1]
    is_folder = isinstance(source, str | os.PathLike) and Path(source).expanduser().is_dir()
    if not varying or not (is_folder or len(set(stems.values())) < len(files)):
        return stems if len(files) > 1 else {}
    names = {file: "/".join(parts[level] for level in varying if level < len(parts)) for file, parts in folders.items()}
    return {file: normal_name(name) or stems[file] for file, name in names.items()}


def with_sources(tables: list[Table], names: dict[Path, str]) -> list[Table]:
    """The tables, each with a source. Files may share one if they claim different slots."""
    named: dict[str, list[Table]] = {}
    result = []
    for table in tables:
        if not table.has("source"):
            if table.path is None or table.path not in names:
                example = setting("data.columns.source", "model")
                remedy = f"Add it, name yours as in {example}, or give several files, one for each source."
                raise missing_column(table.name, table.header, "source", remedy)
            named.setdefault(names[table.path], []).append(table)
            table = table.with_columns(source=pl.lit(names[table.path]))
            table = table.noting("no 'source' column, so the name of the file or its folder is used.", Kind.ASSUMED)
        result.append(table)
    for name, parts in named.items():
        if len(parts) > 1:
            _check_disjoint(name, parts)
    return result


def _check_disjoint(source: str, parts: list[Table]) -> None:
    slots = pl.concat([table.rows.select("^(entity|slot|document)$").unique() for table in parts], how="diagonal")
    if slots.is_duplicated().any():
        raise InputError(
            f"{parts[0].name} and {parts[1].name} would both be the source {source!r}, in the same slots. "
            "Rename one, or give them a 'source' column."
        )
