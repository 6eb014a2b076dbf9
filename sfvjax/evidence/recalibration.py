"""From the model's posterior to probabilities that hold on real data.

The posterior takes the errors of unrelated sources to be independent, and is far too sure. Errors that all sources
share leave no trace in their agreement, so their size must come from elsewhere: from other data sets, or from labels.

A *question* is a single-valued slot or one value of a list. Its options are its candidates and "none of them".
In the vote each source counts by its knowledge, so that a mere guesser has almost no say. The lead is 0 unless the
sources report abstentions.

    surprise = saturation * log(1 - log posterior / saturation)
    p = softmax over the options of (vote * share of the vote + lead - sharpness * surprise)
    p = (1 - stated) * p + stated * share of the vote
    p = (1 - hard) * p + hard * class frequency
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sfvjax._util.segments import maxima, starts, sums
from sfvjax.evidence.density import SINGLE, Parameters, Posterior
from sfvjax.evidence.em import coincidence_of_errors
from sfvjax.evidence.observations import Observations
from sfvjax.evidence.priors import Priors
from sfvjax.evidence.stored import check_array
from sfvjax.solver.arrays import Array, namespace, segment_max, segment_sum

# The mean of stated probabilities is weighted by their consensus to this power, so only near-unanimity brings it in.
_CONSENSUS_POWER = 4
_USUAL_SHARED_ERRORS = 0.1  # About that of real sources. Classes do not show their own, so they are taken to have this.


@dataclass(frozen=True)
class Traits:
    """Three traits of a whole pool of sources that hint at how many errors they share. Each lies between 0 and 1.

    Attributes:
        density: The share of all pairs of a source and a slot that have a reply.
        consensus: Of the uncertainty in the mean stated probability, the share that each source states itself. It is 1
            if all state the same probabilities, and then ten of them know no more than one. It is 0 for votes.
        shared_errors: The chance that two wrong answers to one open, single-valued slot are the same. Where the
            likelihood has estimated that already, this has its usual value, so that it does not count twice.
    """

    density: float
    consensus: float
    shared_errors: float

    @classmethod
    def measure(cls, observations: Observations, belief: np.ndarray, priors: Priors) -> "Traits":
        """`belief` is float[candidates], the posterior."""
        table = observations.table
        density = len(table.reply_slot) / (len(np.unique(table.reply_source)) * len(table.slots))
        shared_errors = coincidence_of_errors(observations, belief, priors)
        is_in_likelihood = observations.panel.abstentions is not None
        return cls(density, _consensus(observations), _USUAL_SHARED_ERRORS if is_in_likelihood else shared_errors)

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_array(name, value, (), least=0, most=1)
        check_array("shared_errors", self.shared_errors, (), least=np.finfo(float).tiny)  # Its logarithm is taken.


class CandidateFeatures(NamedTuple):
    """What is known of each candidate. `question` is ascending, and `frequency` is 0 for a value that is no class."""

    question: Array
    log_probability: Array
    vote_share: Array
    frequency: Array
    lead: Array


class QuestionFeatures(NamedTuple):
    """What is known of each question. `Recalibration` says how each is used."""

    log_none: Array
    none_share: Array
    none_lead: Array
    density: Array
    log_options: Array
    shared_errors: Array
    majority: Array
    consensus: Array


class CalibrationFeatures(NamedTuple):
    """All that recalibration reads, as a pytree."""

    candidates: CandidateFeatures
    questions: QuestionFeatures


def recalibrate(coefficients: Mapping[str, Array], features: CalibrationFeatures) -> Array:
    """float[candidates]. `coefficients` has the fields of `Recalibration`, and may hold JAX arrays."""
    candidates, questions = features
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


def calibration_features(
    observations: Observations, parameters: Parameters, truth: Posterior, traits: Traits
) -> CalibrationFeatures:
    """`traits` are those of the table that the model was fitted on."""
    table, classes = observations.table, observations.panel.classes
    is_first = observations.in_list.copy()
    is_first[starts(table.slot)] = True
    question, slot = np.cumsum(is_first) - 1, table.slot[is_first]
    frequency = (parameters.class_frequency * classes.exists)[observations.label_set[table.slot], observations.column]
    vote_share = observations.weighted_vote_share(parameters.knowledge)
    lead, none_lead = _leads(observations, parameters, vote_share)
    return CalibrationFeatures(
        CandidateFeatures(question, truth.log_probability, vote_share, frequency, lead),
        QuestionFeatures(
            log_none=truth.log_none[is_first],
            none_share=(1 - sums(vote_share, question)).clip(0),
            none_lead=none_lead[slot],
            density=np.full(len(slot), traits.density),
            log_options=np.log(np.bincount(question) + 1),
            shared_errors=_openness(observations)[slot] * np.log(traits.shared_errors / _USUAL_SHARED_ERRORS),
            majority=maxima(vote_share, question),
            consensus=traits.consensus * observations.panel.confidences.is_rated(table)[slot],
        ),
    )


def _leads(observations: Observations, parameters: Parameters, vote_share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`AbstentionEffects.lead` in single-valued slots, as far as their vote is split. Without abstentions, 0."""
    table, abstentions = observations.table, observations.panel.abstentions
    if abstentions is None:
        return np.zeros(len(table.slot)), np.zeros(len(table.slots))
    has_answer, guess_rate = parameters.true_values[SINGLE], parameters.guess_rate[:, SINGLE]
    accuracy = has_answer * parameters.knowledge + (1 - has_answer) * (1 - guess_rate)
    skill = (accuracy / accuracy.max())[observations.source_index][table.source]
    lead, none_lead = abstentions.lead(table, skill, observations.source_weight, observations.amount)
    majority = np.maximum(maxima(vote_share, table.slot), 1 - sums(vote_share, table.slot))
    dissent = (1 - majority) * ~observations.is_list
    return lead * dissent[table.slot], none_lead * dissent


def _openness(observations: Observations) -> np.ndarray:
    """float[slots], from 0 to 1: how far the pool's shared errors apply to the slot.

    Only sources that must reply are pushed into errors, and only open answers show how often those coincide.
    """
    classes, each = observations.panel.classes, np.ones(len(observations.panel.family))
    attending = observations.over_attending(each)
    reply_rate = observations.over_replying(each) / (attending + (attending == 0))
    open_share = classes.guess[observations.label_set, classes.other]
    return open_share * reply_rate * ~observations.is_list


def _consensus(observations: Observations) -> float:
    table = observations.table
    is_rated = observations.panel.confidences.is_rated(table)
    own = (observations.vote * (1 - observations.amount)) @ is_rated[table.claim_slot]
    pooled = (observations.votes * (1 - observations.vote_share)) @ is_rated[table.slot]
    return float(np.clip(own / pooled, 0, 1)) if pooled > 0 else 0.0
