"""Apply a fitted method to a table: weigh the evidence, solve, decide."""

from dataclasses import dataclass

import numpy as np

from sfvjax.decide import Threshold
from sfvjax.errors import ConvergenceError
from sfvjax.evidence.feedback import claim_weights
from sfvjax.method import Method
from sfvjax.segments import sums, winners
from sfvjax.solver import solve
from sfvjax.values.table import Table
from sfvjax.weights import Fixed


@dataclass(frozen=True, eq=False)
class Inference:
    """What a method makes of a table.

    Attributes:
        weight: float[claims].
        evidence: float[candidates], the probability before the constraints.
        bound: float[slots], on the sum.
        x: float[candidates].
    """

    weight: np.ndarray
    evidence: np.ndarray
    bound: np.ndarray
    x: np.ndarray


def infer(method: Method, table: Table) -> Inference:
    assert isinstance(method.weights, Fixed)
    weight = claim_weights(method.weights, table)
    total = sums(weight, table.candidate)
    evidence = sums(weight * table.confidence, table.candidate) / (total + (total == 0))
    bound = np.full(len(table.slots), np.inf)
    for constraint in method.constraints:
        bound = np.minimum(bound, constraint(table.candidates))
    solution = solve(
        table.confidence, table.candidate, table.slot, weight=weight, bound=bound, loss=method.loss
    )
    if not solution.converged:
        raise ConvergenceError(f"The solver did not converge. Check that {method.loss!r} is convex.")
    return Inference(weight, evidence, bound, solution.x)


def accept(threshold: Threshold, table: Table, inference: Inference) -> np.ndarray:
    """bool[candidates]. A tie goes to the candidate with more support, and then to the first by spelling."""
    support = sums(inference.weight * table.confidence, table.candidate)
    eligible = table.is_list.copy()
    eligible[winners(table.slot, inference.x, support)] = True
    return eligible & (inference.x > threshold(table.slots)[table.slot] + 1e-9)
