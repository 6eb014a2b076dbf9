"""Make candidates of the values that the evidence offers, and that no source gave.

Like a correction, each gets a row from `CORRECTOR`, so that every later stage treats it as any other candidate. Its
confidence is 0, since it is only an option.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from sfvjax._util.columns import as_enum, take
from sfvjax.data.claims import CORRECTOR
from sfvjax.data.layout import SLOT
from sfvjax.data.table import ClaimTable
from sfvjax.types.readings import Types, parse_values


def with_unclaimed(table: ClaimTable, values: pl.DataFrame, types: Types) -> tuple[ClaimTable, np.ndarray]:
    """The table with these values as the last candidates of their slots; and bool[its candidates], which are new.

    `values` has `entity`, `slot` and `value`, in the order of the table's slots.
    """
    table = table.among_sources(sorted({CORRECTOR, *table.sources}))
    slot = values.join(table.slots.with_row_index(), on=SLOT, maintain_order="left")["index"].to_numpy()
    before_candidate = table.slot.searchsorted(slot, side="right")
    before_claim = table.candidate.searchsorted(before_candidate)
    before_row = table.claim.searchsorted(before_claim)
    is_new = np.insert(np.zeros(len(table.slot), bool), before_candidate, True)
    is_new_claim = np.insert(np.zeros(len(table.source), bool), before_claim, True)
    rows = take(_with_rows(table, values, types), _merged_order(len(table.rows), before_row))
    return replace(
        table,
        value=take(pl.concat([table.value, values["value"]]), _merged_order(len(table.slot), before_candidate)),
        slot=np.insert(table.slot, before_candidate, slot),
        candidate=np.insert(np.flatnonzero(~is_new)[table.candidate], before_claim, np.flatnonzero(is_new)),
        source=np.insert(table.source, before_claim, 0),
        confidence=np.insert(table.confidence, before_claim, 0),
        abstentions=None if table.abstentions is None else np.insert(table.abstentions, before_claim, False),
        rows=rows,
        claim=np.insert(np.flatnonzero(~is_new_claim)[table.claim], before_row, np.flatnonzero(is_new_claim)),
    ), is_new


def _with_rows(table: ClaimTable, values: pl.DataFrame, types: Types) -> pl.DataFrame:
    """The table's rows, and then one for each of the values."""
    added = values.select(*SLOT, "value", source=pl.lit(CORRECTOR), confidence=0.0, empty=False)
    added = parse_values(added, types) if table.is_typed else added
    added = added.select(
        pl.col(name) if name == "value" else pl.col(name).cast(table.rows.schema[name])
        for name in added.columns
        if name in table.rows.columns
    )
    rows = pl.concat([table.rows.cast({"value": pl.String}), added], how="diagonal")
    return rows.with_columns(as_enum(rows["value"]))


def _merged_order(count: int, before: np.ndarray) -> np.ndarray:
    """The order that puts the elements from `count` on before these places among the earlier ones."""
    return np.insert(np.arange(count), before, count + np.arange(len(before)))
