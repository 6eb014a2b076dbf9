"""Tables of true values: gold, and corrections."""

from dataclasses import replace

import polars as pl

from sfvjax._util.wording import ON_COMMAND_LINE, counted, listed, quoted, setting
from sfvjax.data.claims import NO_VALUES, Claims, Gold, Origin
from sfvjax.data.layout import CLAIM_COLUMNS, SLOT, ColumnNames, column_key, column_mapping
from sfvjax.errors import InputError
from sfvjax.io.tables.claims import LABEL, TASK, WORKER, is_no_answer
from sfvjax.io.tables.columns import Columns
from sfvjax.io.tables.reader import TableLike, notes_on, read_tables, with_slots
from sfvjax.io.tables.sheets import (
    CORRECTION,
    LIST_VALUE,
    SHOWN,
    VERIFIED,
    as_written,
    filled_rows,
    first_gap,
    refuse_renumbered_items,
    refuse_rewritten_names,
    with_own_answers,
    with_present_names,
)
from sfvjax.io.tables.table import Table
from sfvjax.notes import Kind, Note


def read_gold(
    source: TableLike, columns: ColumnNames | None = None, origin: Origin | None = None, encoding: str | None = None
) -> Gold:
    """Read true values from `entity, slot, value`, each once.

    A row with an empty value says that its slot is covered and has no answer. Without `slot`, each entity
    has one slot, named "value". A filled-in audit sheet serves too.

    Args:
        source: Tables; or the values alone, as a pandas Series, a dict by entity, or for a matrix an array.
        columns: The mapping of `read_claims`. It applies where a table has the column that it names.
        origin: The `origin` of the claims, whose settings then hold for the gold too.
        encoding: That of the files that are not Unicode. Default: that of the claims.

    >>> read_gold(pl.DataFrame({"entity": ["Ada"], "value": ["London"]})).rows.rows()
    [('Ada', 'value', 'London')]
    """
    origin = origin or Origin()
    tables = _read_label_tables(source, columns, origin, VERIFIED, encoding)
    labels = [_labelled_rows(table, origin, VERIFIED) for table in tables]
    if not any(len(table.rows) for table in labels):
        raise InputError(f"{tables[0].name}: the column of gold is empty. Fill in some of it.")
    gold = _gold(labels)
    gap = first_gap([table for table in tables if _is_sheet(table, VERIFIED)], origin)
    notes = () if gap is None else (Note(f"The labels are not a random sample, since {gap}", Kind.COVERAGE),)
    as_given = pl.concat([_rows_by_labeller(table, origin) for table in labels])
    return replace(gold, notes=(*gold.notes, *notes), as_given=as_given, gap=gap)


def read_corrections(source: TableLike, columns: ColumnNames | None, claims: Claims) -> Gold:
    """Read corrections, which may be none, from tables like those of gold and from filled-in review sheets."""
    tables = _read_label_tables(source, columns, claims.origin, CORRECTION)
    tables = [_labelled_rows(table, claims.origin, CORRECTION) for table in tables]
    sheets = [table for table in tables if table.has(CORRECTION)]
    for sheet in sheets:
        refuse_rewritten_names(sheet, claims.rows)
        refuse_renumbered_items(sheet, claims)
    whole = list(map(_whole_slots, tables))
    corrections = _gold(whole)
    answered = corrections.rows.select(pl.struct(SLOT)).to_series().implode()
    for table in whole:
        contradicts = table.rows.select(pl.col("value").is_null() & pl.struct(SLOT).is_in(answered)).to_series()
        table.refuse(contradicts, "entity", "has no answer here, and a value in another correction", "Keep one.")
    corrections = replace(corrections, as_given=pl.concat([_rows_by_labeller(table, Origin()) for table in whole]))
    return _with_list_values(corrections, sheets)


def _whole_slots(table: Table) -> Table:
    return table.without(table.rows[LIST_VALUE].is_not_null()) if table.has(CORRECTION) else table


def _with_list_values(whole: Gold, sheets: list[Table]) -> Gold:
    """Add the rows that are each about one value of a list. What is written there takes the place of that value."""
    if not sheets:
        return whole
    rows = pl.concat([sheet.rows.select("source", *SLOT, LIST_VALUE, "value") for sheet in sheets])
    rows = rows.drop_nulls(LIST_VALUE)
    true = rows.select(NO_VALUES.columns).drop_nulls().unique(maintain_order=True)
    is_kept = (pl.col("value") == pl.col(LIST_VALUE)).any().over("source")
    refuted = rows.filter(~is_kept).select(*SLOT, value=LIST_VALUE).unique(maintain_order=True)

    all_true = pl.concat([whole.rows, true]).unique(maintain_order=True)
    left_out = true.join(whole.covered, on=SLOT, how="semi").join(whole.rows, on=true.columns, how="anti")
    disputed = pl.concat([left_out, refuted.join(all_true, on=true.columns, how="semi")])
    for entity, slot, value in disputed.sort(pl.all()).head(1).iter_rows():
        raise InputError(
            f"One correction puts {quoted(value)} in the list of {quoted(entity)}, {quoted(slot)}, and another leaves "
            "it out. Keep one."
        )
    return replace(whole, rows=all_true, refuted=refuted)


def _read_label_tables(
    source: TableLike, columns: ColumnNames | None, origin: Origin, filled_in: str, encoding: str | None = None
) -> list[Table]:
    """`filled_in` is the column that holds the values if a table is a sheet."""
    wanted = _columns(column_mapping(columns, CLAIM_COLUMNS, several="value"), origin)
    wanted = replace(wanted, may_be_empty=filled_in == CORRECTION, encoding=encoding or origin.layout.encoding)
    tables = [with_own_answers(table) for table in with_slots(_selected_tables(source, wanted, origin))]
    finder = origin.structure.finder
    return [
        with_present_names(as_written(table, filled_in), filled_in, finder) if _is_sheet(table, filled_in) else table
        for table in tables
    ]


def _selected_tables(source: TableLike, wanted: Columns, origin: Origin) -> list[Table]:
    """`where` describes the claims, so it drops only labels that stand beside them."""
    tables = read_tables(source, wanted)
    are_beside = [_holds_claims(table, origin) for table in tables] if origin.layout.where else []
    if not any(are_beside):
        return tables
    selected = read_tables(source, replace(wanted, where=origin.layout.where, is_gold=True))
    return [kept if is_beside else whole for whole, kept, is_beside in zip(tables, selected, are_beside, strict=True)]


def _is_sheet(table: Table, filled_in: str) -> bool:
    """A column of corrections comes before the values beside it, which are those that it corrects."""
    return table.has(filled_in) and (filled_in == CORRECTION or not table.has("value"))


def _gold(tables: list[Table]) -> Gold:
    rows = pl.concat([table.rows.select(*SLOT, "value") for table in tables])
    return Gold(
        rows=rows.drop_nulls("value").unique(maintain_order=True),
        covered=rows.select(SLOT).unique(maintain_order=True),
        notes=notes_on(tables),
    )


def _rows_by_labeller(table: Table, origin: Origin) -> pl.DataFrame:
    """The rows with who gave each, which is the table itself if it names nobody. Claims repeat the gold beside them."""
    source = pl.col("source").fill_null(table.name) if table.has("source") else pl.lit(table.name)
    rows = table.rows.select(*SLOT, "value", source=source)
    return rows.unique() if _holds_claims(table, origin) else rows


def _with_values(table: Table, filled_in: str) -> Table:
    """Each row of a sheet is a source of its own, since it gives a whole answer."""
    if _is_sheet(table, filled_in):
        table = table.with_columns(source=pl.lit(f"{table.name}, row ") + pl.row_index().cast(pl.String))
        return replace(filled_rows(table, filled_in), value_names=frozenset([filled_in]))
    if table.has("value"):
        return table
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


def _labelled_rows(table: Table, origin: Origin, filled_in: str) -> Table:
    """In a column beside the claims, an empty cell is no label. Elsewhere it says that there is no answer."""
    table = _with_values(table, filled_in)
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
        note = f"took {counted(int(unlabelled.sum()), 'row')} with no gold as unlabelled. "
        note += f"To say that a slot has no answer, write a value that is in {setting('data.no_answer')}."
        table = table.without(unlabelled).noting(note, Kind.ASSUMED) if unlabelled.any() else table
    table.require_filled("entity", "slot")
    return table.with_columns(table.rows["value"].set(is_no_answer(table, origin.layout), None))


def _holds_claims(table: Table, origin: Origin) -> bool:
    """Whether this is a file of the claims, or a table in which several of their sources appear."""
    if origin.layout.wide:
        sources = origin.value_columns.intersection(map(column_key, table.header))
    else:
        sources = origin.sources.intersection(table.rows["source"].unique() if table.has("source") else ())
    return table.file_and_sheet in origin.tables or len(sources) > 1
