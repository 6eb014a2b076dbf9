"""The second step of pooled evidence: the scoring model, applied to what a likelihood makes of the claims."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from sfvjax._util.columns import frame_of, take
from sfvjax.data.closed_sets import ClosedSet, ClosedSets
from sfvjax.evidence.assessment import Assessment
from sfvjax.evidence.order import distances, has_ranks
from sfvjax.evidence.protocol import CandidateScores
from sfvjax.evidence.stored import check_array
from sfvjax.factors import Factor, Options
from sfvjax.factors.options import Questions
from sfvjax.factors.parameters import Parameters, score


@dataclass(frozen=True)
class Scoring:
    """All that the scoring model knows. Without labels it has only the centres of the priors.

    Attributes:
        parameters: The factors'.
        closed_sets: By slot type. All their values are options.
        citations: By source, what its rows gain in trust for citing rightly.
    """

    parameters: Parameters
    closed_sets: dict[str, ClosedSet]
    citations: dict[str, float]

    def __post_init__(self) -> None:
        check_array("citations", list(self.citations.values()), (len(self.citations),))

    @cached_property
    def classes(self) -> ClosedSets:
        return ClosedSets(self.closed_sets)

    def options(self, assessment: Assessment, with_ranks: bool = True) -> Options:
        scores, questions, table = assessment.scores, assessment.questions, assessment.scores.table
        questions = replace(questions, closed_sets=self.classes) if self.closed_sets else questions
        question, candidates = questions.of_option, len(table.slot)
        posterior = {name: column[question] for name, column in assessment.of_questions.items()}
        posterior["part"] = 1 / np.bincount(question[candidates:])[question]
        for name, column in {**assessment.of_candidates, "part": 1}.items():
            posterior[name][:candidates] = column
        if with_ranks and has_ranks(table):
            distance = np.append(distances(table, scores.contribution), np.full(len(question) - candidates, np.nan))
            posterior |= {"is_ranked": ~np.isnan(distance), "distance": np.nan_to_num(distance)}

        trust = scores.trust
        if self.citations:
            gain = np.array([self.citations.get(source, 0) for source in table.sources])
            trust = trust + gain[table.source[table.claim]]
        return Options(questions, posterior, scores.vote, scores.rank, scores.reply_weight, trust)

    def __call__(self, factors: Sequence[Factor], assessment: Assessment, with_ranks: bool = True) -> CandidateScores:
        scores, options = assessment.scores, self.options(assessment, with_ranks)
        probability, by_claim = score(factors, self.parameters, options)
        if assessment.shortfall is not None:
            probability = assessment.shortfall.mixed_into(probability, options.questions)
        nones, unclaimed = options.questions.nones, None
        if self.closed_sets:
            unclaimed = unclaimed_values(options.questions).with_columns(target=probability[nones.stop :])
        return replace(
            scores,
            probability=probability[: nones.start],
            contribution=scores.contribution + by_claim,
            trust=options.trust,
            unclaimed=unclaimed,
            is_ordered=with_ranks,
        )


def unclaimed_values(questions: Questions) -> pl.DataFrame:
    """`entity`, `slot` and `value` of the options that no source gave."""
    slots, (slot, own_class) = questions.table.slots, questions.unclaimed
    value = take(questions.closed_sets.value, own_class)
    return frame_of(entity=take(slots["entity"], slot), slot=take(slots["slot"], slot), value=value)
