"""Claim tables."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from sfvjax.data.claims import Claims
from sfvjax.errors import InputError, SettingError
from sfvjax.io.compressed import plain_name
from sfvjax.io.tables.cells import numbers
from sfvjax.io.tables.layouts import checked_names, lengthened, require_named
from sfvjax.io.tables.reader import TableLike, notes_on, read_tables, with_slots
from sfvjax.io.tables.table import Columns, Table, counted, listed, missing_column

CLAIM_COLUMNS = ("source", "entity", "slot", "value", "confidence", "sample", "group", "provenance")
_LONG = Columns(
    required=("entity", "value"),
    optional=CLAIM_COLUMNS,
    numeric=("confidence",),
    crowd={"task": "entity", "worker": "source", "label": "value"},
    hint="Add it, or give your names in data.columns, as in data.columns.entity=question. "
    "If each source has a column of its own, set data.wide=true.",
)
_WIDE = Columns(
    required=("entity",),
    optional=("slot",),
    crowd={"task": "entity"},
    wide=True,
    hint="Add it, or give your name for it, as in data.columns.entity=question.",
)
_NUMBER_REMEDY = "Write a number, or leave the cell empty to count the claim as 1."
_RANGE_REMEDY = "Rescale the scores to lie between 0 and 1, or set data.scores=rank to use their percentiles."


def read_claims(
    source: TableLike,
    list_slots: Iterable[str] = (),
    unit_scores: bool = True,
    columns: Mapping[str, str] | None = None,
    wide: bool = False,
) -> Claims:
    """Read claims, keeping every row that has a value, in the order of the input.

    Args:
        source: Tables with `source, entity, slot, value, confidence` and, if wanted, `sample`, `group` and
            `provenance`. Without `confidence` each claim counts 1. Without `slot` each entity has one slot,
            named "value". Among several files, one without `source` is a source named by the file's stem.
        list_slots: Names of the list-valued slots.
        unit_scores: Whether confidences must lie in [0, 1]. If not, any finite number will do.
        columns: The tables' names for our columns, as in `{"source": "model"}`. crowd-kit's
            `task, worker, label` needs none.
        wide: Whether the tables have `entity`, perhaps `slot`, and a column of values for each source.

    Raises:
        InputError: A table cannot be read as claims.
        SettingError: No claim has one of the `list_slots`, or `columns` has a key that is not ours.
    """
    tables = with_slots(_with_sources(_tables(source, checked_names(columns, CLAIM_COLUMNS), wide)))
    for table in tables:
        table.require_filled("source", "entity", "slot")
    valueless = sum(table.rows["value"].null_count() for table in tables)
    tables = [_with_confidences(t.without(t.rows["value"].is_null()), unit_scores) for t in tables]
    rows = pl.concat([table.rows for table in tables], how="diagonal")
    if rows.is_empty():
        raise InputError(f"{tables[0].name}: every value is empty, so there are no claims. Fill in 'value'.")

    notes = list(notes_on(tables))
    if valueless:
        notes.append(f"Set aside {counted(valueless, 'row')} with an empty value.")
    if unrated := rows["confidence"].null_count():
        notes.append(f"Counted {counted(unrated, 'claim')} with an empty confidence as 1.")
        rows = rows.with_columns(pl.col("confidence").fill_null(1.0))
    rows = rows.select(name for name in CLAIM_COLUMNS if name in rows.columns)
    return Claims(rows, list_slots=_checked_slots(list_slots, rows["slot"]), notes=tuple(notes))


def _tables(source: TableLike, renamed: dict[str, str], wide: bool) -> list[Table]:
    if wide:  # The other names may be meant for the gold.
        renamed = {ours: theirs for ours, theirs in renamed.items() if ours in ("entity", "slot")}
    tables = read_tables(source, replace(_WIDE if wide else _LONG, renamed=renamed))
    for table in tables:
        require_named(table, renamed)
    return [lengthened(table) for table in tables] if wide else tables


def _with_sources(tables: list[Table]) -> list[Table]:
    named: dict[str, Table] = {}
    for table in tables:
        if table.has("source"):
            continue
        if table.path is None or len(tables) == 1:
            remedy = "Add it, name yours as in data.columns.source=model, or give several files, one for each source."
            raise missing_column(table.name, table.header, "source", remedy)
        if (other := named.setdefault(_stem(table.path), table)) is not table:
            raise InputError(
                f"{table.name} and {other.name} would both be the source {_stem(table.path)!r}. "
                "Rename one, or give them a 'source' column."
            )
    stems = {table: stem for stem, table in named.items()}
    return [
        table.with_columns(source=pl.lit(stems[table])).noting("no 'source' column, so the file's name is used.")
        if table in stems
        else table
        for table in tables
    ]


def _stem(path: Path) -> str:
    return plain_name(path).stem.strip()


def _with_confidences(table: Table, unit_scores: bool) -> Table:
    if not table.has("confidence"):
        table = table.noting("no 'confidence' column, so each claim counts 1.")
        return table.with_columns(confidence=pl.lit(1.0, pl.Float64))
    confidence = numbers(table, "confidence", _NUMBER_REMEDY, fractions=unit_scores)
    if unit_scores:
        table.refuse(~confidence.is_between(0, 1), "confidence", "is outside [0, 1]", _RANGE_REMEDY)
    return table.with_columns(confidence)


def _checked_slots(list_slots: Iterable[str], slots: pl.Series) -> frozenset[str]:
    names = frozenset(str(name).strip() for name in ([list_slots] if isinstance(list_slots, str) else list_slots))
    present = slots.unique().sort().to_list() if names else []
    if unknown := sorted(names.difference(present)):
        folded = {slot.casefold(): slot for slot in present}
        close = difflib.get_close_matches(unknown[0].casefold(), folded, n=1)
        remedy = f"Did you mean {folded[close[0]]!r}?" if close else f"Choose among {listed(present)}."
        raise SettingError(f"list_slots names {unknown[0]!r}, but no claim has that slot. {remedy}")
    return names
