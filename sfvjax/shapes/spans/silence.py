"""What a source says of the spans that it did not mark, judged by how many of the others' spans it confirms.

For a source and a label that it gives, a *chance* is another source's mark with that label, in a document that
both read. The source *confirms* it by any mark that overlaps it, and

    recall = (confirmed + 1) / (chances + 1)

That weighs its silence in a vote. The pooled model estimates a recall of its own, which allows for false spans.
"""

from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
import numpy as np
import polars as pl

from sfvjax.data.spans import Offsets
from sfvjax.errors import SettingError

SPAN = ["document", "start", "end", "label"]
_Count = Annotated[int, msgspec.Meta(ge=0)]
# For each source and each label that it gives, how many spans it confirmed and how many chances it had.
Confirmations = dict[str, dict[str, tuple[_Count, _Count]]]

_VERSION_4_SHARE, _VERSION_4_PRIOR = 0.4, 20  # Part of that file format: the least share, and prior confirmations.
_SLIPS = 0.01  # Up to this share of the marks may nest by mistake.
_CELL = ["source", "label"]
_COUNTS = {"source": pl.String, "label": pl.String, "confirmed": pl.Int64, "chances": pl.Int64}


@dataclass(frozen=True, eq=False)
class Marks:
    """The sources' spans.

    Attributes:
        rows: `source`, the columns of a span, and `confidence`.
        read: Each `source` with each `document` that it read.
        overlaps: The pairs of rows that overlap, in both orders.
    """

    rows: pl.DataFrame
    read: pl.DataFrame
    overlaps: tuple[np.ndarray, np.ndarray]

    @classmethod
    def of(cls, spans: pl.DataFrame) -> "Marks":
        """`spans` are as `read_spans` gives them."""
        rows = spans.drop_nulls("start").group_by("source", *SPAN).agg(pl.max("confidence"))
        return cls(rows, spans.select("source", "document").unique(), Offsets.of(rows, "document").overlapping())

    @property
    def are_nested(self) -> bool:
        """Whether the sources put spans within their own: too often for a slip, or as most of a document's readers."""
        inner, outer = self._within()
        is_asserted = self.rows["confidence"].to_numpy() > 0
        is_own = (self.rows["source"][inner] == self.rows["source"][outer]).to_numpy()
        nested = self.rows[np.unique(inner[is_own & is_asserted[inner] & is_asserted[outer]])]
        nesters = nested.group_by(SPAN).len("nesters").join(self.read.group_by("document").len(), on="document")
        return len(nested) > _SLIPS * len(self.rows) or (2 * nesters["nesters"] > nesters["len"]).any()

    def confirmations(self, earlier: Confirmations) -> Confirmations:
        """These marks' counts, added to earlier ones."""
        given = self.rows.select(_CELL).unique()
        chances = self.rows.rename({"source": "marker"}).join(
            self.read.join(given, on="source"), on=["document", "label"]
        )
        chances = chances.filter(pl.col("source") != pl.col("marker")).select("source", *SPAN)
        span, other = self.overlaps
        overlapped = self.rows[span].select(*SPAN, source=self.rows["source"][other]).unique()
        chances = chances.join(overlapped.with_columns(confirmed=1), on=["source", *SPAN], how="left")
        counts = [given, chances.select(*_CELL, "confirmed", chances=1), _as_frame(earlier)]
        totals = pl.concat(counts, how="diagonal_relaxed").group_by(_CELL).sum().sort(_CELL)
        confirmations: Confirmations = {}
        for source, label, confirmed, count in totals.select(list(_COUNTS)).iter_rows():
            confirmations.setdefault(source, {})[label] = confirmed, count
        return confirmations

    def passed_over(self, confirmations: Confirmations) -> pl.DataFrame:
        """Each `source` with the spans that it has a say on, and its `recall` of those."""
        recalls = _recalls(_as_frame(confirmations), self.read["source"].unique(), self.rows["label"].unique())
        return self.rows.select(SPAN).unique().join(self.read.join(recalls, on="source"), on=["document", "label"])

    def parts(self) -> pl.DataFrame:
        """Each `source` with the shorter spans that lie within its own. Even a specialist has seen those as parts."""
        inner, outer = self._within()
        return self.rows[inner].select(*SPAN, source=self.rows["source"][outer])

    def _within(self) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of rows whose first is a part of the second."""
        inner, outer = self.overlaps
        start, end = self.rows["start", "end"].to_numpy().T
        length = end - start
        is_part = (start[outer] <= start[inner]) & (end[inner] <= end[outer]) & (length[inner] < length[outer])
        return inner[is_part], outer[is_part]


def checked_confirmations(given: Any) -> Confirmations | None:
    try:
        return None if given is None else msgspec.convert(given, Confirmations)
    except msgspec.ValidationError as error:
        raise SettingError(f"`confirmations` must hold two counts for each source and label: {error}.") from None


def were_exhaustive(confirmations: Confirmations) -> bool:
    """The one judgement on all the sources that a model file of version 4 or earlier expects, and does not hold."""
    confirmed, chances = _as_frame(confirmations).select("confirmed", "chances").sum().row(0)
    return confirmed + _VERSION_4_PRIOR >= _VERSION_4_SHARE * (chances + _VERSION_4_PRIOR)


def _as_frame(confirmations: Confirmations) -> pl.DataFrame:
    rows = [(source, label, *counts) for source, own in confirmations.items() for label, counts in own.items()]
    return pl.DataFrame(rows, _COUNTS, orient="row")


def _recalls(counts: pl.DataFrame, sources: pl.Series, labels: pl.Series) -> pl.DataFrame:
    """`source`, `label` and `recall`. A known source has no say on a known label that it never gave.

    A source that has given no label, or a label that no source has given, gets the recall over all the known ones,
    times the share of the labels that a source gives.
    """
    known = counts.select(*_CELL, recall=(pl.col("confirmed") + 1) / (pl.col("chances") + 1))
    overall = counts.select((pl.sum("confirmed") + 1) / (pl.sum("chances") + 1)).item()
    share_given = len(known) / (known["source"].n_unique() * known["label"].n_unique()) if len(known) else 1
    cells = sources.to_frame().join(labels.to_frame(), how="cross")
    is_known = pl.col("source").is_in(known["source"].implode()) & pl.col("label").is_in(known["label"].implode())
    return pl.concat([known, cells.filter(~is_known).with_columns(recall=overall * share_given)])
