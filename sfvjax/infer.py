"""Apply a fitted method to a table: weigh the evidence, solve, decide."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sfvjax.accept import Verdicts, accept
from sfvjax.constraints.gather import Coherence
from sfvjax.decide import Threshold
from sfvjax.errors import ConvergenceError, InfeasibleError
from sfvjax.evidence.feedback import claim_weights
from sfvjax.method import Method
from sfvjax.segments import sums
from sfvjax.solver import solve
from sfvjax.values.table import Table
from sfvjax.weights import Fixed


@dataclass(frozen=True, eq=False)
class Inference:
    """What a method makes of a table.

    Attributes:
        weight: float[claims].
        evidence: float[candidates], the probability before the constraints.
        x: float[candidates].
    """

    table: Table
    coherence: Coherence
    weight: np.ndarray
    evidence: np.ndarray
    x: np.ndarray

    def decide(self, threshold: Threshold) -> Verdicts:
        table = self.table
        support = sums(self.weight * table.confidence, table.candidate)
        return accept(table, self.coherence, self.x, threshold(table.slots)[table.slot], support)


def infer(method: Method, table: Table, coherence: Coherence) -> Inference:
    assert isinstance(method.weights, Fixed)
    weight = claim_weights(method.weights, table)
    total = sums(weight, table.candidate)
    evidence = sums(weight * table.confidence, table.candidate) / (total + (total == 0))
    options: dict[str, Any] = {"bound": coherence.bound, "loss": method.loss, "constraints": coherence.rows}
    try:
        solution = solve(table.confidence, table.candidate, table.slot, weight=weight, **options)
    except InfeasibleError as error:
        rows = [
            ("the slot's bound (exclusion or list_bound)" if name == "bound" else name, k) for name, k in error.rows
        ]
        raise InfeasibleError(rows, table.slots.select("entity", "slot")[list(error.slots)].rows()) from None
    if not solution.converged:
        raise ConvergenceError(f"The solver did not converge. Check that {method.loss!r} is convex.")
    return Inference(table, coherence, weight, evidence, solution.x)
