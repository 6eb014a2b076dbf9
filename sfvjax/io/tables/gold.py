"""Gold tables."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from sfvjax._util.wording import setting
from sfvjax.data.claims import Gold
from sfvjax.io.tables.claims import CLAIM_COLUMNS
from sfvjax.io.tables.layouts import checked_names
from sfvjax.io.tables.reader import TableLike, notes_on, read_tables, with_slots
from sfvjax.io.tables.table import Columns

_COLUMNS = Columns(
    required=("entity", "value"),
    optional=("slot",),
    crowd={"task": "entity", "true_label": "value", "label": "value"},
)


def read_gold(source: TableLike, columns: Mapping[str, str] | None = None) -> Gold:
    """Read true values from `entity, slot, value`, each once.

    A row with an empty value says that its slot is covered and has no answer. Without `slot`, each entity
    has one slot, named "value". `columns` is the mapping of `read_claims`, and applies where a table has
    the column that it names.

    >>> read_gold(pl.DataFrame({"entity": ["Ada"], "value": ["London"]})).rows.rows()
    [('Ada', 'value', 'London')]
    """
    names = checked_names(columns, CLAIM_COLUMNS)
    renamed = {ours: theirs for ours, theirs in names.items() if ours in ("entity", "slot", "value")}
    hint = f"Add it, or give your name for it, as in {setting('data.columns.value', 'answer')}."
    tables = with_slots(read_tables(source, replace(_COLUMNS, renamed=renamed, hint=hint)))
    for table in tables:
        table.require_filled("entity", "slot")
    rows = pl.concat([table.rows.select("entity", "slot", "value") for table in tables])
    return Gold(
        rows=rows.drop_nulls("value").unique(maintain_order=True),
        covered=rows.select("entity", "slot").unique(maintain_order=True),
        notes=notes_on(tables),
    )
