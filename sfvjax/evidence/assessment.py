"""What a likelihood hands to the scoring model: its posterior, and what hints at how far to believe that."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sfvjax._util.segments import maxima, sums
from sfvjax.data.closed_sets import NO_CLOSED_SETS
from sfvjax.evidence.em import coincidence_of_errors
from sfvjax.evidence.likelihood import SINGLE, Parameters, Posterior, claim_log_odds
from sfvjax.evidence.lone import Shortfall
from sfvjax.evidence.observations import Observations
from sfvjax.evidence.priors import Priors
from sfvjax.evidence.protocol import CandidateScores
from sfvjax.evidence.stored import check_array
from sfvjax.factors.options import Questions

# The mean of stated probabilities is weighted by their consensus to this power, so only near-unanimity brings it in.
_CONSENSUS_POWER = 4
_USUAL_SHARED_ERRORS = 0.1  # About that of real sources. Classes do not show their own, so they are taken to have this.
_OF_OPTIONS = ("log_posterior", "vote_share", "frequency", "lead")
_OF_QUESTIONS = ("density", "log_options", "shared_errors", "majority", "consensus")


@dataclass(frozen=True, eq=False)
class Assessment:
    """A likelihood's view of a table. The columns are those that `Recalibration` reads.

    Attributes:
        scores: With the posterior as their probability.
        of_candidates: float[candidates].
        of_questions: float[questions]. Under the names in `of_candidates` they describe "none of them".
        shortfall: For the slots that have fewer replies than usual, if there are any.
    """

    scores: CandidateScores
    questions: Questions
    of_candidates: Mapping[str, np.ndarray]
    of_questions: Mapping[str, np.ndarray]
    shortfall: Shortfall | None = None

    @classmethod
    def of_separate_values(cls, scores: CandidateScores) -> "Assessment":
        """From probabilities of candidates that are each true or false by themselves, and nothing more."""
        questions = Questions(scores.table, np.ones(len(scores.probability), bool), NO_CLOSED_SETS)
        true, false = (np.log(own.clip(np.finfo(float).tiny)) for own in (scores.probability, 1 - scores.probability))
        of_candidates = dict.fromkeys(_OF_OPTIONS, np.zeros(len(true))) | {"log_posterior": true}
        of_questions = dict.fromkeys(_OF_OPTIONS + _OF_QUESTIONS, np.zeros(len(true))) | {"log_posterior": false}
        return cls(scores, questions, of_candidates, of_questions)


@dataclass(frozen=True)
class Traits:
    """Three traits of a whole pool of sources that hint at how many errors they share.

    Attributes:
        density: The share of all pairs of a source and a slot that have a reply.
        consensus: Of the uncertainty in the mean stated probability, the share that each source states itself, to a
            power. It is 1 if all state the same probabilities, and then ten of them know no more than one. It is 0 for
            votes.
        shared_errors: The log of how much more often than usual two wrong answers to one open, single-valued slot are
            the same. Where the likelihood has estimated that already, this is 0, so that it does not count twice.
    """

    density: float
    consensus: float
    shared_errors: float

    @classmethod
    def measure(cls, observations: Observations, belief: np.ndarray, priors: Priors) -> "Traits":
        """`belief` is float[candidates], the posterior."""
        table = observations.table
        density = len(table.reply_slot) / (len(np.unique(table.reply_source)) * len(table.slots))
        shared_errors = np.log(coincidence_of_errors(observations, belief, priors) / _USUAL_SHARED_ERRORS)
        is_in_likelihood = observations.panel.abstentions is not None
        consensus = _consensus(observations) ** _CONSENSUS_POWER
        return cls(density, consensus, 0.0 if is_in_likelihood else float(shared_errors))

    def __post_init__(self) -> None:
        check_array("density", self.density, (), least=0, most=1)
        check_array("consensus", self.consensus, (), least=0, most=1)
        check_array("shared_errors", self.shared_errors, ())


def assess(
    observations: Observations, parameters: Parameters, truth: Posterior, traits: Traits, trust: np.ndarray
) -> Assessment:
    """`traits` are those of the table that the model was fitted on, and `trust` is float[rows]."""
    table, classes = observations.table, observations.panel.classes
    questions = Questions(table, observations.in_list, NO_CLOSED_SETS)
    question, slot = questions.of_candidate, questions.slot
    frequency = (parameters.class_frequency * classes.exists)[observations.label_set[table.slot], observations.column]
    vote_share = observations.weighted_vote_share(parameters.knowledge)
    lead, none_lead = _leads(observations, parameters, vote_share)
    scores = CandidateScores(
        table=table,
        source_index=observations.source_index,
        probability=np.exp(truth.log_probability),
        contribution=observations.count * claim_log_odds(parameters, observations)[observations.cell],
        claim_weight=observations.claim_weight,
        vote=observations.vote,
        rank=observations.rank,
        reply_weight=observations.reply_weight,
        trust=trust,
        base_rate=np.where(frequency > 0, frequency, np.nan) if classes.types else None,
    )
    return Assessment(
        scores,
        questions,
        of_candidates={
            "log_posterior": truth.log_probability,
            "vote_share": vote_share,
            "frequency": frequency,
            "lead": lead,
        },
        of_questions={
            "log_posterior": truth.log_none[questions.first],
            "vote_share": (1 - sums(vote_share, question)).clip(0),
            "frequency": 1 - sums(frequency, question),
            "lead": none_lead[slot],
            "density": np.full(len(slot), traits.density),
            "log_options": np.log(np.bincount(question) + 1),
            "shared_errors": traits.shared_errors * _openness(observations)[slot],
            "majority": maxima(vote_share, question),
            "consensus": traits.consensus * observations.panel.confidences.is_rated(table)[slot],
        },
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
