"""Apply a model to a table: weigh the evidence, and solve."""

from dataclasses import dataclass

import numpy as np

from sfvjax import solver
from sfvjax._util.parts import name_of, promises
from sfvjax._util.segments import sums
from sfvjax.constraints.coherence import Coherence
from sfvjax.data.table import ClaimTable
from sfvjax.decide.accept import Beliefs
from sfvjax.errors import ConvergenceError, InfeasibleError
from sfvjax.fusion.corrections import CORRECTIONS_NAME, Corrections
from sfvjax.fusion.weighing import Weighing, weigh
from sfvjax.method import Model
from sfvjax.solver.linear import BOUND_NAME


@dataclass(frozen=True, eq=False)
class Inference:
    """What a model makes of a table, before it decides.

    Attributes:
        beliefs: The table, with its coherent probabilities.
        weighing: The evidence for that table.
        corrections: Those in the table, if any.
    """

    beliefs: Beliefs
    weighing: Weighing
    corrections: Corrections | None

    @property
    def claimed(self) -> ClaimTable:
        """The table without the corrections."""
        return self.beliefs.table if self.corrections is None else self.corrections.claimed


def infer(model: Model, table: ClaimTable, coherence: Coherence, corrections: Corrections | None) -> Inference:
    """Minimise the loss of the evidence's terms, under the constraints."""
    if corrections is None:
        weighing, is_settled = weigh(model, table, coherence.nesting), np.zeros(len(table.slot), bool)
    else:
        claimed = weigh(model, corrections.claimed, corrections.among_claimed(coherence.nesting))
        weighing, is_settled = claimed.among(corrections), corrections.is_settled
        coherence = corrections.pinned(coherence)
    try:
        x = _solve(model, table, coherence, weighing)
    except InfeasibleError as error:
        raise _in_users_terms(error, table, corrections) from None
    support = sums(weighing.source_weight * table.confidence, table.candidate)
    return Inference(Beliefs(table, coherence, x, support, is_settled), weighing, corrections)


def _solve(model: Model, table: ClaimTable, coherence: Coherence, weighing: Weighing) -> np.ndarray:
    if promises(model.loss, "is_quadratic") and _is_coherent(table, coherence, weighing):
        return weighing.target
    solution = solver.solve(
        weighing.target,
        weighing.candidate,
        table.slot,
        weight=weighing.weight,
        bound=coherence.bound,
        loss=model.loss,
        constraints=coherence.rows,
    )
    if not solution.converged:
        raise ConvergenceError(f"The solver did not converge. Check that the loss {name_of(model.loss)} is convex.")
    return solution.x


def _is_coherent(table: ClaimTable, coherence: Coherence, weighing: Weighing) -> bool:
    """Whether each candidate has one term, and their targets are feasible. Those are then their own projection."""
    target, weight, candidates = weighing.target, weighing.weight, np.arange(len(table.slot))
    if coherence.rows or not np.array_equal(weighing.candidate, candidates) or target.shape != candidates.shape:
        return False
    is_valid = ((target >= 0) & (target <= 1)).all() and ((weight > 0) & (weight < np.inf)).all()
    return bool(is_valid and (sums(target, table.slot, len(coherence.bound)) <= coherence.bound).all())


def _in_users_terms(error: InfeasibleError, table: ClaimTable, corrections: Corrections | None) -> InfeasibleError:
    """The solver's error, with the names of the slots and of any corrections."""

    def described(name: str, row: int) -> str:
        if corrections is not None and name == CORRECTIONS_NAME:
            return corrections.describe(row)
        return "the slot's bound (exclusion or list_bound)" if name == BOUND_NAME else name

    rows = [(described(name, row), row) for name, row in error.rows]
    return InfeasibleError(rows, table.slots.select("entity", "slot")[list(error.slots)].rows())
