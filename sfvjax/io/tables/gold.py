"""Tables of true values: gold, and corrections."""

from dataclasses import replace

import polars as pl

from sfvjax._util.wording import ON_COMMAND_LINE, counted, listed, setting
from sfvjax.data.claims import Gold, Origin
from sfvjax.data.layout import CLAIM_COLUMNS, SLOT, ColumnNames, column_key, column_mapping
from sfvjax.errors import InputError
from sfvjax.io.tables.claims import LABEL, TASK, WORKER, is_no_answer
from sfvjax.io.tables.columns import Columns
from sfvjax.io.tables.reader import TableLike, notes_on, read_tables, with_slots
from sfvjax.io.tables.sheets import CORRECTION, SHOWN, VERIFIED, filled_rows
from sfvjax.io.tables.table import Table
from sfvjax.io.text import using_encoding
from sfvjax.notes import Kind


def read_gold(source: TableLike, columns: ColumnNames | None = None, origin: Origin | None = None) -> Gold:
    """Read true values from `entity, slot, value`, each once.

    A row with an empty value says that its slot is covered and has no answer. Without `slot`, each entity
    has one slot, named "value". A filled-in audit sheet serves too.

    Args:
        source: Tables; or the values alone, as a pandas Series, a dict by entity, or for a matrix an array.
        columns: The mapping of `read_claims`. It applies where a table has the column that it names.
        origin: The `origin` of the claims, whose settings then hold for the gold too.

    >>> read_gold(pl.DataFrame({"entity": ["Ada"], "value": ["London"]})).rows.rows()
    [('Ada', 'value', 'London')]
    """
    tables = _read_labels(source, columns, origin or Origin(), VERIFIED)
    if not any(len(table.rows) for table in tables):
        raise InputError(f"{tables[0].name}: the column of gold is empty. Fill in some of it.")
    return _gold(tables)


def read_corrections(source: TableLike, columns: ColumnNames | None, origin: Origin) -> Gold:
    """Read corrections, which may be none, from tables like those of gold and from filled-in review sheets."""
    tables = _read_labels(source, columns, origin, CORRECTION)
    corrections = _gold(tables)
    answered = corrections.rows.select(pl.struct(SLOT)).to_series().implode()
    for table in tables:
        contradicts = table.rows.select(pl.col("value").is_null() & pl.struct(SLOT).is_in(answered)).to_series()
        table.refuse(contradicts, "entity", "has no answer here, and a value in another correction", "Keep one.")
    return corrections


def _read_labels(source: TableLike, columns: ColumnNames | None, origin: Origin, filled_in: str) -> list[Table]:
    """`filled_in` is the column that holds the values if a table is a sheet."""
    wanted = _columns(column_mapping(columns, CLAIM_COLUMNS, several="value"), origin)
    with using_encoding(origin.layout.encoding):
        tables = with_slots(read_tables(source, replace(wanted, may_be_empty=filled_in == CORRECTION)))
    return [_labelled_rows(_with_values(table, filled_in), origin) for table in tables]


def _gold(tables: list[Table]) -> Gold:
    rows = pl.concat([table.rows.select(*SLOT, "value") for table in tables])
    return Gold(
        rows=rows.drop_nulls("value").unique(maintain_order=True),
        covered=rows.select(SLOT).unique(maintain_order=True),
        notes=notes_on(tables),
    )


def _with_values(table: Table, filled_in: str) -> Table:
    """A column of corrections comes before the values beside it, which are those that it corrects."""
    if table.has("value") and not (filled_in == CORRECTION and table.has(CORRECTION)):
        return table
    if table.has(filled_in):
        return replace(filled_rows(table, filled_in), value_names=frozenset([filled_in]))
    if filled_in == CORRECTION:
        raise InputError(f"{table.name} is an audit sample, which has labels. Give it as {setting('train.gold')}.")
    raise InputError(
        f"{table.name} is a review queue, whose slots are not a random sample and so cannot serve as gold. "
        f"Give it as {setting('corrections')}."
    )


def _columns(given: dict[str, str], origin: Origin) -> Columns:
    """The claims' name for `value` is the last choice, since a gold table may hold some source's answers too."""
    layout = origin.layout
    both = {**layout.columns, **given}
    keys = {ours: theirs for ours, theirs in both.items() if ours in ("source", "entity", "slot")}
    values = {ours: theirs for ours, theirs in given.items() if ours.startswith("value")}
    inherited = {ours: theirs for ours, theirs in layout.columns.items() if ours.startswith("value")}
    by_slot = [name for name in values if name != "value"]
    return Columns(
        required=("entity", *(by_slot or ["value"])),
        optional=("slot", "source"),
        instead=(CORRECTION, VERIFIED),
        beside_those=SHOWN,
        renamed=keys | values,
        fallback={} if values else inherited,
        crowd=(TASK, WORKER, ("value", "true_label"), LABEL),
        numbered=layout.wide and "entity" not in keys,
        hint=f"Add it, or give your name for it, as in {_naming()}.",
    )


def _naming() -> str:
    for_scoring, for_training = setting("columns.value", "truth"), setting("data.gold_columns.value", "truth")
    return for_training if ON_COMMAND_LINE.get() else f"{for_scoring}, or to train, {for_training}"


def _labelled_rows(table: Table, origin: Origin) -> Table:
    """In a column beside the claims, an empty cell is no label. Elsewhere it says that there is no answer."""
    if table.numbered_rows not in (None, origin.numbered_rows):
        fault = f"have {origin.numbered_rows:,} rows" if origin.numbered_rows else "name their entities"
        raise InputError(
            f"{table.name}: this gold has {counted(len(table.rows), 'value')} by position, but the claims {fault}. "
            "Give it an 'entity' column, or give a Series indexed by entity."
        )
    if _holds_claims(table, origin):
        if own := table.value_names & origin.value_columns:
            raise InputError(
                f"{table.name}: the column {min(own)!r} holds claims, so it cannot be their gold. Name the right one "
                f"among {listed(table.header)}, as in {_naming()}."
                + (f" Keep it out of the claims with {setting('data.sources')}." if origin.layout.wide else "")
            )
        unlabelled = table.rows["value"].is_null()
        note = f"took {counted(int(unlabelled.sum()), 'row')} with no gold as unlabelled."
        table = table.without(unlabelled).noting(note, Kind.ASSUMED) if unlabelled.any() else table
    table.require_filled("entity", "slot")
    return table.with_columns(table.rows["value"].set(is_no_answer(table, origin.layout), None))


def _holds_claims(table: Table, origin: Origin) -> bool:
    """Whether this is a file of the claims, or a table in which several of their sources appear."""
    if origin.layout.wide:
        sources = origin.value_columns.intersection(map(column_key, table.header))
    else:
        sources = origin.sources.intersection(table.rows["source"].unique() if table.has("source") else ())
    return table.identity in origin.tables or len(sources) > 1
