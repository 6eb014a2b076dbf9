"""The panel: all that is settled about the sources and the slot types before any truth is inferred."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sfvjax._util.segments import ranks, sums
from sfvjax.data.table import ClaimTable
from sfvjax.evidence.pooled.attendance import Attendance
from sfvjax.evidence.pooled.classes import Classes
from sfvjax.evidence.pooled.confidence import Confidences
from sfvjax.evidence.pooled.families import Families
from sfvjax.evidence.pooled.priors import Priors
from sfvjax.evidence.pooled.records import RecordEffects
from sfvjax.evidence.pooled.stored import check_array, check_names


@dataclass(frozen=True)
class Panel:
    """How a table's claims are to be read.

    Arrays over sources have one more element, for the *typical* source, which stands for any that was not seen. A
    *cell* is a source, a label set and a column of `Classes`, numbered in that order.

    Attributes:
        sources: Their names.
        counts_silence: Whether it counts against a value that a source did not give it.
        confused_cells: The cells that have confusions, ascending. A source with few answers uses the typical one's.
        records: None unless the claims come from records.
    """

    sources: list[str]
    confidences: Confidences
    classes: Classes
    attendance: Attendance
    families: Families
    counts_silence: bool
    confused_cells: list[int]
    records: RecordEffects | None

    @classmethod
    def fit(
        cls,
        table: ClaimTable,
        priors: Priors,
        label: np.ndarray | None = None,
        earlier_classes: Classes | None = None,
        *,
        ranked: bool,
        silence: bool,
        redundancy: bool,
        label_bias: bool,
        with_classes: bool = True,
    ) -> "Panel":
        confidences = Confidences.fit(table, priors, ranked)
        amount = confidences.amounts(table)
        may_be_class = ~confidences.is_yes_or_no(table)[table.claim_slot] & with_classes
        classes = Classes.fit(table, amount * may_be_class)
        classes = classes if earlier_classes is None else earlier_classes.followed_by(classes)
        return cls(
            sources=table.sources.to_list(),
            confidences=confidences,
            classes=classes,
            attendance=Attendance.fit(table) if silence else Attendance.unknown(len(table.sources)),
            families=Families.fit(table, classes, redundancy, label),
            counts_silence=silence,
            confused_cells=_confused_cells(table, classes, amount, priors.answers) if label_bias else [],
            records=RecordEffects.fit(table, priors),
        )

    def check(self) -> None:
        count = len(self.sources)
        check_names("sources", self.sources, least=1)
        self.confidences.check(count)
        self.classes.check()
        self.attendance.check(count)
        self.families.check(count)
        cells = self.confused_cells
        check_array("confused_cells", cells, (len(cells),), least=0, most=math.prod(self.cell_shape) - 1)
        check_array("steps between confused_cells", np.diff(cells), (max(len(cells) - 1, 0),), least=1)

    @property
    def typical(self) -> int:
        return len(self.sources)

    @property
    def cell_shape(self) -> tuple[int, ...]:
        return len(self.sources) + 1, *self.classes.exists.shape

    @cached_property
    def attention(self) -> np.ndarray:
        """float[sources + 1]."""
        return np.append(self.attendance.attention, 0.0)

    @cached_property
    def family(self) -> np.ndarray:
        """int[sources + 1]."""
        return np.append(self.families.first, self.typical)

    @cached_property
    def correlation(self) -> np.ndarray:
        """float[sources + 1]."""
        return np.append(self.families.correlation, 0.0)


def _confused_cells(table: ClaimTable, classes: Classes, amount: np.ndarray, least_answers: float) -> list[int]:
    """Each cell that occurs for a source with enough answers in its label set, and all of the typical source's."""
    if not classes.types:
        return []
    label_set, column = classes.label_sets(table)[table.claim_slot], classes.columns(table)[table.candidate]
    source_in_set = ranks(label_set * len(table.sources) + table.source)
    has_own = (label_set < classes.open_set) & (sums(amount, source_in_set)[source_in_set] >= least_answers)
    shape = len(table.sources) + 1, *classes.exists.shape
    own = np.ravel_multi_index((table.source[has_own], label_set[has_own], column[has_own]), shape)
    typical = len(table.sources) * classes.exists.size + np.flatnonzero(classes.guess[: classes.open_set])
    return np.union1d(own, typical).tolist()
