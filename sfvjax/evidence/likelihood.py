"""The likelihood of the sources' replies, and the posterior of each slot's truth. docs/pooled-model.md derives them.

A source that looks at a slot knows a true value with chance `k`. Otherwise it guesses with chance `v`, or is silent,
and a guess is the value `c` with chance `g(c)`. Relative to the chance of the replies if nothing is true, the
hypothesis that `t` is true then has the log weight

    log prior(t) + sum over sources that looked of log(1 - k)
                 + sum over claims for t of log(1 + k / ((1 - k) v g(t)))
                 + sum over all claims c of bias(c | t).

The hypotheses of a single-valued slot compete, and each value of a list stands alone.
"""

from typing import NamedTuple

import numpy as np

from sfvjax._util.segments import maxima, sums
from sfvjax.evidence.observations import Observations

SINGLE, LIST = 0, 1  # The two kinds of slot, as indices.
_IMPOSSIBLE = -1e4  # A log-odds that rules a hypothesis out, and unlike minus infinity can be multiplied by 0.


class Parameters(NamedTuple):
    """The model's parameters. The last source is the typical one, toward which the others are shrunk.

    Attributes:
        knowledge: [sources + 1], `k`.
        guess_rate: [sources + 1, kinds], `v`. In a list it is the expected number of guesses.
        true_values: [kinds], the expected number in a slot.
        coincidence: [kinds], the chance that a guess which is no class is any one given value.
        class_frequency: [label sets, columns], of the truth.
        bias: [confused cells, columns], the log of how much likelier the cell's answer is under each true class than
            knowing and guessing explain.
    """

    knowledge: np.ndarray
    guess_rate: np.ndarray
    true_values: np.ndarray
    coincidence: np.ndarray
    class_frequency: np.ndarray
    bias: np.ndarray


class Posterior(NamedTuple):
    """What the replies say of the truth.

    Attributes:
        log_probability: [candidates].
        log_none: [candidates], the log probability that none of its slot's candidates is true, or in a list that it
            is false.
        unclaimed: [slots, columns], the expected number of true values that no source gave.
    """

    log_probability: np.ndarray
    log_none: np.ndarray
    unclaimed: np.ndarray


def posterior(parameters: Parameters, observations: Observations, label: np.ndarray | None = None) -> Posterior:
    """The posterior of each slot's truth, given its replies and any labels.

    `label` is float[candidates]: 1, 0, or NaN where there is none.
    """
    slot, slots = observations.table.slot, len(observations.is_list)
    in_list = observations.in_list
    claimed, unclaimed = _log_weights(parameters, observations)
    no_answer = np.log1p(-parameters.true_values[SINGLE]) * np.ones(slots)
    false_value = np.zeros(len(slot))
    if label is not None:
        is_found = (sums(label == 1, slot, slots) > 0) & ~observations.is_list
        claimed = claimed + _IMPOSSIBLE * (label == 0)
        false_value = false_value + _IMPOSSIBLE * (label == 1)
        unclaimed = unclaimed + _IMPOSSIBLE * is_found[:, None]
        no_answer = no_answer + _IMPOSSIBLE * is_found

    none = np.logaddexp(_log_sum_rows(unclaimed), no_answer)
    single_total = np.logaddexp(_log_sum_segments(claimed, slot, slots), none)
    value_total = np.logaddexp(claimed, false_value) if in_list.any() else claimed
    total = np.where(in_list, value_total, single_total[slot])
    return Posterior(
        log_probability=claimed - total,
        log_none=np.where(in_list, false_value, none[slot]) - total,
        unclaimed=np.exp(unclaimed - np.where(observations.is_list, 0, single_total)[:, None]),
    )


def knowing_odds(parameters: Parameters, observations: Observations) -> np.ndarray:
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


def _guess_chance(parameters: Parameters, observations: Observations) -> np.ndarray:
    """[cells]: `v g`, the chance that a source which knows nothing gives one particular value of the cell."""
    source, label_set, column = observations.cells
    kind = (label_set == observations.panel.classes.list_set).astype(int)
    share = _share_of_column(parameters, observations, kind, column)
    value_chance = observations.panel.classes.guess[label_set, column] * share
    return parameters.guess_rate[source, kind] * value_chance


def _share_of_column(
    parameters: Parameters, observations: Observations, kind: np.ndarray, column: np.ndarray
) -> np.ndarray:
    """A class is all of its column, and any other value only a part of the last."""
    is_class = column < observations.panel.classes.other
    return np.where(is_class, 1, parameters.coincidence[kind])


def _log_weights(parameters: Parameters, observations: Observations) -> tuple[np.ndarray, np.ndarray]:
    """The log of prior times likelihood ratio, for the [candidates] and for the unclaimed [slots, columns]."""
    table, panel = observations.table, observations.panel
    knowledge = parameters.knowledge
    replied = observations.over_replying(np.log1p(-knowledge)) * panel.counts_silence
    absent = observations.over_absent(observations.absent_weight * np.log1p(-panel.attention * knowledge))
    expected = np.log(parameters.true_values)[observations.is_list.astype(int)]
    possible = panel.classes.guess > 0
    log_frequency = np.log(np.where(possible, parameters.class_frequency, 1))[observations.label_set]
    bias = observations.confused @ parameters.bias
    by_column = (expected + replied + absent)[:, None] + log_frequency + bias

    share = _share_of_column(parameters, observations, observations.in_list.astype(int), observations.column)
    support = observations.support @ np.log1p(knowing_odds(parameters, observations))
    claimed = by_column[table.slot, observations.column] + np.log(share) + support
    return claimed, by_column + _IMPOSSIBLE * ~observations.is_unclaimed


def _log_sum_rows(values: np.ndarray) -> np.ndarray:
    top = values.max(axis=1)
    return top + np.log(np.exp(values - top[:, None]).sum(axis=1))


def _log_sum_segments(values: np.ndarray, segment: np.ndarray, count: int) -> np.ndarray:
    top = maxima(values, segment, count)
    return top + np.log(sums(np.exp(values - top[segment]), segment, count))
