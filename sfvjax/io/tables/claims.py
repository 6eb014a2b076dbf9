"""Claim tables, and what the items of a list in one of their cells are.

In a list-valued slot the items are its values. In a single-valued slot they compete, either as a source's repeated
draws or as alternatives with a probability each. A slot that was meant to be list-valued looks much the same, and would
lose all its values but one, so lists that show no sign of competing are refused.
"""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from sfvjax._util.wording import counted, listed, quoted, setting
from sfvjax.data.claims import Claims, Origin
from sfvjax.data.layout import CLAIM_COLUMNS, SLOT, ColumnNames, TableLayout, as_tuple
from sfvjax.data.spelling import is_among, normal_name
from sfvjax.errors import InputError, SettingError
from sfvjax.io.json import EACH
from sfvjax.io.tables.columns import BY_SLOT, BY_SOURCE, Columns, missing_column
from sfvjax.io.tables.reader import TableLike, check_selection, notes_on, read_tables, with_slots
from sfvjax.io.tables.reshape import IS_RATED, LIST, POSITION, TRACE
from sfvjax.io.tables.sources import check_exports, replies_in, source_names, with_sources
from sfvjax.io.tables.table import Table, as_text, cleaned, from_python, numbers
from sfvjax.notes import Kind, Note, collecting_notes

TASK, WORKER, LABEL = ("entity", "task"), ("source", "worker"), ("value", "label")  # Our names, and crowd-kit's.
_NUMBER_REMEDY = "Write a number, or leave the cell empty to count the claim as 1."

ROUNDING = 0.005  # The most that a probability gains when it is written with two decimals.


@dataclass(frozen=True)
class RowCounts:
    """A table's claims, its rows with no value, and its claims with no confidence."""

    claims: int
    valueless: int
    unrated: int


@dataclass(frozen=True, eq=False)
class TableClaims:
    """What one table gives, before it is checked against the others of its input.

    Attributes:
        table: As `checked_claims` returns it.
        rows: The same rows, with a `sample` for each draw in a list.
        lists: A row for each list of several items in a single-valued slot, unless the user calls them draws.
        failures: As in `Claims`.
    """

    table: Table
    rows: pl.DataFrame
    counts: RowCounts
    lists: pl.DataFrame | None
    failures: pl.DataFrame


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
        columns, wide, layout: As for `aggregate`. The last are `sources`, `header`, `no_answer`, `encoding` and
            `where`.

    Raises:
        InputError: A table cannot be read as claims.
        SettingError: No claim has one of the `list_slots`, or `columns` has a key that is not ours.

    >>> table = pl.DataFrame({"model": ["llm"], "entity": ["Ada"], "value": ["London"]})
    >>> read_claims(table, columns={"source": "model"}).rows.rows()
    [('llm', 'Ada', 'value', 'London', 1.0)]
    """
    names = slot_names(list_slots)
    claims = read_laid_out(source, TableLayout.of(columns, wide, **layout), unit_scores, names)
    check_slots_exist("data.list_slots", names, claims.rows["slot"])
    return replace(claims, list_slots=names)


def read_laid_out(
    source: TableLike, layout: TableLayout, unit_scores: bool, list_slots: frozenset[str], may_be_empty: bool = False
) -> Claims:
    """The claims of all the tables. Dask takes the same two steps, `table_claims` and `check_input`, on pieces."""
    with collecting_notes() as notes:
        tables = read_tables(source, replace(claim_columns(layout), may_be_empty=may_be_empty))
    notes += check_selection(tables, may_be_empty=may_be_empty)
    tables = with_slots(with_sources(tables, source_names(source)))
    parts = [table_claims(table, layout, unit_scores, list_slots) for table in tables]
    if "source" in layout.columns and len(parts) > 1:
        check_exports([replies_in(part.table) for part in parts])
    notes += check_input(tables, [part.counts for part in parts], [part.lists for part in parts], layout, may_be_empty)

    rows = pl.concat([part.rows for part in parts], how="diagonal")
    origin = Origin(
        layout=layout,
        tables=frozenset(table.file_and_sheet for table in tables if table.path),
        value_columns=frozenset(name for table in tables for name in table.value_names),
        numbered_rows=tables[0].numbered_rows,
        passed_over=passed_over(tables, layout),
    )
    rows = rows[[name for name in CLAIM_COLUMNS if name in rows.columns]]
    return Claims(rows, notes=tuple(notes), origin=origin, failures=pl.concat([part.failures for part in parts]))


def table_claims(table: Table, layout: TableLayout, unit_scores: bool, list_slots: frozenset[str]) -> TableClaims:
    """The claims of one table that has sources and slots."""
    checked, counts = checked_claims(table, layout, unit_scores)
    rows, lists = _with_draws(checked, list_slots, layout)
    return TableClaims(checked, rows, counts, lists, _failures(table, layout))


def check_input(
    tables: Sequence[Table],
    counts: Sequence[RowCounts],
    lists: Sequence[pl.DataFrame | None],
    layout: TableLayout,
    may_be_empty: bool = False,
) -> list[Note]:
    """Make the checks that need all the tables of an input, but not their rows, and return the notes on it."""
    if not may_be_empty and not any(count.claims for count in counts):
        raise InputError(f"{tables[0].name}: every value is empty or no answer, so there are no claims. Add some.")
    _check_lists(lists)
    notes = list(notes_on(tables))
    if (valueless := sum(count.valueless for count in counts)) and not layout.wide:
        notes.append(Note(f"Set aside {counted(valueless, 'row')} with an empty value.", Kind.SET_ASIDE))
    if unrated := sum(count.unrated for count in counts):
        notes.append(Note(f"Counted {counted(unrated, 'claim')} with an empty confidence as 1.", Kind.ASSUMED))
    return notes


def passed_over(tables: Sequence[Table], layout: TableLayout) -> frozenset[str]:
    """Those of our columns for which the user gave a name that none of these tables has."""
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
        traced=True,
        of_claims=True,
        renamed=layout.columns,
        encoding=layout.encoding,
        where=layout.where,
        broken_json="cell",
        hint=hint,
    )
    if layout.wide:
        return _wide_columns(replace(common, numbered="entity" not in layout.columns, header=layout.header), layout)
    by_slot = [name for name in layout.columns if name.startswith(BY_SLOT)]
    hint += f" If each source has a column of its own, set {setting('data.wide', True)}."
    optional = tuple(name for name in CLAIM_COLUMNS if name != "value")
    crowd = (TASK, WORKER) if by_slot else (TASK, WORKER, LABEL)
    return replace(common, required=("entity", *(by_slot or ["value"])), optional=optional, crowd=crowd, hint=hint)


def checked_claims(table: Table, layout: TableLayout, unit_scores: bool) -> tuple[Table, RowCounts]:
    """The rows that have a value, each with a number as its confidence."""
    for ours, theirs in layout.columns.items():  # Rather than go on without it.
        if ours in CLAIM_COLUMNS and not table.has(ours) and not (ours == "sample" and layout.lists_are_draws):
            raise missing_column(table.name, table.header, theirs, f"Correct {setting('data.columns.' + ours)}.")
    valueless = table.rows["value"].null_count()
    table = table.without(table.rows["value"].is_null() | is_no_answer(table, layout))
    table.require_filled("source", "entity", "slot")
    table = _with_confidences(table, unit_scores)
    counts = RowCounts(len(table.rows), valueless, unrated=table.rows["confidence"].null_count())
    return table.with_columns(pl.col("confidence").fill_null(1.0)), counts


def is_no_answer(table: Table, layout: TableLayout) -> pl.Series:
    """Whether each value is one of those that mean no answer, however a number is spelled."""
    if not layout.no_answer:
        return pl.repeat(False, len(table.rows), eager=True)
    tokens = as_text(from_python("value", layout.no_answer), setting("data.no_answer"))
    return is_among(table.rows["value"], cleaned(tokens))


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


def _failures(table: Table, layout: TableLayout) -> pl.DataFrame:
    """A wide table has a cell for every source, so an empty one does not say that the source was asked."""
    is_empty = table.rows["value"].is_null() & (not layout.wide)
    return table.rows["source", *SLOT].filter(is_empty | is_no_answer(table, layout))


def _wide_columns(common: Columns, layout: TableLayout) -> Columns:
    if not layout.sources:  # `source`, `value` and `confidence` are looked for in order to be refused.
        return replace(common, optional=("slot", "source", "value", "confidence"), crowd=(TASK, WORKER), wide=True)
    chosen = {BY_SOURCE + name: name for name in layout.sources}
    # A mapped `value` may be meant for the gold.
    renamed = {ours: theirs for ours, theirs in layout.columns.items() if not ours.startswith("value")}
    return replace(common, required=("entity", *chosen), optional=("slot",), renamed=renamed | chosen, crowd=(TASK,))


def _with_confidences(table: Table, unit_scores: bool) -> Table:
    if not table.has("confidence"):
        return table.with_columns(confidence=pl.lit(1.0))
    confidence = numbers(table, "confidence", _NUMBER_REMEDY, fractions=unit_scores)
    if unit_scores:
        option = setting("data.scores", "rank")
        remedy = f"Rescale the scores to lie between 0 and 1, or set {option} to use their percentiles."
        table.refuse(~confidence.is_between(0, 1), "confidence", "is outside [0, 1]", remedy)
    return table.with_columns(confidence)


def _with_draws(
    table: Table, list_slots: frozenset[str], layout: TableLayout
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """The checked claims with a `sample` for each draw in a list; and a row for each list, for `_check_lists`."""
    if not table.has(LIST):
        if layout.lists_are_draws and len(table.rows):
            raise InputError(f"{table.name}: no value is a list of draws. Leave out {setting('data.columns.sample')}.")
        return table.rows, None
    is_single = ~pl.col("slot").is_in(list(list_slots))
    if layout.lists_are_draws:
        rows, lists = _with_samples(table.rows, pl.col(POSITION).is_not_null(), is_single), None
    else:
        lists = _describe_lists(table.rows.filter(is_single)).with_columns(table=pl.lit(table.name))
        draws = lists.filter(pl.col("repeats") | ~pl.col("is_rated"))[LIST]
        rows = _with_samples(table.rows, pl.col(LIST).is_in(draws.implode()), is_single) if len(draws) else table.rows
    return rows.drop(TRACE), lists


def _check_lists(described: Sequence[pl.DataFrame | None]) -> None:
    """Refuse a single-valued slot whose lists may each be several true values.

    Draws repeat a value, and independent sources seldom draw the same sequence. Alternatives have probabilities that
    add up to 1 at most. Half of a slot's lists must show one or the other, and no entity may have the same distinct
    values from all of its sources.
    """
    frames = [lists for lists in described if lists is not None]
    if not frames:
        return
    items, is_alternatives = pl.col("items"), pl.col("is_alternatives")
    is_varied = items.list.n_unique() > 1
    is_shared = pl.col("source").n_unique().over(*SLOT, items.hash()) > 1
    is_draws = pl.col("repeats") & ~pl.col("is_nested") & ~(is_varied & is_shared)
    is_unanimous = (pl.col("source").n_unique().over(SLOT) > 1) & (items.list.sort().hash().n_unique().over(SLOT) == 1)

    lists = pl.concat(frames).with_columns(competes=is_draws | is_alternatives)
    is_doubtful = (pl.col("competes").mean().over("slot") < 0.5) | (is_unanimous & ~pl.col("repeats"))
    doubtful = lists.filter(is_doubtful & ~pl.col("competes")).sort(*SLOT, "source")
    for first in doubtful.head(1).iter_rows(named=True):
        raise InputError(
            f"{first['table']}: {quoted(first['source'])} lists {listed(first['items'])} for the entity "
            f"{quoted(first['entity'])}, but the slot {quoted(first['slot'])} takes one value. If it can have several, "
            f"name it in {setting('data.list_slots')}. If they are draws of one answer, add "
            f"{setting('data.columns.sample', EACH)}."
        )


def _describe_lists(rows: pl.DataFrame) -> pl.DataFrame:
    """A row for each list of several items."""
    confidence, positions = pl.col("confidence"), pl.col(POSITION).n_unique()
    lists = rows.group_by(LIST).agg(
        pl.col("source", *SLOT).first(),
        items="value",
        repeats=pl.col("value").n_unique() < pl.len(),
        is_nested=(positions > 1) & (positions < pl.len()),
        is_rated=pl.col(IS_RATED).any(),
        is_distribution=(confidence >= 0).all() & ((confidence - ROUNDING).sum() <= 1),
    )
    lists = lists.filter(pl.col("items").list.len() > 1)
    return lists.with_columns(is_alternatives=pl.col("is_rated") & pl.col("is_distribution"))


def _with_samples(rows: pl.DataFrame, is_drawn: pl.Expr, is_single: pl.Expr) -> pl.DataFrame:
    """Number a source's draws for a slot, from 0. In a list-valued slot, a draw may itself be a list."""
    begins_draw = is_drawn & (is_single | pl.struct(LIST, POSITION).is_first_distinct())
    rows = rows.with_columns(begins_draw=begins_draw)
    number = (pl.col("begins_draw").cum_sum().over("source", *SLOT).cast(pl.Int64) - 1).cast(pl.String)
    own = pl.col("sample") if "sample" in rows.columns else pl.lit(None, pl.String)
    sample = pl.when(is_drawn).then(pl.concat_str(own, number, separator="/", ignore_nulls=True)).otherwise(own)
    return rows.with_columns(sample=sample).drop("begins_draw")
