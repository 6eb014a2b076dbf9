"""Which of a value's rows to believe for its spelling and its provenance."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import logit

from sfvjax._util.segments import ranks, sums
from sfvjax.data.table import ClaimTable
from sfvjax.evidence.pooled.stored import check_array


@dataclass(frozen=True)
class TrustWeights:
    """A row's trust is the log of the support for its spelling, plus these terms.

    Attributes:
        precision: The weight of the log-odds of its source's precision. A source that is often wrong can still cite
            well when it is right.
        confidence: The weight of its confidence's rank.
        citation: The weight of the log of the support for its document.
        date: What it gains for a full date in ISO form.
        date_omissions: So many unknown parts of a date would cancel that gain.
        uncited: What it loses if it cites nothing or denies the value.
    """

    precision: float
    confidence: float
    citation: float
    date: float
    date_omissions: float
    uncited: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_array(name, value, (), least=1 if name == "date_omissions" else 0)


TRUST_WEIGHTS = TrustWeights(precision=0.25, confidence=0.3, citation=0.5, date=2.0, date_omissions=5.0, uncited=100.0)


def trust(
    table: ClaimTable, rank: np.ndarray, precision: np.ndarray, independence: np.ndarray, weights: TrustWeights
) -> np.ndarray:
    """float[rows]. `rank` is float[claims]; `precision` and `independence`, an effective weight, are by source."""
    if "provenance" not in table.rows.columns:
        return np.zeros(len(table.rows))
    source, value = table.source[table.claim], table.rows["value"]
    cited = table.rows["document" if "document" in table.rows.columns else "provenance"]

    def log_support(column: pl.Series) -> np.ndarray:
        same = ranks(table.row_candidate * len(column) + ranks(column))
        return np.log(sums(independence[source] * precision[source], same))[same]

    score = weights.precision * logit(precision)[source] + weights.confidence * rank[table.claim]
    score += weights.citation * log_support(cited.fill_null(""))
    score += log_support(value) + weights.date * _standard_date(value, weights.date_omissions)
    is_uncited = cited.is_null().to_numpy() | (table.rows["confidence"].to_numpy() == 0)
    return np.where(is_uncited, score - weights.uncited, score)


def _standard_date(value: pl.Series, omissions: float) -> np.ndarray:
    """1 for a date in ISO form, less for each part that it leaves out, and 0 for all else."""
    text = value.cast(pl.String)
    standard = text.str.contains(r"^[0-9X]{4}(-[0-9X]{2}){2}$") * (1 - text.str.count_matches("XX") / omissions)
    return standard.to_numpy()
