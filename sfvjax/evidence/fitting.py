"""Fit the pooled model's estimates: without labels or with them, and afresh or from an earlier fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress

import msgspec
import numpy as np
import polars as pl

from sfvjax._util.columns import positions
from sfvjax._util.segments import maxima, sums
from sfvjax.data.table import ClaimTable, fold_numbers
from sfvjax.evidence.answers import Classes, Confidences
from sfvjax.evidence.assessment import Assessment, Traits, assess
from sfvjax.evidence.em import answer_counts, fit_by_em
from sfvjax.evidence.estimates import Diagnosis, Estimates, SourceScores, StoredParameters
from sfvjax.evidence.information import is_uninformative
from sfvjax.evidence.likelihood import Parameters, Posterior, claim_log_odds, posterior
from sfvjax.evidence.lone import LoneCalibration
from sfvjax.evidence.observations import Observations
from sfvjax.evidence.panel import Attendance, Panel
from sfvjax.evidence.priors import Priors
from sfvjax.evidence.protocol import CandidateScores, LabelledClaims
from sfvjax.evidence.scoring import Scoring
from sfvjax.evidence.trust import TrustWeights
from sfvjax.factors import Factor
from sfvjax.notes import Note

_FOLDS = 3  # Each costs a whole run of EM, and with three a fit still sees most of the labels.
_COUNT_DECIMALS = 2  # The counts only weigh one fit against another, so more digits would just enlarge the file.
# Chosen by hand. A model stores them, and `TrustWeights` says what each does.
_TRUST_WEIGHTS = TrustWeights(precision=0.25, confidence=0.3, uncited=100.0)


@dataclass(frozen=True, eq=False)
class Fitter:
    """Fits one table.

    Attributes:
        label: float[candidates]: 1, 0, or NaN where there is none.
        alike: Give every source the typical one's rates.
        warm_start: An earlier fit, as the prior.
    """

    observations: Observations
    label: np.ndarray | None
    priors: Priors
    alike: bool
    warm_start: "WarmStart | None"

    def fit(self, factors: Sequence[Factor], scoring: Scoring) -> tuple[Estimates, list[Note]]:
        """The estimates with this scoring model, and what a user should know of them."""
        observations, label, (parameters, truth, traits) = self.observations, self.label, self._inferred
        assessment = assess(observations, parameters, truth, traits, trust=np.zeros(len(observations.table.rows)))
        scored = scoring(factors, assessment)
        probability = scored.probability
        if label is not None:
            probability = np.where(np.isnan(label), probability, label)
        diagnosis = Diagnosis(observations.table, assessment.scores.probability, probability)
        scores = diagnosis.scores(claim_log_odds(parameters, observations)[observations.cell])
        answers = answer_counts(observations, self.priors, label)
        uninformative = is_uninformative(observations, probability)
        lone = LoneCalibration.fit(observations, parameters, probability)
        if self.warm_start is not None:
            lone = self.warm_start.lone(lone, answers)
            uninformative = self.warm_start.uninformative(uninformative, answers)
            scores = self.warm_start.scores(scores, answers)
            answers = answers + self.warm_start.answers
        estimates = Estimates(
            format=2,
            panel=observations.panel,
            parameters=StoredParameters.of(parameters),
            traits=traits,
            scoring=scoring,
            scores=scores,
            answers=answers.round(_COUNT_DECIMALS).tolist(),
            uninformative=uninformative.tolist(),
            lone=lone,
            trust_weights=_TRUST_WEIGHTS,
            learned=None,
            converged=None,
        )
        look_alike = [] if self.alike or self.warm_start or label is not None else diagnosis.look_alike_notes()
        return estimates, look_alike + diagnosis.overruled_notes(_best_unclaimed(scored, scoring))

    def held_out(self, estimates: Estimates, labelled: LabelledClaims) -> Assessment:
        """Each labelled slot's posterior is from a fit without the labels of its fold of the sampling units.

        A model is too sure of the slots whose labels it has seen, and training on those would make it surer.
        """
        assert self.label is not None
        table, validation = self.observations.table, Observations(estimates.panel, labelled.table, labelled.weight)
        units = table.structure.sampling_unit(table.slots["entity"])
        labelled_units = validation.table.structure.sampling_unit(validation.table.slots["entity"])
        slot_fold = fold_numbers(labelled_units, _FOLDS)
        by_fold = []
        for fold in range(slot_fold.max() + 1):
            is_hidden = units.is_in(labelled_units.filter(slot_fold == fold).implode()).to_numpy()
            parameters, _ = self._run_em(np.where(is_hidden[table.slot], np.nan, self.label))
            by_fold.append(posterior(parameters, validation))
        return estimates.assess_given(validation, _from_own_fold(by_fold, slot_fold, validation.table.slot))

    @cached_property
    def _inferred(self) -> tuple[Parameters, Posterior, Traits]:
        parameters, truth = self._run_em(self.label)
        traits = Traits.measure(self.observations, np.exp(truth.log_probability), self.priors)
        if self.warm_start is not None:
            traits = self.warm_start.traits(traits, answer_counts(self.observations, self.priors, self.label))
        return parameters, truth, traits

    def _run_em(self, label: np.ndarray | None) -> tuple[Parameters, Posterior]:
        blend = None
        if self.warm_start is not None:
            answers = answer_counts(self.observations, self.priors, label)
            blend = partial(self.warm_start.parameters, panel=self.observations.panel, answers=answers)
        return fit_by_em(self.observations, self.priors, label, alike=self.alike, blend=blend)


def _best_unclaimed(scored: CandidateScores, scoring: Scoring) -> np.ndarray:
    """float[slots]: the greatest probability of a value that no source gave, or 0."""
    slots = len(scored.table.slots)
    if scored.unclaimed is None:
        return np.zeros(slots)
    slot, _ = scoring.classes.unclaimed(scored.table)
    return maxima(scored.unclaimed["target"].to_numpy(), slot, slots).clip(0)


def _from_own_fold(by_fold: list[Posterior], slot_fold: np.ndarray, slot: np.ndarray) -> Posterior:
    stacked = Posterior(*map(np.stack, zip(*by_fold, strict=True)))
    own_candidates, own_slots = (slot_fold[slot], np.arange(len(slot))), (slot_fold, np.arange(len(slot_fold)))
    return Posterior(
        log_probability=stacked.log_probability[own_candidates],
        log_none=stacked.log_none[own_candidates],
        unclaimed=stacked.unclaimed[own_slots],
    )


@dataclass(frozen=True, eq=False)
class WarmStart:
    """An earlier fit as the prior of a new one.

    Each parameter is a ratio of counts, so a fit on both sets of claims would give

        (new answers * new parameter + earlier answers * earlier parameter) / (new answers + earlier answers)

    Each round of the new fit takes that mean, as in stepwise EM (Liang and Klein, 2009). Only the earlier slots' truths
    are not inferred again. The methods' `answers` are the new fit's, as `Estimates` has them.

    Attributes:
        sources: The new panel's, among which are all the earlier ones.
        classes: The new panel's, which begin with the earlier ones.
    """

    earlier: Estimates
    sources: list[str]
    classes: Classes

    def panel(self, new: Panel, table: ClaimTable) -> Panel:
        """What is settled about the sources, from both fits. `new` is from the table, with our sources and classes."""
        old, responses = self.earlier.panel, sums(table.is_response, table.source, len(self.sources))
        share = _share(responses, self.answers.sum(axis=1))
        return msgspec.structs.replace(
            new,
            confidences=self._confidences(new.confidences, is_newer=share > 1 / 2),
            attendance=self._attendance(new.attendance, share),
            families=new.families.joined(old.families, self._new_index),
            confused_cells=np.union1d(new.confused_cells, self._cells).astype(int).tolist(),
            consistency_weight=self._consistency_weight(new.consistency_weight, share),
        )

    def parameters(self, new: Parameters, panel: Panel, answers: np.ndarray) -> Parameters:
        old, columns = self.earlier.arrays, self.classes.other + 1
        both = np.stack([_with_total(answers), _with_total(self.answers)])  # [fits, sources + 1, label sets]
        by_kind = np.stack([both[..., :-1].sum(axis=-1), both[..., -1]], axis=-1)
        kind_share, set_share, source_share = _share(*by_kind), _share(*both), self._source_share(answers)

        frequency = new.class_frequency.copy()
        frequency[self._label_set] = self._widened(old.class_frequency)
        bias, cell_share = np.zeros((len(panel.confused_cells), columns)), np.ones(len(panel.confused_cells))
        own_cells = np.searchsorted(panel.confused_cells, self._cells)
        source, label_set, _ = np.unravel_index(self._cells, panel.cell_shape)
        bias[own_cells], cell_share[own_cells] = self._widened(old.bias), set_share[source, label_set]
        return Parameters(
            knowledge=_blend(new.knowledge, old.knowledge[self._earlier_index], source_share),
            guess_rate=_blend(new.guess_rate, old.guess_rate[self._earlier_index], kind_share),
            true_values=_blend(new.true_values, old.true_values, kind_share[-1]),
            coincidence=_blend(new.coincidence, old.coincidence, kind_share[-1]),
            class_frequency=_blend(new.class_frequency, frequency, set_share[-1][:, None]),
            bias=_blend(new.bias, bias, cell_share[:, None]),
        )

    def traits(self, new: Traits, answers: np.ndarray) -> Traits:
        share = self._source_share(answers)[-1]
        return Traits(
            *(float(_blend(value, getattr(self.earlier.traits, name), share)) for name, value in vars(new).items())
        )

    def scores(self, new: SourceScores, answers: np.ndarray) -> SourceScores:
        share, index = self._source_share(answers)[:-1], self._earlier_index[:-1]
        pairs = zip(vars(new).values(), vars(self.earlier.scores).values(), strict=True)
        return SourceScores(*(_blend(np.array(own), np.array(old)[index], share).tolist() for own, old in pairs))

    def uninformative(self, new: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """bool[sources], each from the fit that saw more of it."""
        if self.earlier.uninformative is None:
            return new
        old = np.array(self.earlier.uninformative)[self._earlier_index[:-1]]
        return np.where(self._source_share(answers)[:-1] >= 1 / 2, new, old)

    def lone(self, new: LoneCalibration, answers: np.ndarray) -> LoneCalibration:
        if (old := self.earlier.lone) is None:
            return new
        share, index = self._source_share(answers), self._earlier_index
        return LoneCalibration(
            voters=float(_blend(np.array(new.voters), np.array(old.voters), share[-1])),
            offset=_blend(np.array(new.offset), np.array(old.offset)[index], share).tolist(),
            slope=_blend(np.array(new.slope), np.array(old.slope)[index], share).tolist(),
        )

    @cached_property
    def answers(self) -> np.ndarray:
        """The earlier fit's, for the new sources and label sets."""
        answers = np.zeros((len(self.sources), len(self.classes.exists)))
        answers[np.ix_(self._new_index, self._label_set)] = self.earlier.answers
        return answers

    def _confidences(self, new: Confidences, is_newer: np.ndarray) -> Confidences:
        """A slot type is read as it was. A source's curve comes from the fit that saw more of it."""
        old, old_types = self.earlier.panel.confidences, self.earlier.panel.attendance.types
        curves = None
        if old.curves or new.curves:
            own = new.curves or [old.unseen_curve] * len(self.sources)
            curves = [
                curve if newer else old.curves[index] if old.curves else old.unseen_curve
                for curve, newer, index in zip(own, is_newer, self._earlier_index, strict=False)
            ]
        rated = sorted({*old.rated, *set(new.rated).difference(old_types)})
        yes_or_no = sorted({*old.yes_or_no, *set(new.yes_or_no).difference(old_types)})
        return replace(new, rated=rated, yes_or_no=yes_or_no, curves=curves)

    def _consistency_weight(self, new: list[float] | None, share: np.ndarray) -> list[float] | None:
        """A fit that saw no repeated samples says nothing of it."""
        if self.earlier.panel.consistency_weight is None:
            return new
        old = np.append(self.earlier.panel.consistency_weight, 1)[self._earlier_index[:-1]]
        return (old if new is None else _blend(np.array(new), old, share)).tolist()

    def _attendance(self, new: Attendance, share: np.ndarray) -> Attendance:
        old = self.earlier.panel.attendance
        types = sorted({*old.types, *new.types})
        answered = np.zeros((len(self.sources), len(types)), bool)
        for attendance, sources in ((old, self._new_index), (new, np.arange(len(self.sources)))):
            columns = positions(types, pl.Series(attendance.types, dtype=pl.String))
            answered[np.ix_(sources, columns)] |= attendance.is_expected[:-1, :-1].T
        attention = _blend(np.array(new.attention), np.array(old.attention)[self._earlier_index[:-1]], share)
        return Attendance(types, [list(compress(range(len(types)), row)) for row in answered], attention.tolist())

    def _source_share(self, answers: np.ndarray) -> np.ndarray:
        """float[sources + 1]: the new fit's share of each one's answers, and of all."""
        return _share(_with_total(answers).sum(axis=1), _with_total(self.answers).sum(axis=1))

    @cached_property
    def _new_index(self) -> np.ndarray:
        """int[earlier sources], among the new ones."""
        return positions(self.sources, pl.Series(self.earlier.sources))

    @cached_property
    def _earlier_index(self) -> np.ndarray:
        """int[sources + 1], among the earlier ones, or -1."""
        return np.append(positions(self.earlier.sources, pl.Series(self.sources)), -1)

    @cached_property
    def _label_set(self) -> np.ndarray:
        """int[earlier label sets], among the new ones."""
        return np.array([*range(self.earlier.panel.classes.open_set), self.classes.open_set, self.classes.list_set])

    @cached_property
    def _column(self) -> np.ndarray:
        """int[earlier columns], among the new ones."""
        return np.array([*range(self.earlier.panel.classes.other), self.classes.other])

    @cached_property
    def _cells(self) -> np.ndarray:
        """int[earlier confused cells], by the new numbering."""
        old = self.earlier.panel
        source, label_set, column = np.unravel_index(np.array(old.confused_cells, int), old.cell_shape)
        index = np.append(self._new_index, len(self.sources))[source], self._label_set[label_set], self._column[column]
        return np.ravel_multi_index(index, (len(self.sources) + 1, *self.classes.exists.shape))

    def _widened(self, by_column: np.ndarray) -> np.ndarray:
        widened = np.zeros((len(by_column), self.classes.other + 1))
        widened[:, self._column] = by_column
        return widened


def _with_total(answers: np.ndarray) -> np.ndarray:
    """With a last row for the typical source, which rests on all the answers."""
    return np.vstack([answers, answers.sum(axis=0)])


def _share(new: np.ndarray, old: np.ndarray) -> np.ndarray:
    return 1 - old / (new + old + (old == 0))


def _blend(new: np.ndarray, old: np.ndarray, share_of_new: np.ndarray) -> np.ndarray:
    return share_of_new * new + (1 - share_of_new) * old
