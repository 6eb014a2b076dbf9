"""Apply a model to a table: weigh the evidence, solve, and condition on any equations."""

from dataclasses import dataclass, replace

import numpy as np

from sfvjax import solver
from sfvjax._util.parts import name_of, promises
from sfvjax._util.segments import sums
from sfvjax.constraints.coherence import Coherence, gather, nests_values
from sfvjax.constraints.equations.posterior import Posterior, condition
from sfvjax.data.layout import SLOT
from sfvjax.data.table import ClaimTable, Nesting
from sfvjax.decide.accept import Beliefs
from sfvjax.errors import ConvergenceError, InfeasibleError, SettingError
from sfvjax.evidence import Terms, WeightedClaims
from sfvjax.evidence.order import has_ranks, with_order
from sfvjax.fusion.corrections import CORRECTIONS_NAME, Corrections
from sfvjax.fusion.unclaimed import with_unclaimed
from sfvjax.method import Model
from sfvjax.solver.arrays import moments
from sfvjax.solver.linear import BOUND_NAME
from sfvjax.weights.fixed import claim_weights

_BOUND_WEIGHT = 1e3  # Where a linear constraint ties a slot to one that an equation decides, the former gives way.
_SOLVER_ERROR = 1e-7


@dataclass(frozen=True, eq=False, kw_only=True)
class CompleteTerms(Terms):
    """`Terms` with their defaults filled in, and in float64 since decisions need that.

    Attributes:
        source_weight: float[claims], from the model's source weights.
    """

    contribution: np.ndarray
    trust: np.ndarray
    source_weight: np.ndarray

    def with_corrections(self, corrections: Corrections) -> "CompleteTerms":
        """From the table of what the sources say to the one with the corrections, whose own rows weigh nothing."""
        is_claim, is_claimed = ~corrections.is_own, corrections.is_claimed
        return replace(
            self,
            candidate=np.flatnonzero(is_claimed)[self.candidate],
            contribution=_spread(self.contribution, is_claim, 0),
            trust=_spread(self.trust, is_claim[corrections.table.claim], -np.inf),
            base_rate=None if self.base_rate is None else _spread(self.base_rate, is_claimed, np.nan),
            source_weight=_spread(self.source_weight, is_claim, 0),
        )

    def with_terms(self, candidate: np.ndarray, target: np.ndarray) -> "CompleteTerms":
        """With a term of the weight 1 for each of these candidates. All are then in the order of their candidates."""
        candidate = np.append(self.candidate, candidate)
        order = np.argsort(candidate, kind="stable")
        target, weight = np.append(self.target, target), np.append(self.weight, np.ones(len(target)))
        return replace(self, candidate=candidate[order], target=target[order], weight=weight[order])


@dataclass(frozen=True, eq=False)
class Inference:
    """What a model makes of a table, before it decides.

    Attributes:
        beliefs: The table, with its coherent probabilities.
        terms: The evidence for that table.
        corrections: The rows of the table that no source gave, if any.
    """

    beliefs: Beliefs
    terms: CompleteTerms
    corrections: Corrections | None

    @property
    def claimed(self) -> ClaimTable:
        """The table of what the sources say."""
        return self.beliefs.table if self.corrections is None else self.corrections.claimed


def infer(model: Model, table: ClaimTable, coherence: Coherence, corrections: Corrections | None) -> Inference:
    """Minimise the loss of the evidence's terms, under the constraints."""
    if corrections is None:
        terms = _weigh(model, table, coherence.nesting)
    else:
        terms = _weigh(model, corrections.claimed, corrections.among_claimed(coherence.nesting))
    if terms.unclaimed is not None and not any(map(nests_values, model.constraints)):
        corrections = corrections or Corrections(table, table.slots.select(SLOT).clear())
        corrected = table.slots[table.slot[corrections.is_settled]]
        unclaimed = terms.unclaimed.join(corrected, on=SLOT, how="anti", maintain_order="left")
        table, is_new = with_unclaimed(table, unclaimed, model.types)
        coherence, corrections = gather(model.constraints, table, model.types), replace(corrections, table=table)
        terms = terms.with_corrections(corrections).with_terms(np.flatnonzero(is_new), unclaimed["target"].to_numpy())
    elif corrections is not None:
        terms = terms.with_corrections(corrections)
    is_settled = np.zeros(len(table.slot), bool) if corrections is None else corrections.is_settled
    if corrections is not None and is_settled.any():
        coherence = corrections.pinned(coherence)
    try:
        x = _solve(model, table, coherence, terms)
    except InfeasibleError as error:
        raise _in_users_terms(error, table, corrections) from None
    support = sums(terms.source_weight * table.confidence, table.candidate)
    posterior = condition(table, coherence, x, support) if coherence.equalities else None
    if posterior is not None:
        x = np.where(is_settled, x, _within_the_rows(posterior, table, coherence))
    evidence, _ = moments(terms.target, terms.weight, terms.candidate, len(x))
    return Inference(Beliefs(table, coherence, x, evidence, support, is_settled, posterior), terms, corrections)


def _weigh(model: Model, table: ClaimTable, nesting: Nesting) -> CompleteTerms:
    weight = claim_weights(model.weights, table)
    # No evidence model need cope with a request that has no claims.
    terms = model.evidence(WeightedClaims(table, weight, nesting)) if len(weight) else Terms(weight, weight, table.slot)
    if not isinstance(terms, Terms):
        raise SettingError(f"The evidence {name_of(model.evidence)} must return Terms, not {type(terms).__name__}.")
    terms = replace(terms, target=np.asarray(terms.target, float), weight=np.asarray(terms.weight, float))
    if has_ranks(table) and not terms.is_ordered:
        terms = with_order(terms, table, weight)
    return CompleteTerms(
        target=terms.target,
        weight=terms.weight,
        candidate=np.asarray(terms.candidate),
        contribution=weight if terms.contribution is None else np.asarray(terms.contribution, float),
        trust=weight[table.claim] * table.rows["confidence"].to_numpy() if terms.trust is None else terms.trust,
        sources=terms.sources,
        base_rate=terms.base_rate,
        unclaimed=terms.unclaimed,
        source_weight=weight,
    )


def _spread(values: np.ndarray, places: np.ndarray, elsewhere: float) -> np.ndarray:
    """The values in the places of a boolean mask."""
    spread = np.full(len(places), elsewhere, float)
    spread[places] = values
    return spread


def _solve(model: Model, table: ClaimTable, coherence: Coherence, terms: CompleteTerms) -> np.ndarray:
    if promises(model.loss, "is_quadratic") and _is_coherent(table, coherence, terms):
        return terms.target
    solution = solver.solve(
        terms.target,
        terms.candidate,
        table.slot,
        weight=terms.weight,
        bound=coherence.bound,
        loss=model.loss,
        constraints=coherence.rows,
    )
    if not solution.converged:
        raise ConvergenceError(f"The solver did not converge. Check that the loss {name_of(model.loss)} is convex.")
    return solution.x


def _within_the_rows(posterior: Posterior, table: ClaimTable, coherence: Coherence) -> np.ndarray:
    """The nearest probabilities that satisfy the linear constraints again. A list's bound yields to an equation."""
    x = posterior.x
    if all((linear.A @ x <= linear.b + _SOLVER_ERROR).all() for linear in coherence.rows):
        return x
    bound = np.maximum(coherence.bound, sums(x, table.slot))
    weight = np.where(posterior.is_bound, _BOUND_WEIGHT, 1.0)
    return solver.solve(x, np.arange(len(x)), table.slot, weight=weight, bound=bound, constraints=coherence.rows).x


def _is_coherent(table: ClaimTable, coherence: Coherence, terms: CompleteTerms) -> bool:
    """Whether each candidate has one term, and their targets are feasible. Those are then their own projection."""
    target, weight, candidates = terms.target, terms.weight, np.arange(len(table.slot))
    if coherence.rows or not np.array_equal(terms.candidate, candidates) or target.shape != candidates.shape:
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
