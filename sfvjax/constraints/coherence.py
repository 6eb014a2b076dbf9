"""Apply a list of constraints to a table, and collect what they require."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from sfvjax.constraints.sums import SlotBounds
from sfvjax.data.table import Table
from sfvjax.errors import SettingError
from sfvjax.solver.linear import Linear


@dataclass(frozen=True, eq=False)
class Coherence:
    """What the constraints require.

    Attributes:
        bound: float[slots], on each slot's sum.
        rows: All else, named after the constraints that gave them.
        nesting: `id` and `parent` of the candidates that lie within another of their single-valued slot.
    """

    bound: np.ndarray
    rows: tuple[Linear, ...]
    nesting: pl.DataFrame


def gather(constraints: Sequence[Any], table: Table) -> Coherence:
    for constraint in constraints:
        if isinstance(constraint, type) or not callable(constraint):
            raise SettingError(f"A constraint is an object such as constraints.Exclusion(), not {constraint!r}.")
    candidates = table.candidates
    if any(getattr(constraint, "needs_spellings", True) for constraint in constraints):
        candidates = candidates.with_columns(spellings=table.spellings)
    nests = [constraint.nest(candidates) for constraint in constraints if hasattr(constraint, "nest")]
    nesting = pl.concat([pl.DataFrame(schema={"id": pl.Int64, "parent": pl.Int64}), *nests]).unique()
    nesting = nesting.filter(~table.is_list[nesting["id"]]).sort("id", "parent")
    nested = np.zeros(len(table.slots), bool)
    nested[table.slot[nesting["id"]]] = True
    candidates = candidates.with_columns(exclusive=~table.is_list & ~nested[table.slot])

    bound, rows = np.full(len(table.slots), np.inf), []
    for constraint in constraints:
        given = constraint(candidates)
        for part in given if isinstance(given, list | tuple) else [given]:
            if isinstance(part, SlotBounds):
                bound = np.minimum(bound, part.bound)
            elif isinstance(part, Linear):
                rows.append(replace(part, name=part.name or name_of(constraint)))
            else:
                raise SettingError(f"{name_of(constraint)} must return a Linear, not {type(part).__name__}.")
    return Coherence(bound, tuple(rows), nesting)


def name_of(constraint: Any) -> str:
    """A class's name with the slots that it was given, or a function's name."""
    settings = getattr(constraint, "__dict__", {})
    slots = [value for key, value in settings.items() if isinstance(value, str) and key not in ("path", "name")]
    name = getattr(constraint, "__name__", type(constraint).__name__)
    return f"{name}({', '.join(slots)})" if slots else name
