"""Claim tables."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from sfvjax._util.columns import filled, stacked, with_columns
from sfvjax._util.wording import counted, listed, setting
from sfvjax.data.claims import Claims, Origin
from sfvjax.data.layout import CLAIM_COLUMNS, ColumnNames, TableLayout, as_tuple
from sfvjax.data.spelling import is_among, normal_name
from sfvjax.errors import InputError, SettingError
from sfvjax.io.tables.cells import as_text, cleaned, from_python, numbers
from sfvjax.io.tables.columns import BY_SLOT, BY_SOURCE, Columns, missing_column
from sfvjax.io.tables.lists import check_lists, with_draws
from sfvjax.io.tables.reader import TableLike, notes_on, read_tables, with_slots
from sfvjax.io.tables.request import plain_request
from sfvjax.io.tables.sources import check_exports, replies_in, source_names, with_sources
from sfvjax.io.tables.table import Table
from sfvjax.notes import Kind, Note, collecting_notes

TASK, WORKER, LABEL = ("entity", "task"), ("source", "worker"), ("value", "label")  # Our names, and crowd-kit's.
_NUMBER_REMEDY = "Write a number, or leave the cell empty to count the claim as 1."


@dataclass(frozen=True)
class RowCounts:
    """A table's claims, its rows with no value, and its claims with no confidence."""

    claims: int
    valueless: int
    unrated: int


def read_claims(
    source: TableLike,
    list_slots: Iterable[str] = (),
    unit_scores: bool = True,
    columns: ColumnNames | None = None,
    wide: bool = False,
    **layout: Any,
) -> Claims:
    """Read claims, keeping every row that has a value, in the order of the input.

    Args:
        source: Tables with `source, entity, slot, value, confidence` and, if wanted, `sample`, `group` and
            `provenance`. Without `confidence` each claim counts 1. Without `slot` each entity has one slot,
            named "value". Among several files, one without `source` is named by its file or its folder.
        list_slots: Names of the list-valued slots. In any other, a list in a cell holds draws or alternatives.
        unit_scores: Whether confidences must lie in [0, 1]. If not, any finite number will do.
        columns, wide, layout: As for `aggregate`. The last are `sources`, `header`, `no_answer` and `encoding`.

    Raises:
        InputError: A table cannot be read as claims.
        SettingError: No claim has one of the `list_slots`, or `columns` has a key that is not ours.

    >>> table = pl.DataFrame({"model": ["llm"], "entity": ["Ada"], "value": ["London"]})
    >>> read_claims(table, columns={"source": "model"}).rows.rows()
    [('llm', 'Ada', 'value', 'London', 1.0)]
    """
    claims = read_laid_out(source, TableLayout.of(columns, wide, **layout), unit_scores, slot_names(list_slots))
    check_slots_exist("data.list_slots", slot_names(list_slots), claims.rows["slot"])
    return replace(claims, list_slots=slot_names(list_slots))


def read_laid_out(
    source: TableLike, layout: TableLayout, unit_scores: bool, list_slots: frozenset[str], may_be_empty: bool = False
) -> Claims:
    with collecting_notes() as notes:
        plain = plain_request(source, layout)
        tables = [plain] if plain else read_tables(source, replace(claim_columns(layout), may_be_empty=may_be_empty))
    tables = with_slots(with_sources(tables, source_names(source)))
    checked = [checked_claims(table, layout, unit_scores) for table in tables]
    tables, counts = [table for table, _ in checked], [counts for _, counts in checked]
    if not may_be_empty:
        require_claims(tables, counts)
    if "source" in layout.columns and len(tables) > 1:
        check_exports([replies_in(table) for table in tables])
    drawn = [with_draws(table, list_slots, layout) for table in tables]
    tables, lists = [table for table, _ in drawn], [lists for _, lists in drawn]
    check_lists(lists)
    notes += notes_on_claims(tables, counts, layout)
    rows = pl.concat([table.rows for table in tables], how="diagonal")
    rows = stacked([rows[name] for name in CLAIM_COLUMNS if name in rows.columns])
    values = frozenset(name for table in tables for name in table.value_names)
    files = frozenset(table.identity for table in tables if table.path)
    origin = Origin(layout, files, values, tables[0].numbered_rows, passed_over=passed_over(tables, layout))
    return Claims(rows, notes=tuple(notes), origin=origin)


def passed_over(tables: Sequence[Table], layout: TableLayout) -> frozenset[str]:
    """Those of our columns for which the user gave a name that none of these tables has."""
    if not layout.columns:
        return frozenset()
    return frozenset.intersection(*(claim_columns(layout).passed_over(table.header) for table in tables))


def check_names_used(unused: frozenset[str], layout: TableLayout) -> None:
    """A mistyped name must not leave the column of our own name to be read in its place."""
    if unused:
        ours = min(unused)
        raise SettingError(
            f"{setting('data.columns.' + ours)} is {layout.columns[ours]!r}, but no table of claims has that column. "
            f"Correct it, or leave it out to read the column {ours!r}."
        )


def claim_columns(layout: TableLayout) -> Columns:
    hint = f"Add it, or give your name for it, as in {setting('data.columns.entity', 'question')}."
    common = Columns(
        ("entity",),
        numeric=("confidence",),
        of_claims=True,
        renamed=layout.columns,
        encoding=layout.encoding,
        hint=hint,
    )
    if layout.wide:
        return _wide_columns(replace(common, numbered="entity" not in layout.columns, header=layout.header), layout)
    by_slot = [name for name in layout.columns if name.startswith(BY_SLOT)]
    hint += f" If each source has a column of its own, set {setting('data.wide', True)}."
    optional = tuple(name for name in CLAIM_COLUMNS if name != "value")
    crowd = (TASK, WORKER) if by_slot else (TASK, WORKER, LABEL)
    return replace(common, required=("entity", *(by_slot or ["value"])), optional=optional, crowd=crowd, hint=hint)


def _wide_columns(common: Columns, layout: TableLayout) -> Columns:
    if not layout.sources:  # `source`, `value` and `confidence` are looked for in order to be refused.
        return replace(common, optional=("slot", "source", "value", "confidence"), crowd=(TASK, WORKER), wide=True)
    chosen = {BY_SOURCE + name: name for name in layout.sources}
    # A mapped `value` may be meant for the gold.
    renamed = {ours: theirs for ours, theirs in layout.columns.items() if not ours.startswith("value")}
    return replace(common, required=("entity", *chosen), optional=("slot",), renamed=renamed | chosen, crowd=(TASK,))


def checked_claims(table: Table, layout: TableLayout, unit_scores: bool) -> tuple[Table, RowCounts]:
    """The rows that have a value, each with a number as its confidence."""
    for ours, theirs in layout.columns.items():  # Rather than go on without it.
        if ours in CLAIM_COLUMNS and not table.has(ours) and not (ours == "sample" and layout.lists_are_draws):
            raise missing_column(table.name, table.header, theirs, f"Correct {setting('data.columns.' + ours)}.")
    valueless = table.rows["value"].null_count()
    if valueless or layout.no_answer:
        table = table.without(table.rows["value"].is_null() | is_no_answer(table, layout))
    table.require_filled("source", "entity", "slot")
    table = _with_confidences(table, unit_scores)
    unrated = table.rows["confidence"].null_count()
    counts = RowCounts(len(table.rows), valueless, unrated)
    return table.with_columns(pl.col("confidence").fill_null(1.0)) if unrated else table, counts


def is_no_answer(table: Table, layout: TableLayout) -> pl.Series:
    """Whether each value is one of those that mean no answer, however a number is spelled."""
    if not layout.no_answer:
        return filled(False, len(table.rows), pl.Boolean)
    tokens = as_text(from_python("value", layout.no_answer), setting("data.no_answer"))
    return is_among(table.rows["value"], cleaned(tokens))


def require_claims(tables: Sequence[Table], counts: Sequence[RowCounts]) -> None:
    if not any(count.claims for count in counts):
        raise InputError(f"{tables[0].name}: every value is empty or no answer, so there are no claims. Add some.")


def notes_on_claims(tables: Sequence[Table], counts: Sequence[RowCounts], layout: TableLayout) -> tuple[Note, ...]:
    """The notes on a whole input."""
    notes = list(notes_on(tables))
    if (valueless := sum(count.valueless for count in counts)) and not layout.wide:
        notes.append(Note(f"Set aside {counted(valueless, 'row')} with an empty value.", Kind.SET_ASIDE))
    if unrated := sum(count.unrated for count in counts):
        notes.append(Note(f"Counted {counted(unrated, 'claim')} with an empty confidence as 1.", Kind.ASSUMED))
    return tuple(notes)


def _with_confidences(table: Table, unit_scores: bool) -> Table:
    if not table.has("confidence"):
        return replace(table, rows=with_columns(table.rows, confidence=filled(1.0, len(table.rows), pl.Float64)))
    confidence = numbers(table, "confidence", _NUMBER_REMEDY, fractions=unit_scores)
    if unit_scores and ((scores := confidence.to_numpy()) != scores.clip(0, 1)).any():
        option = setting("data.scores", "rank")
        remedy = f"Rescale the scores to lie between 0 and 1, or set {option} to use their percentiles."
        table.refuse(~confidence.is_between(0, 1), "confidence", "is outside [0, 1]", remedy)
    return replace(table, rows=with_columns(table.rows, confidence=confidence))


def slot_names(names: Iterable[str]) -> frozenset[str]:
    """The names as a set. A lone string is one name."""
    return frozenset(map(normal_name, as_tuple(names)))


def check_slots_exist(key: str, names: frozenset[str], slots: pl.Series) -> None:
    """Refuse a setting's name that is not among the claims' slots, since it is probably mistyped."""
    present = slots.unique().sort().to_list() if names else []
    if unknown := sorted(names.difference(present)):
        folded = {slot.casefold(): slot for slot in present}
        close = difflib.get_close_matches(unknown[0].casefold(), folded, n=1)
        remedy = f"Did you mean {folded[close[0]]!r}?" if close else f"Choose among {listed(present)}."
        raise SettingError(f"{setting(key)} names {unknown[0]!r}, but no claim has that slot. {remedy}")
