"""Which of a value's input rows to believe for its spelling and its provenance."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import logit

from sfvjax._util.segments import ranks, sums
from sfvjax.data.claims import Gold
from sfvjax.data.table import ClaimTable
from sfvjax.evidence.stored import check_array

_PRIOR_CITATIONS = 10  # A source's rate of right citations is shrunk toward the pool's as firmly as this many show.
_CITATION_WEIGHT = 2.0  # That rate is judged, so it outweighs a row's other trust.
_DECIMALS = 9  # The digits beyond these depend on the order of a sum.


@dataclass(frozen=True)
class TrustWeights:
    """A row's trust is the log of the support for its spelling, plus these terms.

    Attributes:
        precision: The weight of the log-odds of its source's precision. A source that is often wrong can still cite
            well when it is right.
        confidence: The weight of its confidence's rank.
        uncited: What it loses if it cites nothing or denies the value.
        citation: The weight of the log of the support for its document. Only older files have this and the next, since
            they gain nothing measurable.
        date: What it gains for a full date in ISO form.
        date_omissions: So many unknown parts of a date would cancel that gain.
    """

    precision: float
    confidence: float
    uncited: float
    citation: float = 0.0
    date: float = 0.0
    date_omissions: float = 1.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_array(name, value, (), least=1 if name == "date_omissions" else 0)


def row_trust(
    table: ClaimTable, rank: np.ndarray, precision: np.ndarray, independence: np.ndarray, weights: TrustWeights
) -> np.ndarray:
    """float[rows]: how far to believe each of a value's rows for its spelling and its provenance.

    Args:
        rank: float[claims], of its confidence among its source's.
        precision, independence: float[sources]. The second is its effective weight in its family.
    """
    if "provenance" not in table.rows.columns:
        return np.zeros(len(table.rows))
    source, value = table.source[table.claim], table.rows["value"]
    cited = table.rows["document" if "document" in table.rows.columns else "provenance"]

    def log_support(column: pl.Series) -> np.ndarray:
        same = ranks(table.row_candidate * len(column) + ranks(column))
        return np.log(sums(independence[source] * precision[source], same))[same]

    score = log_support(value) + weights.precision * logit(precision)[source] + weights.confidence * rank[table.claim]
    if weights.citation or weights.date:
        score += weights.citation * log_support(cited.fill_null(""))
        score += weights.date * _standard_date(value, weights.date_omissions)
    is_uncited = cited.is_null().to_numpy() | (table.rows["confidence"].to_numpy() == 0)
    return np.where(is_uncited, score - weights.uncited, score)


def _standard_date(value: pl.Series, omissions: float) -> np.ndarray:
    """1 for a date in ISO form, less for each part that it leaves out, and 0 for all else."""
    text = value.cast(pl.String)
    standard = text.str.contains(r"^[0-9X]{4}(-[0-9X]{2}){2}$") * (1 - text.str.count_matches("XX") / omissions)
    return standard.to_numpy()


def rightly_cited(table: ClaimTable, gold: Gold) -> np.ndarray | None:
    """bool[rows]: whether the gold has its value with its provenance. None unless both sides have provenance."""
    if "provenance" not in gold.rows.columns or "provenance" not in table.rows.columns:
        return None
    keys, is_right = ["entity", "slot", "value", "provenance"], np.zeros(len(table.rows), bool)
    rows = table.rows.select(keys).cast(pl.String).with_row_index()
    is_right[rows.join(gold.rows, on=keys, how="semi")["index"]] = True
    return is_right


def citation_trust(table: ClaimTable, label: np.ndarray, is_right: np.ndarray) -> dict[str, float]:
    """What each source's rows gain in trust, by how much more often than the pool it cites a true value rightly.

    `label` is float[candidates], and `is_right` is from `rightly_cited`.
    """
    is_true, sources = label[table.row_candidate] == 1, len(table.sources)
    source, is_right = table.source[table.claim][is_true], is_right[is_true]
    pool_rate = (is_right.sum() + 1) / (len(is_right) + 2)
    right, cited = sums(is_right, source, sources), np.bincount(source, minlength=sources)
    rate = (right + _PRIOR_CITATIONS * pool_rate) / (cited + _PRIOR_CITATIONS)
    gain = _CITATION_WEIGHT * (logit(rate) - logit(pool_rate))
    return dict(zip(table.sources, gain.round(_DECIMALS).tolist(), strict=True))
