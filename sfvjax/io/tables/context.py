"""The context: a table of facts about the entities."""

from collections.abc import Collection

import polars as pl

from sfvjax.data.layout import CLAIM_COLUMNS, column_key
from sfvjax.io.tables.claims import LABEL, TASK, WORKER
from sfvjax.io.tables.columns import FACT, TEXT, Columns
from sfvjax.io.tables.reader import TableLike, read_tables
from sfvjax.io.tables.sheets import CORRECTION, REPLY, SHOWN, VERIFIED

CONTEXT_FILE = "context.parquet"  # Among a run's outputs.
# A sheet shows the facts, and is read back as labels, so no fact may have a name that means something there.
_TAKEN = {
    *CLAIM_COLUMNS,
    *SHOWN,
    CORRECTION,
    VERIFIED,
    REPLY,
    "true_label",
    *(name for _, name in (TASK, WORKER, LABEL)),
}
_MEANINGFUL = ("question", TEXT)


def read_context(
    source: TableLike, entity: str | None = None, taken: Collection[str] = (), encoding: str | None = None
) -> pl.DataFrame:
    """Read `entity` and every other column, as text. Lists and objects become JSON.

    Args:
        entity: The claims' name for that column, for a table that lacks ours.
        taken: Further names that the facts must not keep. Such a column's name gains "context: " before it.

    >>> read_context(pl.DataFrame({"entity": ["q1"], "Question": ["Who?"], "source": ["exam"]})).columns
    ['entity', 'question', 'context: source']
    """
    columns = Columns(
        required=("entity",),
        fallback={"entity": entity} if entity else {},
        crowd=(TASK,),
        listed=(),
        facts=True,
        encoding=encoding,
    )
    tables, seen = read_tables(source, columns), pl.Series(dtype=pl.String)
    for table in tables:
        table.require_filled("entity")
        names = table.rows["entity"]
        is_repeated = ~names.is_first_distinct() | names.is_in(seen.implode())
        table.refuse(is_repeated, "entity", "is in the context twice", "Give each entity one row.")
        seen = pl.concat([seen, names])

    reserved = _TAKEN.union(map(column_key, taken)).difference(_MEANINGFUL)

    def shown(column: str) -> str:
        name = column.removeprefix(FACT)
        if column.startswith(FACT) and column_key(name) in reserved:
            return column
        return column_key(name) if column_key(name) in _MEANINGFUL else name

    facts = pl.concat([table.rows.rename(shown) for table in tables], how="diagonal")
    return facts.select("entity", pl.exclude("entity")).sort("entity")
