"""Read claims and gold in whichever format they are."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeGuard

import polars as pl

from sfvjax._util.checks import check_choice
from sfvjax._util.wording import listed
from sfvjax.data.claims import Claims, Gold, ListSlots
from sfvjax.io import kbp, tables
from sfvjax.io.paths import Paths, expand
from sfvjax.io.tables import TableLike
from sfvjax.io.tables.claims import check_list_slots, slot_names
from sfvjax.notes import Kind, Note


def read_claims(
    source: TableLike | Claims,
    list_slots: Iterable[str] = (),
    scores: str = "probability",
    columns: Mapping[str, str] | None = None,
    wide: bool = False,
) -> Claims:
    """KBP runs or a claim table. The arguments are as for `aggregate`."""
    (claims,) = read_together([source], ListSlots(slot_names(list_slots)), scores, columns, wide)
    return claims


def read_together(
    sources: Sequence[TableLike | Claims], lists: ListSlots, scores: str, columns: Mapping[str, str] | None, wide: bool
) -> list[Claims]:
    """Several sets of claims that share their settings, such as those to fuse and those to train on.

    KBP slots know their kind, and `lists` can only add to it.
    """
    check_choice("data.scores", scores, ("probability", "rank"))
    read = [_read(source, scores, columns, wide) for source in sources]
    already_read = any(isinstance(source, Claims) for source in sources)
    if not already_read and all(claims.layout is None for claims in read):
        check_list_slots(lists.unconfirmed, pl.concat([claims.rows["slot"] for claims in read]))
    return [replace(claims, list_slots=claims.list_slots | lists.all) for claims in read]


def _read(source: TableLike | Claims, scores: str, columns: Mapping[str, str] | None, wide: bool) -> Claims:
    if isinstance(source, Claims):
        return source
    if holds_kbp(source):
        return kbp.read_runs(source)
    claims = tables.read_claims(source, unit_scores=scores == "probability", columns=columns, wide=wide)
    return claims if scores == "probability" else _ranked(claims)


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


def read_gold(source: TableLike | Gold, columns: Mapping[str, str] | None = None) -> Gold:
    """A KBP key or a gold table."""
    if isinstance(source, Gold):
        return source
    return kbp.read_gold(source) if holds_kbp(source) else tables.read_gold(source, columns)


def is_paths(source: Any) -> TypeGuard[Paths]:
    """Whether an argument names files, rather than being a table in memory."""
    named = source if isinstance(source, list | tuple) else [source]
    return all(isinstance(item, str | os.PathLike) for item in named)


def holds_kbp(source: Any) -> TypeGuard[Paths]:
    """Whether an argument names any KBP run or key."""
    return is_paths(source) and any(map(kbp.is_kbp, expand(source)))
