"""What a confidence means: a share of the source's answer, a stated probability, or a rank among its own scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from sfvjax._util.columns import is_in
from sfvjax._util.segments import maxima, sums
from sfvjax.data.table import ClaimTable
from sfvjax.evidence.pooled.priors import Priors
from sfvjax.evidence.pooled.stored import check_array, check_length, check_names
from sfvjax.weights.dependence import effective_weight

Curve = list[list[float]]  # Confidences from 0 to 1, and their ranks from -1 to 1, to interpolate between.

_KNOTS = 16
_BINS = 2**16 - 1  # So many are sorted by radix.
_DECIMALS = 12
_FACE_VALUE_CLAIMS = 10  # A source's confidences are taken at face value, as firmly as this many claims could show.
UNSEEN_CURVE: Curve = [[0.0, 1.0], [-1.0, 0.0]]  # A new source's claim with no confidence counts as a median one.
_RATED_SHARE = 0.9  # Some replies lose a row, so a type is rated if this share of all possible ratings is there.
_LEAST_SLOTS = 10  # In fewer, sources may simply have agreed on the one value.


@dataclass(frozen=True)
class Confidences:
    """How to read the confidences.

    Attributes:
        rated: The slot types in which each reply rates every value. Naming a value then says nothing, so the
            confidence must be its probability.
        yes_or_no: Those of them that ask in many slots about one and the same value, as "spam" with its probability.
            The only other answer is silence, so each of their slots is read as a list.
        curves: [sources]. None if confidences are not ranked.
        weight: As `Priors.confidence_weight`.
        draw_correlation: As in `Priors`.
    """

    rated: list[str]
    yes_or_no: list[str]
    curves: list[Curve] | None
    weight: float
    draw_correlation: float

    @classmethod
    def fit(cls, table: ClaimTable, priors: Priors, ranked: bool) -> "Confidences":
        ranked = ranked and bool((table.confidence[table.is_response] < 1).any())
        rated = _type_counts(table).filter(pl.col("claims") >= _RATED_SHARE * pl.col("replies") * pl.col("values"))
        yes_or_no = rated.filter(pl.col("values") == 1, pl.col("slots") >= _LEAST_SLOTS)
        return cls(
            rated=rated["type"].to_list(),
            yes_or_no=yes_or_no["type"].to_list(),
            curves=_fit_curves(table) if ranked else None,
            weight=priors.confidence_weight,
            draw_correlation=priors.draw_correlation,
        )

    def check(self, sources: int) -> None:
        check_names("rated", self.rated)
        check_names("yes_or_no", self.yes_or_no)
        check_array("weight", self.weight, (), least=0, most=1)
        check_array("draw_correlation", self.draw_correlation, (), least=0, most=1)
        check_curves(self.curves, sources)

    def is_rated(self, table: ClaimTable) -> np.ndarray:
        """bool[slots]."""
        return is_in(table.slots["type"], self.rated)

    def is_yes_or_no(self, table: ClaimTable) -> np.ndarray:
        """bool[slots]."""
        return is_in(table.slots["type"], self.yes_or_no)

    def amounts(self, table: ClaimTable) -> np.ndarray:
        """float[claims]: how much of an answer each is.

        In a single-valued slot a source has one answer, which its claims share by their confidences, and in a list
        each claim is a whole answer. A stated probability stands as it is, and what it lacks of 1 is silence.
        """
        total = sums(table.confidence, table.reply)[table.reply]
        in_list = table.is_list[table.candidate]
        amount = np.where(in_list, table.confidence > 0, table.confidence / (total + (total == 0)))
        if self.rated:
            is_alone = np.bincount(table.reply)[table.reply] == 1
            is_stated = self.is_rated(table)[table.claim_slot] & (in_list | is_alone)
            amount[is_stated] = table.confidence[is_stated]
        return amount

    def effective_draws(self, table: ClaimTable) -> np.ndarray | float:
        """float[claims]: how many independent answers the samples of its reply are worth. Without samples, 1."""
        if "sample" not in table.rows.columns:
            return 1.0
        samples = pl.DataFrame({"reply": table.reply[table.claim], "sample": table.rows["sample"]}).unique()
        draws = np.bincount(samples["reply"].to_numpy())
        return (draws * effective_weight(draws, self.draw_correlation))[table.reply]

    def denials(self, table: ClaimTable) -> np.ndarray:
        """bool[claims]: a confidence of 0 that is not merely part of a distribution, or an empty field."""
        is_zero = (table.confidence == 0) & ~table.is_abstention
        if not is_zero.any():
            return is_zero
        return is_zero & (reply_confidences(table) == 0) & ~self.is_rated(table)[table.claim_slot]

    def ranks(self, table: ClaimTable, known: np.ndarray) -> np.ndarray:
        """float[claims], from -1 to 1. `known` is each of the table's sources' place among the curves, or -1."""
        if self.curves is None:
            return np.zeros(len(table.source))
        place = known % (len(self.curves) + 1)
        return interpolate(self._knots, place[table.source], reply_confidences(table))

    @cached_property
    def _knots(self) -> np.ndarray:
        return end_to_end([*(self.curves or ()), UNSEEN_CURVE])


def reply_confidences(table: ClaimTable) -> np.ndarray:
    """float[claims]: in a list the claim's own confidence, and otherwise the highest in its reply."""
    highest = maxima(table.confidence, table.reply)[table.reply]
    return np.where(table.is_list[table.candidate], table.confidence, highest)


def end_to_end(curves: list[Curve]) -> np.ndarray:
    """float[2, knots]: the levels and the heights of all the curves, which begin two units apart."""
    return np.hstack([(2 * place + np.array(levels), heights) for place, (levels, heights) in enumerate(curves)])


def interpolate(knots: np.ndarray, curve: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """The rank of each confidence on its curve, among those that `end_to_end` has laid out."""
    level = 2 * curve + confidence
    # NumPy searches from the last knot that it found, which is several times as quick if the levels nearly ascend.
    order = np.argsort((level * (_BINS / knots[0, -1])).astype(np.uint16), kind="stable")
    rank = np.empty(len(level))
    rank[order] = np.interp(level[order], *knots)
    return rank


def check_curves(curves: list[Curve] | None, sources: int) -> None:
    if curves is not None:
        check_length("curves", curves, sources)
        for curve in curves:
            knots = max([1, *map(len, curve)])
            check_array("curves", curve, (2, knots), least=-1, most=1)


def _type_counts(table: ClaimTable) -> pl.DataFrame:
    candidates = pl.DataFrame({"type": table.type[table.slot], "value": table.value})
    counts = {
        "type": table.types,
        "values": candidates.group_by("type").agg(pl.col("value").n_unique()).sort("type")["value"],
        "slots": np.bincount(table.type),
        "replies": np.bincount(table.type[table.reply_slot]),
        "claims": np.bincount(table.type[table.claim_slot]),
    }
    return pl.DataFrame(counts)


def _fit_curves(table: ClaimTable) -> list[Curve]:
    """Knots at evenly spaced quantiles of each source's answers, and at 0 and 1."""
    source = table.source[table.is_response]
    laid_out = np.sort(2 * source + table.confidence[table.is_response])  # As in `interpolate`.
    count = np.bincount(source, minlength=len(table.sources))[:, None]
    first = np.cumsum(count)[:, None] - count
    place = first + (count * (np.arange(_KNOTS) + 1 / 2) / _KNOTS).astype(int)
    knots = np.append(laid_out, 0)[place]
    mid_rank = (laid_out.searchsorted(knots, "left") + laid_out.searchsorted(knots, "right")) / 2 - first
    levels = (knots - 2 * np.arange(len(count))[:, None]).round(_DECIMALS)
    heights = 2 * (mid_rank + _FACE_VALUE_CLAIMS * levels) / (count + _FACE_VALUE_CLAIMS) - 1

    def curve(levels: np.ndarray, heights: np.ndarray) -> Curve:
        distinct, first = np.unique(np.append(levels, [0, 1]), return_index=True)
        return [distinct.tolist(), np.append(heights, [-1, 1])[first].round(_DECIMALS).tolist()]

    return [curve(levels[k], heights[k]) if count[k] else UNSEEN_CURVE for k in range(len(count))]
