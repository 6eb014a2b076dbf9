"""What an evidence model is given, and the terms that it hands to the solver.

There are two ways to make them. `ByClaim` makes a term of each claim, and `CandidateScores` one of each candidate.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np
import polars as pl

from sfvjax._util.columns import take
from sfvjax._util.segments import joined, starts, sums
from sfvjax.data.claims import Gold
from sfvjax.data.closed_sets import ClosedSet
from sfvjax.data.table import ClaimTable, Nesting
from sfvjax.losses import Loss

FULL_RECALL = 0.5  # A source with this recall finds a value as often as not, so its silence is a whole vote.
_MOST_LOG_ODDS = 30  # Keeps their exponentials far from overflow.
_JOINED = ("target", "weight", "contribution", "trust", "base_rate")  # Of `Terms`: the parts' arrays go end to end.


@dataclass(frozen=True, eq=False)
class WeightedClaims:
    """What an evidence model is applied to.

    Attributes:
        table: The claims.
        weight: float[claims], from the method's source weights.
        nesting: The values of single-valued slots that lie within each other. It is empty without a hierarchy.
    """

    table: ClaimTable
    weight: np.ndarray
    nesting: Nesting


@dataclass(frozen=True, eq=False)
class LabelledClaims:
    """What supervised evidence is trained on: the slots that have labels.

    Attributes:
        table: Their claims.
        weight: float[claims], from the method's source weights.
        label: float[candidates], 1 for a true one and 0 for a false one.
        bound: float[slots], the constraints' bound on each slot's sum where no values nest, or `inf`.
        gold: The true values that the labels come from, with their provenance if that was judged.
        loss: The method's loss.
        context: The labelled slots among the others of their table, or among a sample of those.
        is_correction: bool[candidates], or one for all. A person picked those slots, often for being wrong, so they
            show which sources are right, but not how far a probability is to be believed.
        closed_sets: The slot types whose claims and labels are all among a few values, with those.
    """

    table: ClaimTable
    weight: np.ndarray
    label: np.ndarray
    bound: np.ndarray
    gold: Gold
    loss: Loss
    context: ClaimTable
    is_correction: np.ndarray | bool = False
    closed_sets: Mapping[str, ClosedSet] = field(default_factory=dict)

    @property
    def is_sampled(self) -> np.ndarray:
        """bool[candidates]: those that are no corrections."""
        return ~np.broadcast_to(self.is_correction, self.label.shape)

    def restrict(self, slots: np.ndarray) -> "LabelledClaims":
        """The slots in a boolean mask."""
        table = self.table
        return replace(
            self,
            table=table.restrict(slots),
            weight=self.weight[slots[table.claim_slot]],
            label=self.label[slots[table.slot]],
            bound=self.bound[slots],
            is_correction=~self.is_sampled[slots[table.slot]],
        )


@dataclass(frozen=True, eq=False)
class Terms:
    """The terms of the objective, `sum of weight * loss(x[candidate], target)`, and what explains them.

    Attributes:
        target: float[terms], from 0 to 1.
        weight: float[terms], not negative.
        candidate: int[terms]. A candidate with no term gets the probability 0.
        contribution: float[claims], how much each claim counted, as explanations show it. Default: its weight.
        trust: float[rows]. A value takes its provenance from its most trusted row. Default: weight times confidence.
        sources: Further columns for `Result.sources`, with a row for each of the table's sources.
        base_rate: float[candidates], how common the value is as its slot type's truth, or NaN. Explanations show it.
        unclaimed: `entity`, `slot`, `value` and `target` of values that no source gave, in the order of their slots.
            Each becomes a candidate, whose term has the weight 1, unless the constraints nest values.
        is_ordered: Whether the targets allow for the ranks of ordinal values already.
    """

    target: np.ndarray
    weight: np.ndarray
    candidate: np.ndarray
    contribution: np.ndarray | None = None
    trust: np.ndarray | None = None
    sources: pl.DataFrame | None = None
    base_rate: np.ndarray | None = None
    unclaimed: pl.DataFrame | None = None
    is_ordered: bool = False


class EvidenceModel(Protocol):
    """A function from claims to terms, with nothing left to fit. It has no `fit` method.

    What it makes of an entity must depend only on that entity's claims, so that it gets the same answer alone, in a
    batch and on a cluster.

    Attributes:
        sources: Optional: the names of the sources in the training data. A run with another source says so in a note.
        closed_sets: Optional: those of `LabelledClaims` that its `unclaimed` values come from, to match them with gold.
    """

    def __call__(self, claims: WeightedClaims, /) -> Terms: ...


@runtime_checkable
class Evidence(Protocol):
    """Evidence that first estimates something about the sources, without labels."""

    def fit(self, table: ClaimTable, /) -> EvidenceModel:
        """Fit on all the claims or, beyond about a million, on a sample of the entities."""


@runtime_checkable
class RefittableEvidence(EvidenceModel, Protocol):
    """An evidence model that a later fit can start from."""

    def as_prior(self) -> Evidence:
        """Evidence whose fit adds new claims, and any labels, to what this model knows."""


@runtime_checkable
class SupervisedEvidence(Evidence, Protocol):
    """Evidence that goes on to learn from training labels, if there are any."""

    @property
    def needs_labels(self) -> bool:
        """Whether a run without labels is an error."""

    def train(self, model: EvidenceModel, labelled: LabelledClaims, /) -> EvidenceModel:
        """Improve the model that `fit` returned."""


@dataclass(frozen=True)
class ByClaim:
    """Each claim is a term of its own, so without constraints a candidate gets its claims' weighted mean confidence.

    An abstention weighs the odds of its `recall`, up to 1, so the silence of a source that finds little says little.

    >>> import polars as pl, sfvjax
    >>> claims = pl.DataFrame({"source": ["a", "b"], "entity": "Ada", "value": "London", "confidence": [0.5, 1.0]})
    >>> sfvjax.aggregate(claims, evidence=ByClaim()).values["probability"].to_list()
    [0.75]
    """

    def __call__(self, claims: WeightedClaims) -> Terms:
        weight = claims.weight * share_of_a_vote(claims.table)
        return Terms(claims.table.confidence, weight, claims.table.candidate, contribution=weight)


@dataclass(frozen=True, eq=False)
class CandidateScores:
    """A probability for each of a table's candidates, and what explains it.

    Attributes:
        source_index: int[sources], each one's index among the model's sources, or -1 for a new one.
        probability: float[candidates].
        contribution: float[claims], what each adds to its candidate's log-odds.
        claim_weight: float[claims], its source's weight times its effective weight in its family.
        vote: float[claims], how much of an independent answer each is.
        rank: float[claims], of its confidence among its source's, from -1 to 1.
        reply_weight: float[replies], how much of an independent source each comes from.
        trust: float[rows], as in `Terms`.
        base_rate, unclaimed, is_ordered: As in `Terms`.
    """

    table: ClaimTable
    source_index: np.ndarray
    probability: np.ndarray
    contribution: np.ndarray
    claim_weight: np.ndarray
    vote: np.ndarray
    rank: np.ndarray
    reply_weight: np.ndarray
    trust: np.ndarray
    base_rate: np.ndarray | None = None
    unclaimed: pl.DataFrame | None = None
    is_ordered: bool = False

    @property
    def term_weight(self) -> np.ndarray:
        """float[candidates]. The constraints move a candidate less, the more independent sources claim it."""
        return 1 + sums(self.claim_weight, self.table.candidate)

    def terms(self, nesting: Nesting, by_source: pl.DataFrame) -> Terms:
        """One term for each candidate. `by_source` is from `source_frame`."""
        return Terms(
            target=self._nested(nesting),
            weight=self.term_weight,
            candidate=np.arange(len(self.probability)),
            contribution=self.contribution,
            trust=self.trust,
            sources=take(by_source, self.source_index % len(by_source)),
            base_rate=self.base_rate,
            unclaimed=self.unclaimed,
            is_ordered=self.is_ordered,
        )

    def _nested(self, nesting: Nesting) -> np.ndarray:
        """float[candidates], the probabilities under a hierarchy.

        A value's probability also counts for those that it lies within. Theirs is then shared out among their
        children, by the claims for each child and for all that lies within it.
        """
        if not len(nesting.child):
            return self.probability
        child, first = np.unique(nesting.child, return_index=True)
        parent, count = nesting.parent[first], len(self.probability)

        def with_descendants(values: np.ndarray) -> np.ndarray:
            total = values
            while (values := sums(values[child], parent, count)).any():
                total = total + values
            return total

        log_odds = with_descendants(sums(self.contribution, self.table.candidate))[child]
        odds = np.exp(log_odds.clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS))
        share_of_parent = odds / (1 + sums(odds, parent, count)[parent])
        probability = with_descendants(self.probability).clip(0, 1)
        while not np.array_equal(probability[child], shared := share_of_parent * probability[parent]):
            probability[child] = shared
        return probability


def stated_recall(table: ClaimTable) -> np.ndarray | float:
    """float[claims]: the `recall` of each abstention, or NaN."""
    if table.abstentions is None or "recall" not in table.rows.columns:
        return np.nan
    return table.rows["recall"].to_numpy()[starts(table.claim)]


def share_of_a_vote(table: ClaimTable) -> np.ndarray | float:
    """float[claims]: the odds of an abstention's `recall`, up to 1, and otherwise 1."""
    recall = np.fmin(stated_recall(table), FULL_RECALL)
    return recall / (1 - recall)


def source_frame(**columns: list[Any]) -> pl.DataFrame:
    """A row for each of a model's sources, and then a row of nulls, which a new source's index of -1 finds."""
    return pl.DataFrame({name: [*column, None] for name, column in columns.items()})


def terms_in_parts(terms_of: EvidenceModel, claims: WeightedClaims) -> Terms:
    """Apply a model that scores each entity alone. A large table goes in parts, unless a hierarchy needs it whole."""
    if len(claims.nesting.child):
        return terms_of(claims)
    parts = claims.table.by_parts(lambda part, own: terms_of(replace(claims, table=part, weight=claims.weight[own])))
    names = [name for name in _JOINED if getattr(parts[0], name) is not None]
    arrays: dict[str, Any] = {name: joined([getattr(part, name) for part in parts]) for name in names}
    if parts[0].unclaimed is not None:
        arrays["unclaimed"] = pl.concat([part.unclaimed for part in parts if part.unclaimed is not None])
    return replace(parts[0], candidate=np.arange(len(claims.table.slot)), **arrays)
