"""Apply a fitted method to a table: weigh the evidence, solve, decide."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sfvjax._util.segments import sums, winners
from sfvjax.constraints.coherence import Coherence
from sfvjax.data.table import Table
from sfvjax.decide import Threshold
from sfvjax.decide.accept import Verdicts, accept
from sfvjax.errors import ConvergenceError, InfeasibleError
from sfvjax.evidence.protocol import Terms
from sfvjax.evidence.weigh import weigh
from sfvjax.method import Method
from sfvjax.solver import solve
from sfvjax.solver.arrays import moments
from sfvjax.weights import Fixed
from sfvjax.weights.feedback import claim_weights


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
    terms: Terms
    evidence: np.ndarray
    x: np.ndarray

    @cached_property
    def support(self) -> np.ndarray:
        """float[candidates], which breaks ties."""
        return sums(self.weight * self.table.confidence, self.table.candidate)

    @cached_property
    def eligible(self) -> np.ndarray:
        """bool[candidates]: all in a list-valued slot, and the best outermost one in a single-valued slot."""
        outer, eligible = self.x.copy(), self.table.is_list.copy()
        outer[self.coherence.nesting["id"]] = -1
        eligible[winners(self.table.slot, outer, self.support)] = True
        return eligible

    def decide(self, threshold: Threshold) -> Verdicts:
        cut = threshold(self.table.slots)[self.table.slot]
        return accept(self.table, self.coherence, self.x, self.eligible, cut, self.support, threshold.distinct)


def infer(method: Method, table: Table, coherence: Coherence) -> Inference:
    assert isinstance(method.weights, Fixed)
    weight = claim_weights(method.weights, table)
    terms = weigh(method.evidence, table, weight, coherence.nesting)
    evidence, _ = moments(terms.target, terms.weight, terms.candidate, len(table.slot))
    options: dict[str, Any] = {"bound": coherence.bound, "loss": method.loss, "constraints": coherence.rows}
    try:
        solution = solve(terms.target, terms.candidate, table.slot, weight=terms.weight, **options)
    except InfeasibleError as error:
        rows = [
            ("the slot's bound (exclusion or list_bound)" if name == "bound" else name, k) for name, k in error.rows
        ]
        raise InfeasibleError(rows, table.slots.select("entity", "slot")[list(error.slots)].rows()) from None
    if not solution.converged:
        raise ConvergenceError(f"The solver did not converge. Check that {method.loss!r} is convex.")
    return Inference(table, coherence, weight, terms, evidence, solution.x)
