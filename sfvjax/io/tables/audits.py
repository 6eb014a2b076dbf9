"""Whether the filled rows of audit sheets are still a random sample.

An audit lists its entities in the order of a random draw, so its first so many entities are a random sample too.
Any other choice among its rows may depend on what they showed.
"""

from collections.abc import Sequence

import polars as pl

from sfvjax._util.wording import quoted
from sfvjax.data.claims import Origin
from sfvjax.io.tables.sheets import VERIFIED
from sfvjax.io.tables.table import Table


def first_gap(sheets: Sequence[Table], origin: Origin) -> str | None:
    """The first thing that keeps these sheets, `as_written`, from being a sample, with its remedy; or None."""
    if not sheets:
        return None
    rows = pl.concat([_numbered(sheet, origin) for sheet in sheets])
    filled = rows.filter("is_filled")
    drawn = filled.drop_nulls("draw")
    for (draw,), own in drawn.sort("draw", "number").group_by("draw", maintain_order=True):
        missing = set(range(1, own["last"][-1] + 1)) - set(own["number"])
        if missing:
            return _described(min(missing), len(missing), rows.filter(draw=draw))
    for name, entity in filled.join(drawn, on="unit", how="anti").select("name", "entity").head(1).iter_rows():
        return f"{name} has a row for {quoted(entity)}, which was not drawn. Remove it."
    return None


def _numbered(sheet: Table, origin: Origin) -> pl.DataFrame:
    """The rows with their places in the draw. A sheet with no identities is taken to be whole and in its order."""
    rows = sheet.rows.with_columns(unit=origin.units(sheet.rows["entity"]), name=pl.lit(sheet.name))
    if not rows["draw"].count():
        rows = rows.with_columns(draw="name", number=pl.int_range(1, pl.len() + 1))
        rows = rows.with_columns(last=pl.col("number").max().over("unit"))
    is_filled = pl.col(VERIFIED).is_not_null()
    return rows.select("name", "entity", "slot", "unit", "draw", "number", "last", is_filled=is_filled)


def _described(number: int, count: int, rows: pl.DataFrame) -> str:
    others = f" (the first of {count:,} such rows)" if count > 1 else ""
    for name, entity, slot in rows.filter(number=number).select("name", "entity", "slot").head(1).iter_rows():
        return (
            f"{name} skips the row of {quoted(entity)}, {quoted(slot)}{others}. Fill in every row up to the end of "
            "the last entity that you began, in the order in which the sheet was written."
        )
    return (
        f"{rows['name'][0]} has lost row {number:,} of its sample{others}. Draw the audit again with the same seed, "
        "and fill in the rows that are missing here."
    )
