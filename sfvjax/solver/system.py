"""The part of a problem that linear constraints touch, and its feasible set in connected components."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy  # It loads `optimize`, which is slow to import, only when that is used.
import scipy.sparse as sp

from sfvjax._util.graphs import band_widths, components
from sfvjax._util.segments import maxima, sums
from sfvjax.errors import InfeasibleError, InputError
from sfvjax.solver.arrays import Array, is_traced, namespace, segment_sum
from sfvjax.solver.linear import BOUND_NAME, Linear

TOLERANCE = 1e-11  # By how much a row may be violated.
TINY = 1e-300  # Added to a divisor that is 0 for an empty row.
_PROPAGATION_ROUNDS = 100  # Forced values beyond a chain of this length are left to the solver.
_LEAST_FORCING_ENTRY = 1e-3  # A tight row does not force a column in which its entry is smaller.
_BOUND = -1  # The constraint's number in the row of a slot's bound.
_LARGE, _NARROW = 1000, 128  # A component is quick to factor if it has fewer rows, or a narrower band.
_TRACE_WEIGHT = 1e-8  # Relative to the other weights in the component.
_REAL_VIOLATION = 1e-9  # A smaller one may be the linear program's own error.


@dataclass(frozen=True, eq=False)
class Polytope:
    """`{x in [0, 1]: G @ x <= limit}`. The largest entry in each row of `G` has size 1.

    Attributes:
        row_component: int[rows], ascending.
        column_component: int[columns].
        is_tangled: bool[components], those that are large and unlike a chain, so that a factorisation may fill in.
    """

    G: sp.csr_array
    limit: np.ndarray
    row_component: np.ndarray
    column_component: np.ndarray
    is_tangled: np.ndarray

    @property
    def components(self) -> int:
        return len(self.is_tangled)

    @cached_property
    def Gt(self) -> sp.csc_array:
        return self.G.T

    @cached_property
    def squares(self) -> sp.csr_array:
        """The squared entries of `G`, so that `squares @ d` is the diagonal of `G diag(d) G'`."""
        return sp.csr_array((self.G.data**2, self.G.indices, self.G.indptr), self.G.shape)

    def select(self, rows: np.ndarray, columns: np.ndarray) -> "Polytope":
        """The rows and columns in two boolean masks. The components keep their numbers."""
        if rows.all() and columns.all():
            return self
        return Polytope(
            G=self.G[rows][:, columns],
            limit=self.limit[rows],
            row_component=self.row_component[rows],
            column_component=self.column_component[columns],
            is_tangled=self.is_tangled,
        )

    def any_row(self, mask: np.ndarray) -> np.ndarray:
        """bool[components]: whether a component has a row in the mask."""
        return np.bincount(self.row_component[mask], minlength=self.components) > 0

    def row_maxima(self, values: np.ndarray) -> np.ndarray:
        """float[components], from float[rows]."""
        return maxima(values, self.row_component, self.components)

    def row_sums(self, values: np.ndarray) -> np.ndarray:
        """float[components], from float[rows]."""
        return sums(values, self.row_component, self.components)

    def column_sums(self, values: np.ndarray) -> np.ndarray:
        """float[components], from float[columns]."""
        return sums(values, self.column_component, self.components)

    def errors(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """float[rows]: each row's violation, or its slack if it has a multiplier."""
        excess = self.G @ x - self.limit
        return np.where(y > 0, abs(excess), excess)

    def forced(self) -> np.ndarray:
        """float[columns]: 0 or 1 where a row leaves no other choice, otherwise NaN.

        A row whose least possible value already meets its limit forces all its columns. Such a column has no
        interior, which would slow every method and stop the log loss.
        """
        value = np.full(self.G.shape[1], np.nan)
        positive, negative = self.G.maximum(0), self.G.minimum(0)
        for _ in range(_PROPAGATION_ROUNDS):
            least = positive @ (value == 1) + negative @ (value != 0)
            tight = (least >= self.limit - TOLERANCE).astype(float)
            to_zero = np.isnan(value) & (positive.T @ tight > _LEAST_FORCING_ENTRY)
            to_one = np.isnan(value) & (negative.T @ tight < -_LEAST_FORCING_ENTRY)
            if not (to_zero.any() or to_one.any()):
                break
            value[to_zero] = 0
            value[to_one] = 1
        return value


@dataclass(frozen=True, eq=False)
class System:
    """The constraints' rows and the bounds of the slots that they touch, as one polytope.

    Attributes:
        polytope: Its `limit` is 0 in the rows of slots' bounds; `limits` fills those in.
        candidates: int[columns], the candidate of each column.
        slot: int[columns], its slot.
        constraint: int[rows], the constraint of each row, or -1 for a slot's bound.
        origin: int[rows], the row's place in that constraint, or the slot.
        names: The constraints' names.
    """

    polytope: Polytope
    candidates: np.ndarray
    slot: np.ndarray
    constraint: np.ndarray
    origin: np.ndarray
    names: tuple[str, ...]

    def in_bound_rows(self, by_slot: Array) -> Array:
        """float[rows]: a slot's value in the row of its bound, and 0 in the others."""
        is_bound = self.constraint == _BOUND
        return namespace(by_slot).where(is_bound, by_slot[self.origin * is_bound], 0)

    def limits(self, bound: Array) -> Array:
        """float[rows]: the right-hand side, with these bounds."""
        return self.polytope.limit.astype(bound.dtype) + self.in_bound_rows(bound)

    def positive_weights(self, weight: Array) -> Array:
        """The weights, with a trace of one in place of each 0, so that its candidate takes the least value allowed."""
        xp, component = namespace(weight), self.polytope.column_component
        variance = (weight > 0) / xp.where(weight > 0, weight, 1)
        total_variance = segment_sum(variance, component, self.polytope.components)
        trace = _TRACE_WEIGHT / xp.where(total_variance > 0, total_variance, 1)
        return xp.where(weight > 0, weight, trace[component])

    def with_limits(self, limit: np.ndarray) -> Polytope:
        """The polytope with the bounds in `limit`. The other rows keep their own, which are not rounded to float32."""
        return replace(self.polytope, limit=np.where(self.constraint == _BOUND, limit, self.polytope.limit))

    def among(self, wanted: np.ndarray) -> "System":
        """Only the components that are `wanted`, bool[components]. They are numbered afresh."""
        if wanted.all():
            return self
        rows, columns = wanted[self.polytope.row_component], wanted[self.polytope.column_component]
        part, number = self.polytope.select(rows, columns), np.cumsum(wanted) - 1
        return System(
            polytope=Polytope(
                part.G, part.limit, number[part.row_component], number[part.column_component], part.is_tangled[wanted]
            ),
            candidates=self.candidates[columns],
            slot=self.slot[columns],
            constraint=self.constraint[rows],
            origin=self.origin[rows],
            names=self.names,
        )

    def check_feasible(self, whole: Polytope, suspects: np.ndarray) -> None:
        """Minimise the total violation. If some is left, the rows with a multiplier contradict each other.

        Raises:
            InfeasibleError: One of the `suspects`, bool[components], has no feasible point.
        """
        rows = suspects[whole.row_component] & np.isfinite(whole.limit)
        polytope = whole.select(rows, suspects[whole.column_component])
        height, width = polytope.G.shape
        result = scipy.optimize.linprog(
            c=np.repeat([0, 1], [width, height]),
            A_ub=sp.hstack([polytope.G, -sp.eye_array(height)]),
            b_ub=polytope.limit,
            bounds=[(0, 1)] * width + [(0, None)] * height,
            options={"primal_feasibility_tolerance": _REAL_VIOLATION / 10},
        )
        if not result.success or not (violated := result.x[width:] > _REAL_VIOLATION).any():
            return
        first_infeasible = polytope.row_component == polytope.row_component[np.argmax(violated)]
        conflict = np.flatnonzero(rows)[first_infeasible & (result.ineqlin.marginals < -_REAL_VIOLATION)]
        names = [BOUND_NAME if number == _BOUND else self.names[number] for number in self.constraint[conflict]]
        slots = np.unique(self.slot[whole.G[conflict].indices]).tolist()
        raise InfeasibleError(list(zip(names, self.origin[conflict].tolist(), strict=True)), slots)


def coupled_system(constraints: Sequence[Linear], slot: np.ndarray, bound: Array) -> System | None:
    """Stack the constraints' rows on the bounds of the slots that they touch. None if they have no rows."""
    _check_constraints(constraints, len(slot))
    heights = [len(constraint.b) for constraint in constraints]
    if not sum(heights):
        return None
    A = sp.vstack([constraint.A for constraint in constraints], format="csr")
    touched = np.zeros(len(bound), bool)
    touched[slot[A.indices]] = True
    if not is_traced(bound):
        touched &= np.isfinite(np.asarray(bound))
    bounded_slots = np.flatnonzero(touched)

    G = sp.vstack([A, _slot_sums(slot, touched)], format="csr")
    limit = np.concatenate([*(constraint.b for constraint in constraints), np.zeros(len(bounded_slots))])
    row_constraint = np.repeat([*range(len(heights)), _BOUND], [*heights, len(bounded_slots)])
    origin = np.concatenate([*map(np.arange, heights), bounded_slots])
    candidates = np.flatnonzero(np.bincount(G.indices, minlength=len(slot)))
    G = G[:, candidates]

    largest_entry = abs(G).max(axis=1).toarray().ravel() if len(candidates) else np.ones(G.shape[0])
    largest_entry[largest_entry == 0] = 1
    G.data /= np.repeat(largest_entry, np.diff(G.indptr))
    limit /= largest_entry

    count, row_component, column_component = components(G)
    order = np.argsort(row_component, kind="stable")
    is_tangled = _tangled(G, row_component, count)
    return System(
        polytope=Polytope(G[order], limit[order], row_component[order], column_component, is_tangled),
        candidates=candidates,
        slot=slot[candidates],
        constraint=row_constraint[order],
        origin=origin[order],
        names=tuple(constraint.name or f"constraints[{number}]" for number, constraint in enumerate(constraints)),
    )


def _tangled(G: sp.csr_array, row_component: np.ndarray, count: int) -> np.ndarray:
    """bool[components]: those with many rows, which cannot be ordered into a narrow band."""
    is_large = np.bincount(row_component, minlength=count) > _LARGE
    if not is_large.any():
        return is_large
    rows = is_large[row_component]
    return maxima(band_widths(G[rows]), row_component[rows], count) > _NARROW


def _slot_sums(slot: np.ndarray, wanted: np.ndarray) -> sp.csr_array:
    """[wanted slots, candidates]: a row that sums the candidates of each."""
    candidates = np.flatnonzero(wanted[slot])
    row = np.cumsum(wanted)[slot[candidates]] - 1
    return sp.csr_array((np.ones(len(candidates)), (row, candidates)), (wanted.sum(), len(slot)))


def _check_constraints(constraints: Sequence[Linear], candidates: int) -> None:
    for constraint in constraints:
        if not isinstance(constraint, Linear):
            raise InputError(f"`solve` takes constraints as a list of Linear(A, b), not {constraint!r}.")
        if constraint.A.shape[1] != candidates:
            raise InputError(
                f"{constraint.name or 'Linear'} has {constraint.A.shape[1]} columns for {candidates} candidates. "
                "Give A one column for each."
            )
