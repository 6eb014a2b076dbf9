"""Read claims and gold in whichever format they are."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeGuard

import polars as pl

from sfvjax.data.claims import Claims, Gold
from sfvjax.errors import SettingError
from sfvjax.io import kbp, tables
from sfvjax.io.paths import Paths, expand
from sfvjax.io.tables import TableLike
from sfvjax.io.tables.table import listed


def read_claims(
    source: TableLike | Claims,
    list_slots: Sequence[str] = (),
    scores: str = "probability",
    columns: Mapping[str, str] | None = None,
    wide: bool = False,
) -> Claims:
    """KBP runs or a claim table. KBP slots know their kind, and `list_slots` can only add to it."""
    if scores not in ("probability", "rank"):
        raise SettingError(f"data.scores must be probability or rank, not {scores!r}.")
    list_slots = [list_slots] if isinstance(list_slots, str) else list_slots
    if isinstance(source, Claims):
        claims = source
    elif holds_kbp(source):
        claims = kbp.read_runs(source)
    else:
        claims = tables.read_claims(source, list_slots, unit_scores=scores == "probability", columns=columns, wide=wide)
        return claims if scores == "probability" else _ranked(claims)
    return replace(claims, list_slots=claims.list_slots | set(list_slots))


def _ranked(claims: Claims) -> Claims:
    """Replace the scores of each source that has one outside [0, 1] by their percentiles within that source."""
    score = pl.col("confidence")
    strays = ~score.is_between(0, 1).all().over("source")
    names = claims.rows.filter(strays)["source"].unique().sort().to_list()
    rows = claims.rows.with_columns(pl.when(strays).then((score.rank() / pl.len()).over("source")).otherwise(score))
    notes = [f"The scores of {listed(names)} are replaced by their percentiles."] if names else []
    return replace(claims, rows=rows, notes=(*claims.notes, *notes))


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
    return is_paths(source) and any(map(kbp.is_kbp, expand(source)))
