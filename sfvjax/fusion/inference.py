"""Apply a model to a table: weigh the evidence, and solve."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from sfvjax._util.parts import name_of
from sfvjax._util.segments import sums
from sfvjax.constraints.coherence import Coherence
from sfvjax.data.table import ClaimTable
from sfvjax.decide.accept import Beliefs
from sfvjax.errors import ConvergenceError, InfeasibleError, SettingError
from sfvjax.evidence import Terms, WeightedClaims
from sfvjax.method import Model
from sfvjax.solver import solve
from sfvjax.solver.arrays import moments
from sfvjax.solver.coupled.system import BOUND_NAME
from sfvjax.types.order import with_order
from sfvjax.weights.fixed import claim_weights


@dataclass(frozen=True, eq=False)
class Inference:
    """What a model makes of a table, before it decides.

    Attributes:
        beliefs: The table, with its coherent probabilities.
        unconstrained: float[candidates], the probability before the constraints.
        contribution, trust, source_columns, base_rate: From the evidence, as `Terms` describes them.
    """

    beliefs: Beliefs
    unconstrained: np.ndarray
    contribution: np.ndarray
    trust: np.ndarray
    source_columns: pl.DataFrame
    base_rate: np.ndarray | None


def infer(model: Model, table: ClaimTable, coherence: Coherence) -> Inference:
    """Minimise the loss of the evidence's terms, under the constraints."""
    weight = claim_weights(model.weights, table)
    terms = model.evidence(WeightedClaims(table, weight, coherence.nesting))
    if not isinstance(terms, Terms):
        raise SettingError(f"The evidence {name_of(model.evidence)} must return Terms, not {type(terms).__name__}.")
    # A user's terms may be JAX arrays in float32, and decisions need float64.
    terms = replace(terms, target=np.asarray(terms.target, float), weight=np.asarray(terms.weight, float))
    if "rank" in table.rows.columns:
        terms = with_order(terms, table, weight)
    x = _solve(model, table, coherence, terms)
    unconstrained, _ = moments(terms.target, terms.weight, terms.candidate, len(x))
    return Inference(
        beliefs=Beliefs(table, coherence, x, support=sums(weight * table.confidence, table.candidate)),
        unconstrained=unconstrained,
        contribution=weight if terms.contribution is None else np.asarray(terms.contribution, float),
        trust=weight[table.claim] * table.rows["confidence"].to_numpy() if terms.trust is None else terms.trust,
        source_columns=pl.DataFrame() if terms.sources is None else terms.sources,
        base_rate=terms.base_rate,
    )


def _solve(model: Model, table: ClaimTable, coherence: Coherence, terms: Terms) -> np.ndarray:
    """`solve`, with errors that speak of entities and slots."""
    try:
        solution = solve(
            terms.target,
            terms.candidate,
            table.slot,
            weight=terms.weight,
            bound=coherence.bound,
            loss=model.loss,
            constraints=coherence.rows,
        )
    except InfeasibleError as error:
        names = {BOUND_NAME: "the slot's bound (exclusion or list_bound)"}
        rows = [(names.get(name, name), row) for name, row in error.rows]
        raise InfeasibleError(rows, table.slots.select("entity", "slot")[list(error.slots)].rows()) from None
    if not solution.converged:
        raise ConvergenceError(f"The solver did not converge. Check that the loss {name_of(model.loss)} is convex.")
    return solution.x
