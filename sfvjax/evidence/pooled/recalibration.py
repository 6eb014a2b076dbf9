"""From the model's posterior to probabilities that hold on real data.

The posterior takes the errors of unrelated sources to be independent, and is far too sure. Errors that all sources
share leave no trace in their agreement, so their size must come from elsewhere: from other data sets, or from labels.

A *question* is a single-valued slot or one value of a list. Its options are its candidates and "none of them".
In the vote each source counts by its knowledge, so that a mere guesser has almost no say. The lead is 0 except in
records.

    surprise = saturation * log(1 - log posterior / saturation)
    p = softmax over the options of (vote * share of the vote + lead - sharpness * surprise)
    p = (1 - stated) * p + stated * share of the vote
    p = (1 - hard) * p + hard * class frequency
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sfvjax._util.segments import maxima, starts, sums
from sfvjax.evidence.pooled.density import SINGLE, Parameters, Posterior
from sfvjax.evidence.pooled.observations import Observations
from sfvjax.evidence.pooled.traits import Traits
from sfvjax.solver.arrays import Array, namespace, segment_max, segment_sum

# The mean of stated probabilities is weighted by their consensus to this power, so only near-unanimity brings it in.
_CONSENSUS_POWER = 4
_LEAST_PADDED = 2048
_USUAL_SHARED_ERRORS = 0.1  # About that of real sources. Classes do not show their own, so they are taken to have this.


class Candidates(NamedTuple):
    """What is known of each candidate. `question` is ascending, and `frequency` is 0 for a value that is no class."""

    question: Array
    log_probability: Array
    vote_share: Array
    frequency: Array
    lead: Array


class Questions(NamedTuple):
    """What is known of each question. `Recalibration` says how each is used."""

    log_none: Array
    none_share: Array
    none_lead: Array
    density: Array
    log_options: Array
    shared_errors: Array
    majority: Array
    consensus: Array


class Ballot(NamedTuple):
    """All that recalibration reads, as a pytree."""

    candidates: Candidates
    questions: Questions


def recalibrate(coefficients: Mapping[str, Array], ballot: Ballot) -> Array:
    """float[candidates]. `coefficients` has the fields of `Recalibration`, and may hold JAX arrays."""
    candidates, questions = ballot
    xp, question, count = namespace(candidates.vote_share), candidates.question, len(questions.log_none)

    def sigmoid(log_odds: Array) -> Array:
        return (1 + xp.tanh(log_odds / 2)) / 2

    sharpness = sigmoid(
        coefficients["sharpness"]
        + coefficients["sharpness_by_density"] * questions.density
        + coefficients["sharpness_by_options"] * questions.log_options
    )
    saturation = xp.exp(coefficients["saturation"])

    def score_of(log_probability: Array, sharpness: Array, vote_share: Array) -> Array:
        surprise = saturation * xp.log1p(-log_probability / saturation)
        return coefficients["vote"] * vote_share - sharpness * surprise

    score = score_of(candidates.log_probability, sharpness[question], candidates.vote_share) + candidates.lead
    none_score = score_of(questions.log_none, sharpness, questions.none_share) + questions.none_lead
    top = xp.maximum(segment_max(score, question, count), none_score)
    weight = xp.exp(score - top[question])
    probability = weight / (segment_sum(weight, question, count) + xp.exp(none_score - top))[question]

    stated = (sigmoid(coefficients["stated"]) * questions.consensus**_CONSENSUS_POWER)[question]
    probability = (1 - stated) * probability + stated * candidates.vote_share

    hard = sigmoid(
        coefficients["hard"]
        + coefficients["hard_by_density"] * questions.density
        + coefficients["hard_by_shared_errors"] * questions.shared_errors
        + coefficients["hard_by_majority"] * questions.majority
    )[question]
    return (1 - hard) * probability + hard * candidates.frequency


def padded(ballot: Ballot) -> tuple[Ballot, np.ndarray]:
    """The ballot at one of a few sizes, which share their compiled code; and float[candidates], 1 for the real ones.

    The further candidates belong to a further question.
    """
    real = len(ballot.candidates.question)
    size = max(_LEAST_PADDED, 2 ** real.bit_length())
    candidates, questions = ([np.pad(array, (0, size - len(array))) for array in part] for part in ballot)
    ballot = Ballot(Candidates(*candidates), Questions(*questions))
    ballot.candidates.question[real:] = size - 1
    return ballot, (np.arange(size) < real).astype(float)


def ballot_of(seen: Observations, parameters: Parameters, truth: Posterior, traits: Traits) -> Ballot:
    """`traits` are those of the table that the model was fitted on."""
    table, classes = seen.table, seen.panel.classes
    is_first = seen.in_list.copy()
    is_first[starts(table.slot)] = True
    question, slot = np.cumsum(is_first) - 1, table.slot[is_first]
    frequency = (parameters.class_frequency * classes.exists)[seen.label_set[table.slot], seen.column]
    vote_share = seen.weighted_vote_share(parameters.knowledge)
    lead, none_lead = _leads(seen, parameters, vote_share)
    return Ballot(
        Candidates(question, truth.log_probability, vote_share, frequency, lead),
        Questions(
            log_none=truth.log_none[is_first],
            none_share=(1 - sums(vote_share, question)).clip(0),
            none_lead=none_lead[slot],
            density=np.full(len(slot), traits.density),
            log_options=np.log(np.bincount(question) + 1),
            shared_errors=_openness(seen)[slot] * np.log(traits.shared_errors / _USUAL_SHARED_ERRORS),
            majority=maxima(vote_share, question),
            consensus=traits.consensus * seen.panel.confidences.is_rated(table)[slot],
        ),
    )


def _leads(seen: Observations, parameters: Parameters, vote_share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`RecordEffects.lead` in the single-valued slots of records, as far as their vote is split. Elsewhere 0."""
    table, records = seen.table, seen.panel.records
    if records is None:
        return np.zeros(len(table.slot)), np.zeros(len(table.slots))
    is_filled, guess_rate = parameters.true_values[SINGLE], parameters.guess_rate[:, SINGLE]
    accuracy = is_filled * parameters.knowledge + (1 - is_filled) * (1 - guess_rate)
    skill = (accuracy / accuracy.max())[seen.known][table.source]
    lead, none_lead = records.lead(table, skill, seen.source_weight, seen.amount)
    majority = np.maximum(maxima(vote_share, table.slot), 1 - sums(vote_share, table.slot))
    dissent = (1 - majority) * ~seen.is_list
    return lead * dissent[table.slot], none_lead * dissent


def _openness(seen: Observations) -> np.ndarray:
    """float[slots], from 0 to 1: how far the pool's shared errors apply to the slot.

    Only sources that must reply are pushed into errors, and only open answers show how often those coincide.
    """
    classes, each = seen.panel.classes, np.ones(len(seen.panel.family))
    attending = seen.over_attending(each)
    reply_rate = seen.over_replying(each) / (attending + (attending == 0))
    open_share = classes.guess[seen.label_set, classes.other]
    return open_share * reply_rate * ~seen.is_list
