"""Probabilities for a slot that has fewer replies than the pool usually gives.

The scoring model allows for the errors that a whole pool shares, and so hears little of any one source. It would take a
lone reply for a unanimous pool. So each source is also calibrated by itself, against what the pool and any labels say:

    logit P(its answer is right) = logit(the posterior from that reply alone) + offset + slope * rank of its confidence

In a slot with `n` voters, where the pool has `N`, each answer adds `1 / n` of its correction to the posterior, and

    probability = (1 - shortfall) * the scoring model's + shortfall * the corrected posterior
    shortfall = (1 / n - 1 / N) / (1 - 1 / N), from 0 to 1
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import expit, logit

from sfvjax._util.columns import take
from sfvjax._util.segments import examples, maxima, pair_ranks, ranks, starts, sums
from sfvjax.data.table import ClaimTable
from sfvjax.evidence.likelihood import Parameters, Posterior, posterior
from sfvjax.evidence.observations import Observations
from sfvjax.evidence.stored import check_array
from sfvjax.factors.options import Questions
from sfvjax.solver.arrays import segment_softmax

# Sources that are silent on hard slots leave few replies there, which the scoring model expects. So the pool's size is
# that which all but this share of the slots reach.
_SPARSE_SHARE = 0.1
_ENOUGH_CLAIMS = 30_000  # A sample of this size settles two numbers for each source that has a real share of them.
# Of the Gaussian priors, in log-odds: the pool's coefficients lie around 0, and each source's around the pool's.
_POOL_SPREAD, _SOURCE_SPREAD = 2.0, 0.5
_MOST_STEPS = 30  # Of Newton's method. The objective is convex, and takes about five.
_LONGEST_STEP = 1.0  # In log-odds. Where a probability is near 0 or 1, a whole Newton step can overshoot.
_MARGIN = 1e-9  # A probability stays this far from 0 and 1, so that its logit is finite.
_DECIMALS = 6  # The digits beyond these depend on the order of a sum.


@dataclass(frozen=True, eq=False)
class Shortfall:
    """How far each question lacks the pool's replies, and what those that it has say.

    Attributes:
        weight: float[questions], from 0 to 1.
        probability: float[candidates], the corrected posterior.
    """

    weight: np.ndarray
    probability: np.ndarray

    def mixed_into(self, scored: np.ndarray, questions: Questions) -> np.ndarray:
        """float[options], from the scoring model's. The options that are no candidate keep their proportions."""
        candidates, question = len(self.probability), questions.of_candidate
        weight = self.weight[question]
        claimed = (1 - weight) * scored[:candidates] + weight * self.probability

        others, of_others = scored[candidates:], questions.of_option[candidates:]
        left = (1 - sums(claimed, question)).clip(0)
        rescaled = left[of_others] * others / sums(others, of_others).clip(np.finfo(float).tiny)[of_others]
        return np.append(claimed, np.where(self.weight[of_others] > 0, rescaled, others))


@dataclass(frozen=True)
class LoneCalibration:
    """What each source's word is worth by itself.

    Attributes:
        voters: `N`, which all but the sparsest slots have. A source's samples count as far as they are independent.
        offset, slope: [sources + 1]. The last is the typical source's.
    """

    voters: float
    offset: list[float]
    slope: list[float]

    @classmethod
    def fit(cls, observations: Observations, parameters: Parameters, belief: np.ndarray) -> "LoneCalibration":
        """`belief` is float[candidates], the probability that each is true given all the replies and any labels."""
        panel, table = observations.panel, observations.table
        voters = float(np.quantile(observations.voters, _SPARSE_SHARE, method="lower"))

        is_sampled = table.in_sample(_ENOUGH_CLAIMS)
        calls, candidate = _each_call_alone(table.select(is_sampled))
        alone = Observations(panel, calls, np.ones(len(calls.source)), usual_voters=np.inf)
        probability = np.exp(posterior(parameters, alone).log_probability)
        answers = _Answers(
            log_odds=logit(probability.clip(_MARGIN, 1 - _MARGIN)),
            rank=alone.rank,
            truth=belief[is_sampled[table.slot]][candidate],
            weight=calls.answer_share,
        )
        pool = answers.regression(np.zeros(len(candidate), np.intp), np.zeros((1, 2)), _POOL_SPREAD)
        own = answers.regression(alone.source_index[calls.source], pool.repeat(panel.typical + 1, 0), _SOURCE_SPREAD)
        return cls(voters, *(own.T.round(_DECIMALS) + 0.0).tolist())  # Adding 0 drops the sign of -0.

    def check(self, sources: int) -> None:
        check_array("voters", self.voters, (), least=0)
        check_array("offset", self.offset, (sources + 1,))
        check_array("slope", self.slope, (sources + 1,))

    def shortfall(self, observations: Observations, truth: Posterior, questions: Questions) -> Shortfall | None:
        """None if no slot has fewer voters than usual."""
        if self.voters <= 1:
            return None
        table, voters = observations.table, observations.voters
        weight = ((1 / voters - 1 / self.voters) / (1 - 1 / self.voters)).clip(0)
        if not weight.any():
            return None
        source = observations.source_index[table.source]
        correction = np.array(self.offset)[source] + np.array(self.slope)[source] * observations.rank
        by_candidate = sums(correction * table.answer_share / voters[table.claim_slot], table.candidate)
        scores = np.append(truth.log_probability + by_candidate, truth.log_none[questions.first])
        return Shortfall(weight[questions.slot], segment_softmax(scores, questions.of_option)[: len(by_candidate)])


@dataclass(frozen=True, eq=False)
class _Answers:
    """Lone claims, each with the posterior's `log_odds`, and the `truth` as a probability."""

    log_odds: np.ndarray
    rank: np.ndarray
    truth: np.ndarray
    weight: np.ndarray

    def regression(self, group: np.ndarray, centre: np.ndarray, spread: float) -> np.ndarray:
        """float[groups, 2]: each group's offset and slope, by Newton's method for the log loss under a Gaussian prior.

        The ranks are centred meanwhile, so a source whose confidence never varies learns no slope.
        """

        def total(values: np.ndarray) -> np.ndarray:
            return sums(self.weight * values, group, len(centre))

        mean_rank = total(self.rank) / total(np.ones(len(group))).clip(_MARGIN)
        features = np.stack([np.ones(len(group)), self.rank - mean_rank[group]])
        at_centre = self.log_odds + centre[group, 0] + centre[group, 1] * self.rank
        change = np.zeros(centre.shape)
        for _ in range(_MOST_STEPS):
            probability = expit(at_centre + change[group, 0] + change[group, 1] * features[1])
            error, variance = probability - self.truth, probability * (1 - probability)
            gradient = np.stack([total(error * feature) for feature in features], axis=1) + change / spread**2
            hessian = np.array([[total(variance * one * other) for one in features] for other in features]).T
            step = np.linalg.solve(hessian + np.eye(2) / spread**2, gradient[..., None])[..., 0]
            change -= step / (abs(step).max(axis=1, keepdims=True) / _LONGEST_STEP).clip(1)
            if abs(step).max() < 10**-_DECIMALS:
                break
        change[:, 0] -= change[:, 1] * mean_rank
        return centre + change


def _each_call_alone(table: ClaimTable) -> tuple[ClaimTable, np.ndarray]:
    """A table with an entity for each sample of each reply; and int[its candidates], their places in this one."""
    call = table.reply[table.claim]
    if "sample" in table.rows.columns:
        call = pair_ranks(call, ranks(table.rows["sample"].fill_null("")))
    new_claim = pair_ranks(call, table.claim)
    row = examples(new_claim)
    claim, each = table.claim[row], np.arange(len(row))
    candidate = table.candidate[claim]
    slots = take(table.slots, table.slot[candidate[starts(call[row])]])
    alone = replace(
        table,
        slots=slots.with_columns(entity=pl.int_range(pl.len()).cast(pl.String)),
        value=take(table.value, candidate),
        slot=call[row],
        candidate=each,
        source=table.source[claim],
        confidence=maxima(table.rows["confidence"].to_numpy(), new_claim),
        rows=take(table.rows, row),
        claim=each,
        abstentions=None if table.abstentions is None else table.abstentions[claim],
    )
    return alone, candidate
