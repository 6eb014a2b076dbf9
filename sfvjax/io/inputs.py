"""Read claims and gold in whichever format they are."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeGuard

from sfvjax.io import kbp, tables
from sfvjax.io.paths import Paths, expand
from sfvjax.io.records import Claims, Gold
from sfvjax.io.tables import TableLike


def read_claims(source: TableLike | Claims, list_slots: Sequence[str] = ()) -> Claims:
    """KBP runs or a claim table. KBP slots know their kind, and `list_slots` can only add to it."""
    list_slots = [list_slots] if isinstance(list_slots, str) else list_slots
    if isinstance(source, Claims):
        claims = source
    elif holds_kbp(source):
        claims = kbp.read_runs(source)
    else:
        return tables.read_claims(source, list_slots)
    return replace(claims, list_slots=claims.list_slots | set(list_slots))


def read_gold(source: TableLike | Gold) -> Gold:
    """A KBP key or a gold table."""
    if isinstance(source, Gold):
        return source
    return kbp.read_gold(source) if holds_kbp(source) else tables.read_gold(source)


def is_paths(source: Any) -> TypeGuard[Paths]:
    """Whether an argument names files, rather than being a table in memory."""
    named = source if isinstance(source, list | tuple) else [source]
    return all(isinstance(item, str | os.PathLike) for item in named)


def holds_kbp(source: Any) -> TypeGuard[Paths]:
    return is_paths(source) and any(map(kbp.is_kbp, expand(source)))
