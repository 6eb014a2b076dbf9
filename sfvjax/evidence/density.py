"""The pooled model: its log density, and the posterior of each slot's truth. docs/pooled-model.md derives them.

A source that looks at a slot knows a true value with chance `k`. Otherwise it guesses with chance `v`, or is silent,
and a guess is the value `c` with chance `g(c)`. Relative to the chance of the replies if nothing is true, the
hypothesis that `t` is true then has the log weight

    log prior(t) + sum over sources that looked of log(1 - k)
                 + sum over claims for t of log(1 + k / ((1 - k) v g(t)))
                 + sum over all claims c of bias(c | t).

The hypotheses of a single-valued slot compete, and each value of a list stands alone.

These functions take parameters that are JAX arrays, and can then be jitted and differentiated. Given NumPy arrays they
compute in NumPy, which spares a run the compilation for its table's shape.
"""

from typing import NamedTuple

import numpy as np

from sfvjax.evidence.observations import Observations
from sfvjax.solver.arrays import Array, namespace, segment_max, segment_sum, sparse_dot

SINGLE, LIST = 0, 1  # The two kinds of slot, as indices.
_IMPOSSIBLE = -1e4  # A log-odds that rules a hypothesis out, and unlike minus infinity has a gradient.


class Parameters(NamedTuple):
    """The model's parameters, as a pytree. The last source is the typical one, toward which the others are shrunk.

    Attributes:
        knowledge: [sources + 1], `k`.
        guess_rate: [sources + 1, kinds], `v`. In a list it is the expected number of guesses.
        true_values: [kinds], the expected number in a slot.
        coincidence: [kinds], the chance that a guess which is no class is any one given value.
        class_frequency: [label sets, columns], of the truth.
        bias: [confused cells, columns], the log of how much likelier the cell's answer is under each true class than
            knowing and guessing explain.
    """

    knowledge: Array
    guess_rate: Array
    true_values: Array
    coincidence: Array
    class_frequency: Array
    bias: Array


class Posterior(NamedTuple):
    """What the replies say of the truth.

    Attributes:
        log_probability: [candidates].
        log_none: [candidates], the log probability that none of its slot's candidates is true, or in a list that it
            is false.
        unclaimed: [slots, columns], the expected number of true values that no source gave.
        log_evidence: [slots], the log of how much likelier the replies are than if nothing were true.
    """

    log_probability: Array
    log_none: Array
    unclaimed: Array
    log_evidence: Array


def log_density(
    parameters: Parameters, observations: Observations, label: np.ndarray | None, prior_answers: float
) -> Array:
    """`log p(replies, labels, parameters)` up to a constant, with the unknown truths summed out.

    `label` is float[candidates]: 1, 0, or NaN where there is none.
    """
    return log_density_given(posterior(parameters, observations, label), parameters, observations, prior_answers)


def log_density_given(
    truth: Posterior, parameters: Parameters, observations: Observations, prior_answers: float
) -> Array:
    """`log_density`, for a caller that has the posterior already."""
    log_likelihood = truth.log_evidence.sum() + _log_likelihood_of_guessing(parameters, observations)
    return log_likelihood + _log_prior(parameters, observations, prior_answers)


def posterior(parameters: Parameters, observations: Observations, label: np.ndarray | None = None) -> Posterior:
    """The posterior of each slot's truth, given its replies and any labels."""
    xp, slot, slots = namespace(parameters.knowledge), observations.table.slot, len(observations.is_list)
    in_list = observations.in_list
    claimed, unclaimed = _log_weights(parameters, observations)
    no_answer = xp.log1p(-parameters.true_values[SINGLE]) * np.ones(slots)
    false_value = np.zeros(len(slot))
    if label is not None:
        is_found = (segment_sum((label == 1).astype(float), slot, slots) > 0) & ~observations.is_list
        claimed = claimed + _IMPOSSIBLE * (label == 0)
        false_value = false_value + _IMPOSSIBLE * (label == 1)
        unclaimed = unclaimed + _IMPOSSIBLE * is_found[:, None]
        no_answer = no_answer + _IMPOSSIBLE * is_found

    unclaimed_total = _log_sum_rows(unclaimed)
    none = xp.logaddexp(unclaimed_total, no_answer)
    single_total = xp.logaddexp(_log_sum_segments(claimed, slot, slots), none)
    value_total = xp.logaddexp(claimed, false_value) if in_list.any() else claimed
    list_total = segment_sum(value_total, slot, slots) + xp.exp(unclaimed_total) - parameters.true_values[LIST]
    total = xp.where(in_list, value_total, single_total[slot])
    return Posterior(
        log_probability=claimed - total,
        log_none=xp.where(in_list, false_value, none[slot]) - total,
        unclaimed=xp.exp(unclaimed - xp.where(observations.is_list, 0, single_total)[:, None]),
        log_evidence=xp.where(observations.is_list, list_total, single_total),
    )


def knowing_odds(parameters: Parameters, observations: Observations) -> Array:
    """[cells]: the odds that a right answer was known rather than guessed, `k / ((1 - k) v g)`."""
    knowledge = parameters.knowledge[observations.cells[0]]
    return knowledge / (1 - knowledge) / _guess_chance(parameters, observations)


def claim_log_odds(parameters: Parameters, observations: Observations) -> np.ndarray:
    """float[cells]: the log of how much likelier one answer is if its value is true than if another one is.

    The other classes are averaged by their frequencies.
    """
    unbiased = np.log1p(knowing_odds(parameters, observations))
    if not len(parameters.bias):
        return unbiased
    _, label_set, column = observations.cells
    bias = np.vstack([parameters.bias, np.zeros(parameters.bias.shape[1])])[observations.confusion]
    own = np.arange(len(column)), column
    others = parameters.class_frequency[label_set]
    others[own] *= column == observations.panel.classes.other
    bias_otherwise = (others * bias).sum(axis=1) / others.sum(axis=1)
    return unbiased + bias[own] - bias_otherwise


def _guess_chance(parameters: Parameters, observations: Observations) -> Array:
    """[cells]: `v g`, the chance that a source which knows nothing gives one particular value of the cell."""
    source, label_set, column = observations.cells
    kind = (label_set == observations.panel.classes.list_set).astype(int)
    share = _share_of_column(parameters, observations, kind, column)
    value_chance = observations.panel.classes.guess[label_set, column] * share
    return parameters.guess_rate[source, kind] * value_chance


def _share_of_column(parameters: Parameters, observations: Observations, kind: np.ndarray, column: np.ndarray) -> Array:
    """A class is all of its column, and any other value only a part of the last."""
    is_class = column < observations.panel.classes.other
    return namespace(parameters.knowledge).where(is_class, 1, parameters.coincidence[kind])


def _log_weights(parameters: Parameters, observations: Observations) -> tuple[Array, Array]:
    """The log of prior times likelihood ratio, for the [candidates] and for the unclaimed [slots, columns]."""
    xp, table, panel = namespace(parameters.knowledge), observations.table, observations.panel
    knowledge = parameters.knowledge
    replied = observations.over_replying(xp.log1p(-knowledge)) * panel.counts_silence
    absent = observations.over_absent(observations.absent_weight * xp.log1p(-panel.attention * knowledge))
    expected = xp.log(parameters.true_values)[observations.is_list.astype(int)]
    possible = panel.classes.guess > 0
    log_frequency = xp.log(xp.where(possible, parameters.class_frequency, 1))[observations.label_set]
    bias = sparse_dot(observations.confused, parameters.bias)
    by_column = (expected + replied + absent)[:, None] + log_frequency + bias

    share = _share_of_column(parameters, observations, observations.in_list.astype(int), observations.column)
    support = sparse_dot(observations.support, xp.log1p(knowing_odds(parameters, observations)))
    claimed = by_column[table.slot, observations.column] + xp.log(share) + support
    return claimed, by_column + _IMPOSSIBLE * ~observations.is_unclaimed


def _log_likelihood_of_guessing(parameters: Parameters, observations: Observations) -> Array:
    """`log p(replies | nothing is true)`. A list's guesses are a Poisson process."""
    xp, rate = namespace(parameters.knowledge), parameters.guess_rate
    source, label_set, _ = observations.cells
    guesses = observations.support.sum(axis=0)
    in_single = label_set != observations.panel.classes.list_set
    single_guesses = segment_sum(guesses * in_single, source, len(rate))
    silences = (observations.exposure(~observations.is_list) - single_guesses).clip(0)
    log_guesses = guesses @ xp.log(_guess_chance(parameters, observations))
    expected_list_guesses = observations.exposure(observations.is_list) @ rate[:, LIST]
    return log_guesses + silences @ xp.log1p(-rate[:, SINGLE]) - expected_list_guesses


def _log_prior(parameters: Parameters, observations: Observations, prior_answers: float) -> Array:
    """Beta and gamma priors whose modes are the typical source's rates, and one count for each class."""
    xp, classes = namespace(parameters.knowledge), observations.panel.classes

    def bernoulli(share: Array, chance: Array) -> Array:
        return (share * xp.log(chance) + (1 - share) * xp.log1p(-chance)).sum()

    def poisson(count: Array, rate: Array) -> Array:
        return (count * xp.log(rate) - rate).sum()

    knowledge, rate = parameters.knowledge, parameters.guess_rate
    sources = (
        bernoulli(knowledge[-1], knowledge[:-1])
        + bernoulli(rate[-1, SINGLE], rate[:-1, SINGLE])
        + poisson(rate[-1, LIST], rate[:-1, LIST])
    )
    slots = bernoulli(1 / 2, parameters.true_values[SINGLE]) + poisson(1 / 2, parameters.true_values[LIST])
    counts = prior_class_counts(classes.exists, classes.guess)
    frequencies = (counts * xp.log(xp.where(counts > 0, parameters.class_frequency, 1))).sum()
    return prior_answers * sources + slots + frequencies


def prior_class_counts(exists: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """[label sets, columns]: 1 for each class, and the novelty for the last column."""
    return np.where(exists, 1, guess)


def _log_sum_rows(values: Array) -> Array:
    xp, top = namespace(values), values.max(axis=1)
    return top + xp.log(xp.exp(values - top[:, None]).sum(axis=1))


def _log_sum_segments(values: Array, segment: np.ndarray, count: int) -> Array:
    xp, top = namespace(values), segment_max(values, segment, count)
    return top + xp.log(segment_sum(xp.exp(values - top[segment]), segment, count))
