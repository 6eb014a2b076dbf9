"""An earlier fit as the prior of a new one.

Each parameter is a ratio of counts, so a fit on both sets of claims would give the mean of the two fits, weighted by
their answers. Each round of the new fit takes that mean, as in stepwise EM (Liang and Klein, 2009). Only the earlier
slots' truths are not inferred again.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
import polars as pl

from sfvjax._util.columns import positions
from sfvjax._util.segments import sums
from sfvjax.data.table import ClaimTable
from sfvjax.evidence.pooled.attendance import Attendance
from sfvjax.evidence.pooled.classes import Classes
from sfvjax.evidence.pooled.confidence import UNSEEN_CURVE, Confidences
from sfvjax.evidence.pooled.correction import Correction
from sfvjax.evidence.pooled.density import Parameters
from sfvjax.evidence.pooled.diagnostics import SourceScores
from sfvjax.evidence.pooled.estimates import Estimates
from sfvjax.evidence.pooled.families import Families
from sfvjax.evidence.pooled.panel import Panel
from sfvjax.evidence.pooled.traits import Traits


@dataclass(frozen=True, eq=False)
class Memory:
    """Earlier estimates, laid over a new panel. The methods' `answers` are the new fit's, as `Estimates` has them.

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
        first, correlation = np.arange(len(self.sources)), np.zeros(len(self.sources))
        first[self._place], correlation[self._place] = self._place[old.families.first], old.families.correlation
        return replace(
            new,
            confidences=self._confidences(new.confidences, is_newer=share > 1 / 2),
            attendance=self._attendance(new.attendance, share),
            families=new.families.joined(Families(first.tolist(), correlation.tolist())),
            confused_cells=np.union1d(new.confused_cells, self._cells).astype(int).tolist(),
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
            knowledge=_mean(new.knowledge, old.knowledge[self._known], source_share),
            guess_rate=_mean(new.guess_rate, old.guess_rate[self._known], kind_share),
            true_values=_mean(new.true_values, old.true_values, kind_share[-1]),
            coincidence=_mean(new.coincidence, old.coincidence, kind_share[-1]),
            class_frequency=_mean(new.class_frequency, frequency, set_share[-1][:, None]),
            bias=_mean(new.bias, bias, cell_share[:, None]),
        )

    def traits(self, new: Traits, answers: np.ndarray) -> Traits:
        share = self._source_share(answers)[-1]
        return Traits(
            *(float(_mean(value, getattr(self.earlier.traits, name), share)) for name, value in vars(new).items())
        )

    def scores(self, new: SourceScores, answers: np.ndarray) -> SourceScores:
        share, known = self._source_share(answers)[:-1], self._known[:-1]
        pairs = zip(vars(new).values(), vars(self.earlier.scores).values(), strict=True)
        return SourceScores(*(_mean(np.array(own), np.array(old)[known], share).tolist() for own, old in pairs))

    @cached_property
    def answers(self) -> np.ndarray:
        """The earlier fit's, for the new sources and label sets."""
        answers = np.zeros((len(self.sources), len(self.classes.exists)))
        answers[np.ix_(self._place, self._label_set)] = self.earlier.answers
        return answers

    @property
    def learned(self) -> Correction | None:
        """The earlier fit's, for the new sources."""
        learned = self.earlier.learned
        return learned and learned.laid_over(self._known[:-1], learned.types)

    def _confidences(self, new: Confidences, is_newer: np.ndarray) -> Confidences:
        """A slot type is read as it was. A source's curve comes from the fit that saw more of it."""
        old, old_types = self.earlier.panel.confidences, self.earlier.panel.attendance.types
        curves = None
        if old.curves or new.curves:
            own = new.curves or [UNSEEN_CURVE] * len(self.sources)
            curves = [
                curve if newer else old.curves[known] if old.curves else UNSEEN_CURVE
                for curve, newer, known in zip(own, is_newer, self._known, strict=False)
            ]
        rated = sorted({*old.rated, *set(new.rated).difference(old_types)})
        yes_or_no = sorted({*old.yes_or_no, *set(new.yes_or_no).difference(old_types)})
        return replace(new, rated=rated, yes_or_no=yes_or_no, curves=curves)

    def _attendance(self, new: Attendance, share: np.ndarray) -> Attendance:
        old = self.earlier.panel.attendance
        types = sorted({*old.types, *new.types})
        answered = np.zeros((len(self.sources), len(types)), bool)
        for attendance, sources in ((old, self._place), (new, np.arange(len(self.sources)))):
            columns = positions(types, pl.Series(attendance.types, dtype=pl.String))
            answered[np.ix_(sources, columns)] |= attendance.is_expected[:-1, :-1].T
        attention = _mean(np.array(new.attention), np.array(old.attention)[self._known[:-1]], share)
        return Attendance(types, [list(compress(range(len(types)), row)) for row in answered], attention.tolist())

    def _source_share(self, answers: np.ndarray) -> np.ndarray:
        """float[sources + 1]: the new fit's share of each one's answers, and of all."""
        return _share(_with_total(answers).sum(axis=1), _with_total(self.answers).sum(axis=1))

    @cached_property
    def _place(self) -> np.ndarray:
        """int[earlier sources], among the new ones."""
        return positions(self.sources, pl.Series(self.earlier.sources))

    @cached_property
    def _known(self) -> np.ndarray:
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
        index = np.append(self._place, len(self.sources))[source], self._label_set[label_set], self._column[column]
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


def _mean(new: np.ndarray, old: np.ndarray, share_of_new: np.ndarray) -> np.ndarray:
    return share_of_new * new + (1 - share_of_new) * old
