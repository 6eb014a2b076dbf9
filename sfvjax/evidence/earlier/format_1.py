"""The evidence model of a `model.json` of format 1.

Each claim adds its source's `support` to its candidate's log-odds, and each reply adds its source's `silence` to all
the candidates of its slot. A slot type with a closed set of labels uses Dawid and Skene's confusions instead.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import numpy as np
import polars as pl
import scipy.sparse as sp
from scipy.special import expit, softmax

from sfvjax._util.columns import positions
from sfvjax._util.segments import maxima, pair_ranks, sums
from sfvjax.data.table import ClaimTable
from sfvjax.errors import InputError
from sfvjax.evidence.earlier.correction import Correction, require_correction
from sfvjax.evidence.earlier.rival_slots import Questions
from sfvjax.evidence.protocol import CandidateScores, Evidence, Terms, WeightedClaims, source_frame, terms_in_parts
from sfvjax.evidence.stored import (
    TOO_OLD_FOR_A_PRIOR,
    Curve,
    check_array,
    check_curves,
    check_names,
    end_to_end,
    interpolate,
    reply_confidences,
    restored,
)
from sfvjax.evidence.trust import TrustWeights, row_trust

# These acted when the files were written, and the files do not hold them.
_LEAST_SUPPORT = 0.1  # So a claim never counts against its own value.
_UNSEEN_CURVE = [[0.0, 1.0], [-0.5, 0.5]]  # A new source's confidences are taken at half their face value.
_LABEL_CONFIDENCE_WEIGHT = 0.3  # In a closed set, a source's most confident answer counts this much more.
_INDEPENDENT_SOURCES = 3.0  # In a closed set, certainty grows only with the square root of more sources than this.
_TRUST_WEIGHTS = TrustWeights(precision=1.0, confidence=0.3, citation=0.5, date=2.0, date_omissions=5.0, uncited=100.0)


@dataclass(frozen=True)
class Format1Model:
    """Evidence as format 1 stored it.

    Attributes:
        settings: The part that the file names. It is kept to be shown and saved again, and does not act.
        estimates: What is known of the sources.
    """

    settings: Any
    estimates: "Format1Estimates" = field(repr=False)

    @classmethod
    def restore(cls, stored: Any) -> "Format1Model":
        """From the part that a file names, which has the estimates in its `fitted` field."""
        settings = replace(stored, fitted=None, refit=False)
        estimates = restored(stored.fitted, Format1Estimates)
        if settings.needs_labels:
            require_correction(estimates.learned)
        return cls(settings, estimates)

    @property
    def fitted(self) -> dict[str, Any]:
        """The estimates as plain lists and dicts."""
        return {key: value for key, value in msgspec.to_builtins(self.estimates).items() if key != "learned" or value}

    @property
    def sources(self) -> list[str]:
        """Names of the sources in the training data."""
        return self.estimates.sources

    def as_prior(self) -> Evidence:
        raise InputError(TOO_OLD_FOR_A_PRIOR)

    def __call__(self, claims: WeightedClaims) -> Terms:
        if claims.table.structure.rival_slots:
            return Questions(claims.table, claims.weight).terms(self)
        return terms_in_parts(self._terms, claims)

    def _terms(self, claims: WeightedClaims) -> Terms:
        estimates = self.estimates
        scores = estimates.score(claims.table, claims.weight)
        if estimates.learned is not None:
            scores = estimates.learned(scores)
        family = [self.sources[first] for first in estimates.family]
        by_source = source_frame(precision=estimates.precision, support=estimates.support, family=family)
        return scores.terms(claims.nesting, by_source)


@dataclass(frozen=True)
class ClosedSet:
    """A slot type's `labels`, and each source's confusions as `log P(given | true)`: [sources, given, true]."""

    labels: list[str]
    log_odds: list[list[list[float]]]


@dataclass(frozen=True)
class Format1Estimates:
    """Each list has an element for each source.

    Attributes:
        family, copies: The first member of the source's family of near-copies, and of its all but exact copies.
        curves: Its confidences and their ranks.
        support, slope, silence: The log-odds that its claim, the rank of its confidence, and its reply add.
        precision: The share of its claims that are true.
        base: The log-odds of a candidate before any reply.
    """

    sources: list[str]
    family: list[int]
    copies: list[int]
    curves: list[Curve] | None
    support: list[float]
    slope: list[float]
    silence: list[float]
    precision: list[float]
    base: float
    closed: dict[str, ClosedSet]
    learned: Correction | None = None

    def __post_init__(self) -> None:
        count = len(self.sources)
        check_names("sources", self.sources, least=1)
        check_array("base", self.base, ())
        check_array("precision", self.precision, (count,), least=0, most=1)
        for name in ("family", "copies"):
            check_array(name, getattr(self, name), (count,), least=0, most=count - 1)
        for name in ("support", "slope", "silence"):
            check_array(name, getattr(self, name), (count,))
        check_curves(self.curves, count)
        for closed in self.closed.values():
            check_names("labels", closed.labels, least=2)
            check_array("log_odds", closed.log_odds, (count, len(closed.labels), len(closed.labels)))
        if self.learned is not None:
            self.learned.check(count)

    def score(self, table: ClaimTable, weight: np.ndarray) -> CandidateScores:
        source_index, source = positions(self.sources, table.sources), table.source
        support, slope, silence, precision = (
            _with_typical(values)[source_index] for values in (self.support, self.slope, self.silence, self.precision)
        )
        level = reply_confidences(table)
        strength = table.confidence / (level + (level == 0))
        rank = np.zeros(len(level))
        if self.curves:
            curves = [*self.curves, _UNSEEN_CURVE]
            rank = interpolate(end_to_end([curves[place] for place in source_index]), source, level)

        # If k of a family's n members make a claim, they count as sqrt(k / n) of a source together.
        share = _share_of_family(self.family)[source_index]
        family = np.where(
            source_index < 0, len(self.family) + np.arange(len(source_index)), np.array(self.family)[source_index]
        )
        agreeing = pair_ranks(table.candidate, family[source])
        effective = np.sqrt(share[source] / sums(strength, agreeing).clip(1)[agreeing])

        for_value = strength * (support[source] + slope[source] * rank).clip(_LEAST_SUPPORT)
        contribution = weight * effective * np.where(strength > 0, for_value, -support[source])
        by_slot = sums(maxima(weight, table.reply) * (share * silence)[table.reply_source], table.reply_slot)
        probability = _probabilities(table, sums(contribution, table.candidate) + (self.base + by_slot)[table.slot])

        closed_weight = weight * _share_of_family(self.copies)[source_index][source]
        for name, closed in self.closed.items():
            covered, label = _covered(table, name, closed.labels)
            log_odds = _with_typical(closed.log_odds)[source_index]
            closed_scores = _score_closed(table, covered, label, log_odds, strength, rank, closed_weight)
            probability[covered], contribution[covered[table.candidate]] = closed_scores
        return CandidateScores(
            table=table,
            source_index=source_index,
            probability=probability,
            contribution=contribution,
            claim_weight=weight * effective,
            vote=effective * strength,
            rank=rank,
            reply_weight=share[table.reply_source],
            trust=row_trust(table, rank, precision, share, _TRUST_WEIGHTS),
        )


def _with_typical(values: list[Any]) -> np.ndarray:
    """The values by source, and last their median, which an index of -1 then finds."""
    return np.concatenate([values, np.median(values, axis=0, keepdims=True)])


def _share_of_family(family: list[int]) -> np.ndarray:
    """One over the size of each source's family, and last 1."""
    return np.append(1 / np.bincount(family)[family], 1)


def _probabilities(table: ClaimTable, log_odds: np.ndarray) -> np.ndarray:
    """Independent in a list-valued slot. In a single-valued one, candidates compete, also with "none of them"."""
    top = maxima(log_odds, table.slot).clip(0)
    scaled = np.exp(log_odds - top[table.slot])
    return np.where(table.is_list, expit(log_odds), scaled / (sums(scaled, table.slot) + np.exp(-top))[table.slot])


def _covered(table: ClaimTable, name: str, labels: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The candidates of the slots of this type that hold only known labels, each once; and each one's label."""
    of_type = (table.slots["type"] == name).to_numpy()[table.slot] & ~table.is_list
    label = np.where(of_type, positions(labels, table.value.str.to_lowercase()), -1)
    twice = pl.Series(table.slot * (len(labels) + 1) + label).is_duplicated().to_numpy()
    return sums((label < 0) | twice, table.slot)[table.slot] == 0, label


def _score_closed(
    table: ClaimTable,
    covered: np.ndarray,
    label: np.ndarray,
    log_odds: np.ndarray,
    strength: np.ndarray,
    rank: np.ndarray,
    weight: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The covered candidates' probabilities, and their claims' contributions."""
    labels, claims = log_odds.shape[1], covered[table.candidate]
    slot, source, given = table.claim_slot[claims], table.source[claims], label[table.candidate[claims]]
    reply_strength = sums(strength, table.reply)[table.reply][claims]
    count = strength[claims] / reply_strength.clip(1) * weight[claims] * (1 + _LABEL_CONFIDENCE_WEIGHT * rank[claims])

    # A source that only denies labels spreads its answer over the others.
    denies = np.repeat(np.flatnonzero(reply_strength == 0), labels - 1)
    other = (given[denies] + np.resize(np.arange(1, labels), len(denies))) % labels
    entries = np.append(count, weight[claims][denies] / (labels - 1))
    place = np.append(slot, slot[denies]), np.append(source * labels + given, source[denies] * labels + other)
    answers = sp.csr_array((entries, place), (len(table.slots), len(table.sources) * labels))

    temperature = np.sqrt((answers.sum(axis=1) / _INDEPENDENT_SOURCES).clip(1))
    belief = softmax(answers @ log_odds.reshape(-1, labels) / temperature[:, None], axis=1)
    advantage = (np.einsum("sll->sl", log_odds) * labels - log_odds.sum(axis=2)) / (labels - 1)
    return belief[table.slot[covered], label[covered]], count * advantage[source, given] / temperature[slot]
