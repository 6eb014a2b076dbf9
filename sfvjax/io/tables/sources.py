"""Name the source of data that has no column for it, and refuse files that would make one source of several."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from sfvjax._util.wording import listed, quoted, setting
from sfvjax.data.spelling import normal_name
from sfvjax.errors import InputError
from sfvjax.io.files import plain_name
from sfvjax.io.paths import expand, is_paths
from sfvjax.io.tables.columns import missing_column
from sfvjax.io.tables.json import evaluation_of
from sfvjax.io.tables.reader import TableLike
from sfvjax.io.tables.reshape import ROW
from sfvjax.io.tables.table import Table

_TIME_STAMP = re.compile(r"20\d\d[-_]?[01]\d[-_]?[0-3]\d(?:[T_ -]?\d[-_:.+\d]*Z?)?")
_REPLY = ["source", "entity", "slot", "sample"]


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
        files.setdefault(names.get(file) or plain_stem(file), []).append(file)
    return files


def plain_stem(file: Path) -> str:
    """A file's name without its extension, or that of its compression."""
    return normal_name(plain_name(file).stem)


def source_names(source: TableLike) -> dict[Path, str]:
    """The model that each log names, if that tells them apart; or else the names that the paths give."""
    files = expand(source) if is_paths(source) and source else []
    runs = [evaluation_of(file) for file in files]
    models = {file: normal_name(run.model) for file, run in zip(files, runs, strict=True) if run.model}
    is_folder = isinstance(source, str | os.PathLike) and Path(source).expanduser().is_dir()
    names = _names_in_paths(files, by_folder=is_folder or any(run.task and not run.model for run in runs))
    return names | models if len({run for run in runs if run.model}) == len(models) else names


def _names_in_paths(files: list[Path], by_folder: bool) -> dict[Path, str]:
    """Among several files, each one's own name; or its folder's, if a name recurs in folders, whatever its date."""
    stems = {file: plain_stem(file) for file in files}
    folders = {file: [part for part in file.absolute().parent.parts if not part.startswith("slot=")] for file in files}
    levels = range(max(map(len, folders.values()), default=0))
    varying = [level for level in levels if len({tuple(parts[level : level + 1]) for parts in folders.values()}) > 1]
    undated = {(_TIME_STAMP.sub("", name), file.absolute().parent) for file, name in stems.items()}
    recurs = len({name for name, _ in undated}) < len(undated)
    if not varying or not (by_folder or recurs):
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
        result.append(table)
    for name, parts in named.items():
        if len(parts) > 1:
            _check_disjoint(name, parts)
    return result


def replies_in(table: Table) -> pl.DataFrame:
    """A row for each reply among checked claims, for `check_exports`."""
    rows = table.rows if table.has("sample") else table.rows.with_columns(sample=pl.lit(None, pl.String))
    replies = rows.group_by(_REPLY).agg(
        values=pl.col("value").unique().sort(),
        is_one_row=(pl.col(ROW).n_unique() if table.has(ROW) else pl.len()) == 1,
    )
    is_alone = pl.col("source").n_unique() == 1
    return replies.with_columns(pl.col("values").hash(), table=pl.lit(table.name), is_alone=is_alone)


def check_exports(exports: Sequence[pl.DataFrame]) -> None:
    """Refuse one id for the sources of two exports, as when each annotator is user 1 of their own copy of a tool.

    Where a reply is always one row, a source that has a slot in two files has replied twice. Only overlapping exports
    of one project explain that, and those have several sources, whose replies are the same in each file.
    """
    replies = pl.concat(exports)
    if not replies["is_one_row"].all():
        return
    repeated = replies.filter(pl.len().over(_REPLY) > 1)
    clashes = repeated.filter((pl.col("is_alone").any() | (pl.col("values").n_unique() > 1)).over(_REPLY))
    if len(clashes):
        first, second = clashes.sort(*_REPLY, "table").head(2).iter_rows(named=True)
        raise InputError(
            f"{first['table']} and {second['table']} both have a reply from the source {quoted(first['source'])} for "
            f"the entity {quoted(first['entity'])}. If each file is a source of its own, leave out "
            f"{setting('data.columns.source')}. Otherwise give the sources different ids, or keep one reply."
        )


def _check_disjoint(source: str, parts: list[Table]) -> None:
    slots = pl.concat([table.rows.select("^(entity|slot|document)$").unique() for table in parts], how="diagonal")
    if slots.is_duplicated().any():
        raise InputError(
            f"{parts[0].name} and {parts[1].name} would both be the source {source!r}, in the same slots. "
            "Rename one, or give them a 'source' column."
        )
