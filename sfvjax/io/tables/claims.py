"""Claim tables."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from sfvjax._util.wording import counted, listed, setting
from sfvjax.data.claims import Claims
from sfvjax.errors import InputError, SettingError
from sfvjax.io.compressed import plain_name
from sfvjax.io.tables.cells import numbers
from sfvjax.io.tables.layouts import checked_names, lengthened, require_named
from sfvjax.io.tables.reader import TableLike, notes_on, read_tables, with_slots
from sfvjax.io.tables.table import Columns, Table, missing_column
from sfvjax.notes import Kind, Note

CLAIM_COLUMNS = ("source", "entity", "slot", "value", "confidence", "sample", "group", "provenance")
_LONG = Columns(
    required=("entity", "value"),
    optional=CLAIM_COLUMNS,
    numeric=("confidence",),
    crowd={"task": "entity", "worker": "source", "label": "value"},
)
_WIDE = Columns(required=("entity",), optional=("slot",), crowd={"task": "entity"}, wide=True)
_NUMBER_REMEDY = "Write a number, or leave the cell empty to count the claim as 1."


@dataclass(frozen=True)
class RowCounts:
    """How many rows of a table are claims, how many had no value, and how many of the claims had no confidence."""

    claims: int
    valueless: int
    unrated: int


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

    >>> table = pl.DataFrame({"model": ["llm"], "entity": ["Ada"], "value": ["London"]})
    >>> read_claims(table, columns={"source": "model"}).rows.rows()
    [('llm', 'Ada', 'value', 'London', 1.0)]
    """
    tables = with_slots(with_sources(claim_tables(source, checked_names(columns, CLAIM_COLUMNS), wide)))
    checked = [checked_claims(table, unit_scores) for table in tables]
    notes = notes_on_claims([table for table, _ in checked], [counts for _, counts in checked])
    rows = pl.concat([table.rows for table, _ in checked], how="diagonal")
    rows = rows.select(name for name in CLAIM_COLUMNS if name in rows.columns)
    lists = slot_names(list_slots)
    check_list_slots(lists, rows["slot"])
    return Claims(rows, list_slots=lists, notes=notes)


def claim_tables(source: TableLike, renamed: dict[str, str], wide: bool) -> list[Table]:
    """A table for each file, with a row for each claim and our names for the columns."""
    hint = f"Add it, or give your name for it, as in {setting('data.columns.entity', 'question')}."
    if wide:  # The other names may be meant for the gold.
        renamed = {ours: theirs for ours, theirs in renamed.items() if ours in ("entity", "slot")}
    else:
        hint += f" If each source has a column of its own, set {setting('data.wide', True)}."
    tables = read_tables(source, replace(_WIDE if wide else _LONG, renamed=renamed, hint=hint))
    for table in tables:
        require_named(table, renamed)
    return [lengthened(table) for table in tables] if wide else tables


def checked_claims(table: Table, unit_scores: bool) -> tuple[Table, RowCounts]:
    """The rows that have a value, each with a number as its confidence."""
    table.require_filled("source", "entity", "slot")
    valueless = table.rows["value"].is_null()
    table = _with_confidences(table.without(valueless), unit_scores)
    counts = RowCounts(len(table.rows), int(valueless.sum()), table.rows["confidence"].null_count())
    return table.with_columns(pl.col("confidence").fill_null(1.0)), counts


def notes_on_claims(tables: Sequence[Table], counts: Sequence[RowCounts]) -> tuple[Note, ...]:
    """The notes on a whole input, which must have a claim."""
    if not any(count.claims for count in counts):
        raise InputError(f"{tables[0].name}: every value is empty, so there are no claims. Fill in 'value'.")
    notes = list(notes_on(tables))
    if valueless := sum(count.valueless for count in counts):
        notes.append(Note(f"Set aside {counted(valueless, 'row')} with an empty value.", Kind.SET_ASIDE))
    if unrated := sum(count.unrated for count in counts):
        notes.append(Note(f"Counted {counted(unrated, 'claim')} with an empty confidence as 1.", Kind.ASSUMED))
    return tuple(notes)


def with_sources(tables: list[Table]) -> list[Table]:
    """Among several files, one without a source column is a source of its own."""
    named: dict[str, Table] = {}
    for table in tables:
        if table.has("source"):
            continue
        if table.path is None or len(tables) == 1:
            example = setting("data.columns.source", "model")
            remedy = f"Add it, name yours as in {example}, or give several files, one for each source."
            raise missing_column(table.name, table.header, "source", remedy)
        if (other := named.setdefault(source_name(table.path), table)) is not table:
            raise InputError(
                f"{table.name} and {other.name} would both be the source {source_name(table.path)!r}. "
                "Rename one, or give them a 'source' column."
            )
    stems = {table: stem for stem, table in named.items()}
    note = "no 'source' column, so the file's name is used."
    return [
        table.with_columns(source=pl.lit(stems[table])).noting(note, Kind.ASSUMED) if table in stems else table
        for table in tables
    ]


def source_name(path: Path) -> str:
    return plain_name(path).stem.strip()


def _with_confidences(table: Table, unit_scores: bool) -> Table:
    if not table.has("confidence"):
        table = table.noting("no 'confidence' column, so each claim counts 1.", Kind.ASSUMED)
        return table.with_columns(confidence=pl.lit(1.0, pl.Float64))
    confidence = numbers(table, "confidence", _NUMBER_REMEDY, fractions=unit_scores)
    if unit_scores:
        option = setting("data.scores", "rank")
        remedy = f"Rescale the scores to lie between 0 and 1, or set {option} to use their percentiles."
        table.refuse(~confidence.is_between(0, 1), "confidence", "is outside [0, 1]", remedy)
    return table.with_columns(confidence)


def slot_names(names: Iterable[str]) -> frozenset[str]:
    """The names as a set. A lone string is one name."""
    return frozenset(str(name).strip() for name in ([names] if isinstance(names, str) else names))


def check_list_slots(names: frozenset[str], slots: pl.Series) -> None:
    """Refuse a name that is not among the claims' slots, since it is probably mistyped."""
    present = slots.unique().sort().to_list() if names else []
    if unknown := sorted(names.difference(present)):
        folded = {slot.casefold(): slot for slot in present}
        close = difflib.get_close_matches(unknown[0].casefold(), folded, n=1)
        remedy = f"Did you mean {folded[close[0]]!r}?" if close else f"Choose among {listed(present)}."
        raise SettingError(f"{setting('data.list_slots')} names {unknown[0]!r}, but no claim has that slot. {remedy}")
