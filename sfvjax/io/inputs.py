"""Read claims and gold in whichever format they are."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, TypeGuard

import polars as pl

from sfvjax._util.checks import check_choice
from sfvjax._util.fork import require_threads
from sfvjax._util.wording import setting
from sfvjax.data.claims import Claims, Gold, ListSlots, Origin
from sfvjax.data.layout import ColumnNames, TableLayout
from sfvjax.data.reading import PLAIN, Reading
from sfvjax.errors import InputError, SettingError
from sfvjax.io import kbp, tables
from sfvjax.io.paths import Paths, expand, is_paths
from sfvjax.io.remembered import read_again, with_no_answer, with_percentiles
from sfvjax.io.tables import TableLike
from sfvjax.io.tables.claims import check_names_used, check_slots_exist, read_laid_out, slot_names
from sfvjax.io.text import using_encoding


def read_claims(
    source: TableLike | Claims,
    list_slots: Iterable[str] = (),
    scores: str = "probability",
    remembered: Reading = PLAIN,
    **layout: Any,
) -> Claims:
    """KBP runs or a claim table. The arguments are as for `aggregate`, with what a model has `remembered`."""
    require_threads()
    (claims,) = read_together([source], ListSlots(slot_names(list_slots)), scores, TableLayout.of(**layout), remembered)
    return claims


def read_with_options(
    source: TableLike | Claims, options: Mapping[str, Any], remembered: Reading
) -> tuple[Claims, dict[str, Any]]:
    """The claims, read by those of `aggregate`'s options that describe them; and the other options."""
    names = ("list_slots", "scores", *(field.name for field in fields(TableLayout)))
    reading = {name: option for name, option in options.items() if name in names}
    claims = read_claims(source, remembered=remembered, **reading)
    return claims, {name: option for name, option in options.items() if name not in names}


def read_together(
    inputs: Sequence[TableLike | Claims],
    lists: ListSlots,
    scores: str,
    layout: TableLayout,
    remembered: Reading = PLAIN,
    may_be_empty: bool = False,
) -> list[Claims]:
    """Several sets of claims that share their settings, such as those to fuse and those to train on.

    KBP slots know their kind, and `lists` can only add to it.
    """
    check_choice("data.scores", scores, ("probability", "rank"))
    read = [_read(source, lists, scores, layout, remembered, may_be_empty) for source in inputs]
    already_read = any(isinstance(source, Claims) for source in inputs)
    if not already_read and not may_be_empty:
        check_names_used(frozenset.intersection(*(claims.origin.passed_over for claims in read)), layout)
    if lists.unconfirmed and not already_read and all(claims.layout is None for claims in read):
        check_slots_exist("data.list_slots", lists.unconfirmed, pl.concat([claims.rows["slot"] for claims in read]))
    return [replace(claims, list_slots=claims.list_slots | lists.all) for claims in read]


def _read(
    source: TableLike | Claims,
    lists: ListSlots,
    scores: str,
    layout: TableLayout,
    remembered: Reading,
    may_be_empty: bool,
) -> Claims:
    with using_encoding(layout.encoding):
        if not isinstance(source, Claims) and not holds_kbp(source):
            layout, reading = with_no_answer(layout, remembered)
            unit_scores = scores == "probability" and not reading.percentiles
            claims = read_laid_out(source, layout, unit_scores, lists.all, may_be_empty)
            return with_percentiles(claims, reading, fit=scores == "rank")
        if layout.no_answer:
            raise SettingError(f"{setting('data.no_answer')} applies only as a table is read. Leave it out.")
        claims = read_again(source if isinstance(source, Claims) else kbp.read_runs(source), remembered)
    if claims.rows.is_empty() and not may_be_empty:
        raise InputError("Every field of every record is empty, so there are no claims. Add some.")
    # A layout can still describe the gold.
    return claims if layout == TableLayout() else replace(claims, origin=replace(claims.origin, layout=layout))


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
