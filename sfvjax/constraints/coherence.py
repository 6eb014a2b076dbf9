"""What a constraint is, and how the requirements of several are collected for a table."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, runtime_checkable

import numpy as np
import polars as pl

from sfvjax._util.columns import with_columns
from sfvjax._util.parts import name_of, promises, unwrapped
from sfvjax.constraints.equations.constraint import Equality
from sfvjax.constraints.items import with_item_columns
from sfvjax.data.table import ClaimTable, Nesting
from sfvjax.errors import SettingError, SfvjaxWarning
from sfvjax.notes import Kind
from sfvjax.solver.linear import Linear
from sfvjax.types.readings import NO_TYPES, Types


@dataclass(frozen=True, eq=False)
class SlotBounds:
    """A bound on the sum of each slot's probabilities, which the solver handles much faster than rows of a `Linear`.

    It does not bind the decisions. It is lifted in a slot whose values nest, since several of those are true together.

    Attributes:
        bound: float[slots], in the order of `slot_id`, with `inf` for none.
    """

    bound: np.ndarray


Requirement = Linear | SlotBounds | Nesting | Equality


class Constraint(Protocol):
    """A function from the candidates to what it requires of them: a `Linear`, `SlotBounds`, an `Equality`, or a list.

    The candidates are a Polars frame with a row for each:

        id              its index in `x`
        entity, slot, value
        spellings       all the spellings that were grouped into it
        is_list         whether its slot is list-valued
        exclusive       whether the candidates of its slot exclude each other
        slot_id         its slot's index
        type            the slot's name, with KBP's renamed slots under their later name
        supporters      how many sources claim it
        slot_sources    how many sources claim anything in its slot
        holders         if its entity is an item of a list, the entities that it lies in, from the record inward
        optional_items  how many of those and its own entity are items that some source did not find

    Attributes:
        within_entity: An optional promise that what it requires of an entity depends on the candidates of that
            entity and its items alone. Only such a constraint can run on Dask.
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


@dataclass(frozen=True, eq=False)
class Coherence:
    """What the constraints require.

    Attributes:
        bound: float[slots], on each slot's sum.
        flat_bound: float[slots], the same if no values were nested.
        rows: The linear ones, named after the constraints that gave them.
        nesting: The candidates that lie within another of their single-valued slot, sorted.
        equalities: Those among the numbers, named likewise.
    """

    bound: np.ndarray
    flat_bound: np.ndarray
    rows: tuple[Linear, ...]
    nesting: Nesting
    equalities: tuple[Equality, ...]


def gather(constraints: Sequence[Constraint], table: ClaimTable, types: Types = NO_TYPES) -> Coherence:
    """Call each constraint once: first those that nest values, since the others depend on that."""
    constraints = constraints if len(table.slot) else ()
    if all(promises(part, "needs_only_slots") for part in constraints):
        candidates = with_columns(table.slots, slot_id=np.arange(len(table.slots)))
    else:
        candidates = with_item_columns(with_columns(table.candidates, spellings=table.spellings()), table)
    early = {k: _requirements(part, candidates, types) for k, part in enumerate(constraints) if nests_values(part)}
    nesting = _merged_nesting([item for items in early.values() for item in items if isinstance(item, Nesting)], table)
    is_nested = np.zeros(len(table.slots), bool)
    is_nested[table.slot[nesting.child]] = True
    if len(nesting.child):
        candidates = with_columns(candidates, exclusive=~table.is_list & ~is_nested[table.slot])

    bound, rows, equalities = np.full(len(table.slots), np.inf), [], []
    for k, constraint in enumerate(constraints):
        for requirement in early[k] if k in early else _requirements(constraint, candidates, types):
            if isinstance(requirement, SlotBounds):
                bound = np.minimum(bound, requirement.bound)
            elif isinstance(requirement, Linear):
                rows.append(replace(requirement, name=requirement.name or describe(constraint)))
            elif isinstance(requirement, Equality):
                equalities.append(replace(requirement, name=requirement.name or describe(constraint)))
    return Coherence(np.where(is_nested, np.inf, bound), bound, tuple(rows), nesting, tuple(equalities))


def describe(constraint: Constraint) -> str:
    """A constraint's name, with the slots and values that it was given."""
    settings = getattr(unwrapped(constraint), "__dict__", {})
    texts = [value for key, value in settings.items() if isinstance(value, str) and key not in ("path", "name")]
    return f"{name_of(constraint)}({', '.join(texts)})" if texts else name_of(constraint)


def nests_values(constraint: Constraint) -> bool:
    return getattr(constraint, "nests_values", False)


def _requirements(constraint: Constraint, candidates: pl.DataFrame, types: Types) -> Sequence[Requirement]:
    extra = [types] if promises(constraint, "reads_types") else []
    returned = constraint(candidates, *extra)
    requirements = returned if isinstance(returned, Sequence) else [returned]
    for requirement in requirements:
        if not isinstance(requirement, Requirement):
            raise SettingError(f"{describe(constraint)} must return a Linear, not {type(requirement).__name__}.")
        if isinstance(requirement, Nesting) and not nests_values(constraint):
            message = f"{describe(constraint)} returns a Nesting, which is ignored unless it has `nests_values = True`."
            warnings.warn(SfvjaxWarning(message, kind=Kind.SET_ASIDE, subject=describe(constraint)), stacklevel=2)
    return requirements


def _merged_nesting(nestings: Sequence[Nesting], table: ClaimTable) -> Nesting:
    """The pairs in single-valued slots, sorted and each once."""
    if not nestings:
        return Nesting(np.zeros(0, np.intp), np.zeros(0, np.intp))
    pairs = [np.column_stack([nesting.child, nesting.parent]).astype(np.intp) for nesting in nestings]
    child, parent = np.unique(np.concatenate(pairs), axis=0).T
    is_single = ~table.is_list[child]
    return Nesting(child[is_single], parent[is_single])
