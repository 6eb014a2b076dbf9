"""Turn labels and corrections into the examples that the scoring model is trained on.

Corrections are no random sample: a person often picks a slot for being wrong. Trained on them alone, a model would
learn that it is always wrong. So the other slots are examples too, labelled with what the model believes of them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sfvjax._util.segments import maxima, starts, sums, winners
from sfvjax.data.layout import SLOT
from sfvjax.data.table import ClaimTable
from sfvjax.evidence.assessment import Assessment
from sfvjax.evidence.protocol import LabelledClaims
from sfvjax.evidence.scoring import Scoring, unclaimed_values
from sfvjax.evidence.trust import citation_trust, rightly_cited
from sfvjax.factors import Factor, Options
from sfvjax.factors.parameters import score
from sfvjax.factors.training import Examples, train

_MOST_PAIRS = 500_000  # Of a claim and a value of its closed set. Beyond so many, a sample of the labels is used.
_BELIEVED_CLAIMS = 10_000  # A sample of this size stands for the slots that have no label.


def training_sample(labelled: LabelledClaims) -> LabelledClaims:
    """The labelled slots, or a sample of them that bounds the time and the memory of training."""
    values = max((len(own.values) for own in labelled.closed_sets.values()), default=1)
    return labelled.restrict(labelled.table.in_sample(_MOST_PAIRS // values))


@dataclass(frozen=True, eq=False)
class Trainer:
    """Trains a scoring model. `shrinkage` and `through_projection` are as in `Pooled`.

    Attributes:
        held_out: What the likelihood makes of the labelled claims, as if it had not seen their own labels.
        assess: What it makes of any others, given the claims' weights.
    """

    factors: Sequence[Factor]
    labelled: LabelledClaims
    held_out: Assessment
    assess: Callable[[ClaimTable, np.ndarray], Assessment]
    shrinkage: float
    through_projection: bool

    def __call__(self, start: Scoring) -> tuple[Scoring, bool]:
        """The trained model, with its priors around the parameters of `start`; and whether training converged."""
        scoring, labelled = self._prepared(start), self.labelled
        examples = self._examples(scoring)
        if labelled.is_sampled.all():
            return self._trained(scoring, [examples])

        questions = examples.options.questions
        is_sampled = labelled.is_sampled[questions.first][questions.of_option]
        uncorrected = scoring
        if is_sampled.any():
            uncorrected, _ = self._trained(scoring, [replace(examples, weight=examples.weight * is_sampled)])
        probability, _ = score(self.factors, uncorrected.parameters, examples.options)
        is_answer = _is_likeliest(probability, examples.options) * ~is_sampled
        surprises = is_answer @ (probability - examples.label)
        return self._trained(scoring, [examples, *self._believed(uncorrected, surprises)])

    def _trained(self, start: Scoring, examples: Sequence[Examples]) -> tuple[Scoring, bool]:
        parameters, converged = train(self.factors, start.parameters, examples, self.labelled.loss, self.shrinkage)
        return replace(start, parameters=parameters), converged

    def _prepared(self, start: Scoring) -> Scoring:
        """With what the labels settle before training: the closed sets, and whose citations are right."""
        labelled, earlier = self.labelled, start.closed_sets
        found = labelled.closed_sets
        found = {name: earlier[name].followed_by(own) if name in earlier else own for name, own in found.items()}
        is_right = rightly_cited(labelled.table, labelled.gold)
        citations = {} if is_right is None else citation_trust(labelled.table, labelled.label, is_right)
        return replace(
            start, closed_sets=dict(sorted((earlier | found).items())), citations=start.citations | citations
        )

    def _examples(self, scoring: Scoring) -> Examples:
        """Where the gold judges provenance, a true value counts only if its most trusted row cites it rightly."""
        labelled, options = self.labelled, scoring.options(self.held_out)
        table, questions, label = options.table, options.questions, labelled.label
        if (is_right := rightly_cited(table, labelled.gold)) is not None:
            label = label * is_right[winners(table.row_candidate, options.trust)]
        label = np.append(label, np.zeros(len(options) - len(label)))
        unclaimed = unclaimed_values(questions).with_row_index(offset=questions.nones.stop)
        truths = scoring.classes.respelt(labelled.gold, table).rows
        label[unclaimed.join(truths, on=[*SLOT, "value"], how="semi")["index"]] = 1
        label[questions.nones] = sums(label, questions.of_option) == 0
        bound = labelled.bound if self.through_projection else np.full(len(table.slots), np.inf)
        return Examples(options, label, _is_value(options), self.held_out.scores.term_weight, bound)

    def _believed(self, scoring: Scoring, surprises: float) -> list[Examples]:
        """The slots that have no label, with the model's own probabilities as their labels.

        `surprises` is how many more of the corrected answers were wrong than the model expected. A person who has
        sought out so many errors has left that many fewer here.
        """
        context = self.labelled.context
        is_open = np.isnan(context.labels(self.labelled.gold))[starts(context.slot)]
        if not is_open.any():
            return []
        table = context.restrict(is_open)
        table = table.restrict(table.in_sample(_BELIEVED_CLAIMS))
        assessment, weight = self.assess(table, np.ones(len(table.source))), is_open.sum() / len(table.slots)
        options = scoring.options(assessment)
        probability, _ = score(self.factors, scoring.parameters, options)
        is_answer = _is_likeliest(probability, options)
        expected_errors = weight * is_answer @ (1 - probability)
        found_share = np.clip(surprises / max(expected_errors, np.finfo(float).tiny), 0, 1)
        label = (1 - found_share) * probability + found_share * is_answer
        unbounded = np.full(len(table.slots), np.inf)
        return [Examples(options, label, weight * _is_value(options), assessment.scores.term_weight, unbounded)]


def _is_value(options: Options) -> np.ndarray:
    """float[options]: 0 for "none of them", and otherwise 1."""
    is_value = np.ones(len(options))
    is_value[options.questions.nones] = 0
    return is_value


def _is_likeliest(probability: np.ndarray, options: Options) -> np.ndarray:
    """float[options]: 1 for the likeliest of each question. Those that tie share it."""
    question = options.questions.of_option
    is_top = np.isclose(probability, maxima(probability, question)[question])
    return is_top / sums(is_top, question)[question]
