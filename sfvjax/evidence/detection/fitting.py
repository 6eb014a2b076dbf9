"""Fit the detection model by expectation maximisation: without labels or with them, afresh or from an earlier fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from sfvjax._util.columns import positions
from sfvjax._util.segments import sums
from sfvjax.data.table import ClaimTable, fold_numbers
from sfvjax.evidence.answers import Classes, Confidences
from sfvjax.evidence.assessment import Assessment
from sfvjax.evidence.detection.estimates import FORMAT, DetectionEstimates, Pool
from sfvjax.evidence.detection.model import (
    COUNTED,
    MARGIN,
    Assumptions,
    Calibration,
    Counts,
    Observations,
    Rates,
    among_rivals,
)
from sfvjax.evidence.estimates import Diagnosis, SourceScores
from sfvjax.evidence.panel import Families
from sfvjax.evidence.priors import Priors
from sfvjax.evidence.protocol import LabelledClaims
from sfvjax.evidence.scoring import Scoring
from sfvjax.factors import Factor
from sfvjax.notes import Note

PRIORS_USED = frozenset(["answers", "confidence_weight", "label_weight"])  # Of the fields of `Priors`.
_MOST_ROUNDS = 50  # Some rates drift on where the marks say little of them, so the rounds need a bound.
_TOLERANCE = 1e-4  # The fit has settled once no probability moves by more.
_FOLDS = 3  # Each costs a whole run of EM, and with three a fit still sees most of the labels.
_COUNT_DECIMALS = 6  # The digits beyond these would only enlarge the file.


@dataclass(frozen=True, eq=False)
class DetectionFitter:
    """Fits one table. The switches are as in `Pooled`.

    Attributes:
        label: float[candidates]: 1, 0, or NaN where there is none.
        earlier: An earlier fit, whose counts are added to this one's.
    """

    table: ClaimTable
    label: np.ndarray
    priors: Priors
    earlier: DetectionEstimates | None
    reliability: bool
    calibration: bool
    silence: bool
    redundancy: bool
    label_bias: bool

    def fit(self, factors: Sequence[Factor], scoring: Scoring) -> tuple[DetectionEstimates, list[Note]]:
        """As `Fitter.fit`."""
        observations, rates = self._observations, self._fitted_rates
        evidence = observations.evidence(rates)
        log_odds = observations.log_odds(rates, evidence)
        recalibration = Calibration() if self.earlier is None else self.earlier.recalibration
        scores = observations.scores(evidence, recalibration(observations.looks, log_odds) * self._assurance)
        probability = scoring(factors, Assessment.of_separate_values(scores)).probability
        posterior = self._belief(among_rivals(observations.looks, log_odds), self.label)
        diagnosis = Diagnosis(self.table, posterior, np.where(np.isnan(self.label), probability, self.label))
        estimates = DetectionEstimates(
            format=FORMAT,
            pool=self._pool,
            assumptions=self._assumptions,
            counts={
                name: count.round(_COUNT_DECIMALS).tolist() for name, count in zip(COUNTED, rates.known, strict=True)
            },
            recalibration=recalibration,
            scoring=scoring,
            scores=self._with_earlier(diagnosis.scores(scores.contribution)),
            learned=None,
            converged=None,
        )
        return estimates, []

    def held_out(self, estimates: DetectionEstimates, labelled: LabelledClaims) -> Assessment:
        """As `Fitter.held_out`."""
        validation = self._pool.observe(labelled.table, labelled.weight)
        units, labelled_units = _units(self.table), _units(validation.looks.table)
        fold = fold_numbers(labelled_units, _FOLDS)
        look_fold = fold[validation.looks.candidate]
        evidence, log_odds = np.zeros(len(look_fold)), np.zeros(len(fold))
        for number in np.unique(fold):
            is_hidden = units.is_in(labelled_units.filter(fold == number).implode()).to_numpy()
            rates = self._run_em(np.where(is_hidden, np.nan, self.label))
            evidence = np.where(look_fold == number, validation.evidence(rates), evidence)
            log_odds = np.where(fold == number, validation.log_odds(rates, evidence), log_odds)
        return estimates.assess_given(validation, evidence, log_odds)

    @cached_property
    def _fitted_rates(self) -> Rates:
        return self._run_em(self.label)

    def _run_em(self, label: np.ndarray) -> Rates:
        """It starts with each mark as good as the usual one, and the recalls that the sources show on each other's."""
        observations, looks, usual = self._observations, self._observations.looks, self._assumptions.usual
        marks = sums(self.table.confidence > 0, self.table.candidate).clip(MARGIN)
        belief = self._belief(among_rivals(looks, np.log(marks * usual / (1 - usual))), label)
        has_other_finder = sums(looks.is_found, looks.candidate)[looks.candidate] > looks.is_found
        true = belief[looks.candidate] * has_other_finder
        nothing = Counts(*np.zeros_like(self._earlier_counts))
        start = nothing._replace(marks=self._marks, true=self._total(true), found=self._total(true * looks.is_found))
        rates = self._rates(start)
        for _ in range(_MOST_ROUNDS):
            rates = self._rates(self._counts(belief, rates, ~np.isnan(label)))
            log_odds = observations.log_odds(rates, observations.evidence(rates))
            previous, belief = belief, self._belief(among_rivals(looks, log_odds), label)
            if abs(belief - previous).max() < _TOLERANCE:
                break
        return rates

    def _counts(self, belief: np.ndarray, rates: Rates, is_labelled: np.ndarray) -> Counts:
        """The M step. Two of its counts allow for what no source could show.

        A true value that all the sources overlook with chance `m` stands for `1 / (1 - m)` of them, as Horvitz and
        Thompson count. And as far as the others would have overlooked a mark anyway, it is as good as the usual one,
        unless more of the pool's marks are refuted than that allows. Otherwise one of two sources that find different
        values would come to be taken for noise.
        """
        observations, looks = self._observations, self._observations.looks
        log_miss = observations.independence * np.log(observations.miss(rates))
        log_missed_by_all = sums(log_miss, looks.candidate)[looks.candidate]
        weight = np.where(is_labelled, self.priors.label_weight, 1)[looks.candidate]
        true = belief[looks.candidate]
        found = weight * true * looks.is_found

        explained = np.zeros(len(true))
        explained[looks.of_claim] = sums(true[looks.is_found], looks.mark[looks.is_found], len(looks.of_claim))
        untested = np.exp(log_missed_by_all - log_miss) * ~is_labelled[looks.candidate]
        refuted = (1 - untested) * (1 - explained).clip(0)
        refuted_share = refuted @ self._is_mark / max(self._is_mark.sum(), 1)
        false = refuted + untested * max(1 - self._assumptions.usual, refuted_share)
        return Counts(
            marks=self._total(weight * self._is_mark),
            false=self._total(weight * self._is_mark * false),
            true=self._total(weight * true / -np.expm1(log_missed_by_all).clip(max=-MARGIN)),
            found=self._total(found),
            relabelled=self._total(found * looks.is_relabelled),
            shifted=self._total(found * looks.is_shifted),
        )

    def _rates(self, new: Counts) -> Rates:
        counts = np.stack(new) + self._earlier_counts
        if not self.reliability:
            counts[:] = counts.mean(axis=1, keepdims=True)
        if not self.label_bias:
            counts[:] = counts.mean(axis=2, keepdims=True)
        return Rates(Counts(*counts), self._assumptions)

    def _belief(self, probability: np.ndarray, label: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(label), probability * self._assurance, label)

    def _total(self, by_look: np.ndarray) -> np.ndarray:
        """[sources, labels]."""
        sources, labels = len(self._pool.sources), len(self._pool.labels)
        source, label = self._observations.cell
        return sums(by_look, source * labels + label, sources * labels).reshape(sources, labels)

    def _with_earlier(self, new: SourceScores) -> SourceScores:
        """Each fit's scores count by its number of the source's marks."""
        if self.earlier is None:
            return new
        old_marks, new_marks = Counts(*self._earlier_counts).marks.sum(axis=1), self._marks.sum(axis=1)
        share = old_marks / (old_marks + new_marks + (old_marks == 0))
        own, old = (np.array(list(vars(scores).values())) for scores in (new, self.earlier.scores))
        return SourceScores(*((1 - share) * own + share * old[:, self._earlier_index]).tolist())

    @cached_property
    def _pool(self) -> Pool:
        """Under an earlier fit, the families of both fits hold, and a source keeps any curve that it had."""
        table = self.table
        families = Families.fit(table, Classes([], [], []), self.redundancy, label=None)
        confidences = Confidences.fit(table, self.priors, self.calibration)
        if self.earlier is None:
            return Pool(table.sources.to_list(), table.types, families, confidences)
        old, place = self.earlier.pool, positions(table.sources.to_list(), pl.Series(self.earlier.sources))
        families = families.joined(old.families, place)
        if old.confidences.curves:
            curves = dict(enumerate(confidences.curves or [confidences.unseen_curve] * len(table.sources)))
            curves |= dict(zip(place.tolist(), old.confidences.curves, strict=True))
            confidences = replace(confidences, curves=list(curves.values()))
        return Pool(table.sources.to_list(), sorted({*table.types, *old.labels}), families, confidences)

    @cached_property
    def _assumptions(self) -> Assumptions:
        return Assumptions(self.priors.answers, self.silence)

    @cached_property
    def _observations(self) -> Observations:
        return self._pool.observe(self.table, np.ones(len(self.table.source)))

    @cached_property
    def _assurance(self) -> np.ndarray:
        return self._observations.assurance(self._assumptions)

    @cached_property
    def _is_mark(self) -> np.ndarray:
        """bool[looks]: whether the source marked the candidate itself."""
        looks = self._observations.looks
        return looks.is_found & ~looks.is_relabelled & ~looks.is_shifted

    @cached_property
    def _marks(self) -> np.ndarray:
        return self._total(self._is_mark)

    @cached_property
    def _earlier_index(self) -> np.ndarray:
        """int[sources], among the earlier ones, or -1."""
        return positions(self.earlier.sources if self.earlier else [], self.table.sources)

    @cached_property
    def _earlier_counts(self) -> np.ndarray:
        """[fields of `Counts`, sources, labels]."""
        if self.earlier is None:
            return np.zeros((len(COUNTED), len(self._pool.sources), len(self._pool.labels)))
        label = positions(self.earlier.pool.labels, pl.Series(self._pool.labels))
        counts = np.pad(np.stack(self.earlier.rates.known), [(0, 0), (0, 1), (0, 1)])
        return counts[:, self._earlier_index][:, :, label]


def _units(table: ClaimTable) -> pl.Series:
    """The sampling unit of each candidate."""
    return table.structure.sampling_unit(table.slots["entity"]).gather(table.slot)
