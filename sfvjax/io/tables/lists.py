"""What the items of a list in a cell are.

In a list-valued slot they are its values. In a single-valued slot they compete, either as a source's repeated draws
or as alternatives with a probability each. A slot that was meant to be list-valued looks much the same, and would lose
all its values but one, so lists that show no sign of competing are refused.
"""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from sfvjax._util.wording import listed, quoted, setting
from sfvjax.data.layout import SLOT, TableLayout
from sfvjax.errors import InputError
from sfvjax.io.json import EACH
from sfvjax.io.tables.reshape import IS_RATED, LIST, POSITION, TRACE
from sfvjax.io.tables.table import Table

_ROUNDING = 0.005  # The most that a probability gains when it is written with two decimals.


def with_draws(table: Table, list_slots: frozenset[str], layout: TableLayout) -> tuple[Table, pl.DataFrame | None]:
    """The checked claims with a `sample` for each draw in a list; and a row for each list, for `check_lists`."""
    if not table.has(LIST):
        if layout.lists_are_draws and len(table.rows):
            raise InputError(f"{table.name}: no value is a list of draws. Leave out {setting('data.columns.sample')}.")
        return table, None
    is_single = ~pl.col("slot").is_in(list(list_slots))
    if layout.lists_are_draws:
        rows, lists = _with_samples(table.rows, pl.col(POSITION).is_not_null(), is_single), None
    else:
        lists = _described(table.rows.filter(is_single)).with_columns(table=pl.lit(table.name))
        draws = lists.filter(pl.col("repeats") | ~pl.col("is_rated"))[LIST]
        rows = _with_samples(table.rows, pl.col(LIST).is_in(draws.implode()), is_single) if len(draws) else table.rows
    return replace(table, rows=rows.drop(TRACE)), lists


def check_lists(described: Sequence[pl.DataFrame | None]) -> None:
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


def _described(rows: pl.DataFrame) -> pl.DataFrame:
    """A row for each list of several items."""
    confidence, positions = pl.col("confidence"), pl.col(POSITION).n_unique()
    lists = rows.group_by(LIST).agg(
        pl.col("source", *SLOT).first(),
        items="value",
        repeats=pl.col("value").n_unique() < pl.len(),
        is_nested=(positions > 1) & (positions < pl.len()),
        is_rated=pl.col(IS_RATED).any(),
        is_distribution=(confidence >= 0).all() & ((confidence - _ROUNDING).sum() <= 1),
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
