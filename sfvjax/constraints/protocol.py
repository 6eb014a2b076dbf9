"""What a constraint is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
import polars as pl

from sfvjax.data.nesting import Nesting
from sfvjax.solver.linear import Linear


@dataclass(frozen=True, eq=False)
class SlotBounds:
    """A bound on the sum of each slot's probabilities, which the solver handles much faster than rows of a `Linear`.

    It does not bind the decisions. It is lifted in a slot whose values nest, since several of those are true together.

    Attributes:
        bound: float[slots], in the order of `slot_id`, with `inf` for none.
    """

    bound: np.ndarray


Requirement = Linear | SlotBounds | Nesting


class Constraint(Protocol):
    """A function from the candidates to what it requires of them: a `Linear`, `SlotBounds`, or a list of those.

    The candidates are a Polars frame with a row for each:

        id            its index in `x`
        entity, slot, value
        spellings     all the spellings that were grouped into it
        is_list       whether its slot is list-valued
        exclusive     whether the candidates of its slot exclude each other
        slot_id       its slot's index
        type          the slot's name, with KBP's renamed slots under their later name
        supporters    how many sources claim it
        slot_sources  how many sources claim anything in its slot

    Attributes:
        within_entity: An optional promise that what it requires of an entity depends on that entity's candidates
            alone. Only such a constraint can run on Dask.
        needs_only_slots: An optional promise that it returns `SlotBounds`, and reads no more than `entity`, `slot`,
            `type`, `is_list` and `slot_id`. It may then get just those, with one row for each slot.
        reads_types: Optional. If true, it also gets a second argument: the value type of each typed slot.
    """

    def __call__(self, candidates: pl.DataFrame, /) -> Requirement | Sequence[Requirement]: ...


@runtime_checkable
class TrainableConstraint(Constraint, Protocol):
    """A constraint with settings that training labels can supply. Without labels it is used as it is."""

    def fit(self, labelled: pl.DataFrame, /) -> Constraint:
        """The fitted constraint, from the candidates that have a `label` of 1 or 0."""


@runtime_checkable
class NestingConstraint(Constraint, Protocol):
    """A constraint that, if its `nests_values` is true, may also return a `Nesting`.

    It is applied before the others, for which the candidates of a nested slot are then not `exclusive`.
    """

    @property
    def nests_values(self) -> bool: ...
