"""Read claims and gold in whichever format they are."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, TypeGuard

import polars as pl

from sfvjax._util.checks import check_choice
from sfvjax._util.wording import listed, setting
from sfvjax.data.claims import Claims, Gold, ListSlots, Origin
from sfvjax.data.layout import ColumnNames, TableLayout
from sfvjax.errors import InputError, SettingError
from sfvjax.io import kbp, tables
from sfvjax.io.paths import Paths, expand, is_paths
from sfvjax.io.tables import TableLike
from sfvjax.io.tables.claims import check_slots_exist, read_laid_out, slot_names
from sfvjax.io.text import using_encoding
from sfvjax.notes import Kind, Note


def read_claims(
    source: TableLike | Claims, list_slots: Iterable[str] = (), scores: str = "probability", **layout: Any
) -> Claims:
    """KBP runs or a claim table. The arguments are as for `aggregate`."""
    (claims,) = read_together([source], ListSlots(slot_names(list_slots)), scores, TableLayout.of(**layout))
    return claims


def read_with_options(source: TableLike | Claims, options: Mapping[str, Any]) -> tuple[Claims, dict[str, Any]]:
    """The claims, read by those of `aggregate`'s options that describe them; and the other options."""
    names = ("list_slots", "scores", *(field.name for field in fields(TableLayout)))
    reading = {name: option for name, option in options.items() if name in names}
    return read_claims(source, **reading), {name: option for name, option in options.items() if name not in names}


def read_together(
    inputs: Sequence[TableLike | Claims], lists: ListSlots, scores: str, layout: TableLayout, may_be_empty: bool = False
) -> list[Claims]:
    """Several sets of claims that share their settings, such as those to fuse and those to train on.

    KBP slots know their kind, and `lists` can only add to it.
    """
    check_choice("data.scores", scores, ("probability", "rank"))
    read = [_read(source, scores, layout, may_be_empty) for source in inputs]
    already_read = any(isinstance(source, Claims) for source in inputs)
    if lists.unconfirmed and not already_read and all(claims.layout is None for claims in read):
        check_slots_exist("data.list_slots", lists.unconfirmed, pl.concat([claims.rows["slot"] for claims in read]))
    return [replace(claims, list_slots=claims.list_slots | lists.all) for claims in read]


def _read(source: TableLike | Claims, scores: str, layout: TableLayout, may_be_empty: bool) -> Claims:
    with using_encoding(layout.encoding):
        if not isinstance(source, Claims) and not holds_kbp(source):
            claims = read_laid_out(source, layout, unit_scores=scores == "probability", may_be_empty=may_be_empty)
            return claims if scores == "probability" else _ranked(claims)
        if layout.no_answer:
            raise SettingError(f"{setting('data.no_answer')} applies only as a table is read. Leave it out.")
        claims = source if isinstance(source, Claims) else kbp.read_runs(source)
    if claims.rows.is_empty() and not may_be_empty:
        raise InputError("Every field of every record is empty, so there are no claims. Add some.")
    # A layout can still describe the gold.
    return claims if layout == TableLayout() else replace(claims, origin=replace(claims.origin, layout=layout))


def _ranked(claims: Claims) -> Claims:
    """Replace the scores of each source that has one outside [0, 1] by their percentiles within that source."""
    score = pl.col("confidence")
    unbounded = ~score.is_between(0, 1).all().over("source")
    names = claims.rows.filter(unbounded)["source"].unique().sort().to_list()
    if not names:
        return claims
    percentile = (score.rank() / pl.len()).over("source")
    rows = claims.rows.with_columns(pl.when(unbounded).then(percentile).otherwise(score))
    note = Note(f"The scores of {listed(names)} are replaced by their percentiles.", Kind.ASSUMED)
    return replace(claims, rows=rows, notes=(*claims.notes, note))


def read_gold(source: TableLike | Gold, columns: ColumnNames | None = None, origin: Origin | None = None) -> Gold:
    """A KBP key, a gold table, or gold in the shape that the claims were translated from."""
    if isinstance(source, Gold):
        return source
    if origin and origin.translation and (gold := origin.translation.gold(source, columns)):
        return gold
    return kbp.read_gold(source) if holds_kbp(source) else tables.read_gold(source, columns, origin)


def read_corrections(source: TableLike, columns: ColumnNames | None, claims: Claims) -> Gold:
    """Tables of corrections, whatever the shape of the claims."""
    corrections, translation = tables.read_corrections(source, columns, claims), claims.origin.translation
    return corrections if translation is None else translation.fitting(corrections)


def holds_kbp(source: Any) -> TypeGuard[Paths]:
    """Whether an argument names any KBP run or key."""
    return is_paths(source) and bool(source) and any(map(kbp.is_kbp, expand(source)))
