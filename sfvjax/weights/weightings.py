"""Weightings, which are functions from the feedback on the sources to their weights, and how judged claims fit them."""

from dataclasses import dataclass
from typing import ClassVar, Protocol, runtime_checkable

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from sfvjax._util.parts import name_of
from sfvjax.data.table import ClaimTable
from sfvjax.errors import SettingError
from sfvjax.weights.fixed import Fixed

_LEAST_RESPONSES = 5  # Fewer judged answers in a slot type say too little, so a source keeps its overall weight there.
_DECIMALS = 12  # The digits beyond these depend on the order of a parallel sum, and must not break a tie.


@runtime_checkable
class Weighting(Protocol):
    """A function from feedback to a weight for each of its rows. Fitting it gives `Fixed` weights.

    The feedback is a Polars frame with a row for each source that answered a judged single-valued slot:

        source     its name
        responses  how many of its answers were judged
        precision  the share of them that are true
        penalty    the mean of (truth - confidence)^2 over its judged claims: equation 4 of the paper

    Attributes:
        is_uniform: An optional promise that every weight is 1, which saves gathering the feedback.
    """

    def __call__(self, feedback: pl.DataFrame, /) -> ArrayLike: ...


@runtime_checkable
class SlotwiseWeighting(Weighting, Protocol):
    """A weighting that, if its `by_slot` is true, is also called on the feedback of each slot type."""

    @property
    def by_slot(self) -> bool: ...


@dataclass(frozen=True)
class Uniform:
    """Every source weighs 1.

    >>> Uniform()(pl.DataFrame({"source": ["parser", "llm"]}))
    array([1., 1.])
    """

    is_uniform: ClassVar[bool] = True

    def __call__(self, feedback: pl.DataFrame) -> ArrayLike:
        return np.ones(len(feedback))


@dataclass(frozen=True)
class QuadraticPenalty:
    """`1 - penalty`, which rewards confidences that are close to the truth.

    >>> QuadraticPenalty()(pl.DataFrame({"penalty": [0.1, 0.5]}))
    array([0.9, 0.5])
    """

    by_slot: bool = False

    def __call__(self, feedback: pl.DataFrame) -> ArrayLike:
        return 1 - feedback["penalty"].to_numpy()


@dataclass(frozen=True)
class InverseRank:
    """`(N + 1 - rank) / N` for the rank of a source's precision among N; with `reciprocal`, `1 / rank`.

    Sources of equal precision share the mean of their ranks.

    >>> InverseRank()(pl.DataFrame({"precision": [0.6, 0.9]}))
    array([0.5, 1. ])
    """

    reciprocal: bool = False
    by_slot: bool = False

    def __call__(self, feedback: pl.DataFrame) -> ArrayLike:
        rank = feedback["precision"].round(_DECIMALS).rank(descending=True).to_numpy()
        return 1 / rank if self.reciprocal else (len(rank) + 1 - rank) / len(rank)


def tally(table: ClaimTable, label: np.ndarray) -> pl.DataFrame:
    """Sums over the judged claims in single-valued slots, for each source and slot type.

    `label` is float[candidates]: 1, 0, or NaN where there is none.
    """
    truth = label[table.candidate]
    judged = ~np.isnan(truth) & ~table.is_list[table.candidate]
    truth, is_response = truth[judged], table.is_response[judged]
    claims = pl.DataFrame(
        {
            "source": table.sources.gather(table.source[judged]),
            "type": table.slots["type"].gather(table.claim_slot[judged]),
            "claims": np.ones(len(truth)),
            "responses": is_response.astype(int),
            "correct": truth * is_response,
            "error": (truth - table.confidence[judged]) ** 2,
        }
    )
    return totals(claims)


def totals(tallies: pl.DataFrame) -> pl.DataFrame:
    """Add up the rows of one source and slot type."""
    return tallies.group_by("source", "type").sum().sort("source", "type")


def fit_weights(weighting: Weighting, tallies: pl.DataFrame) -> Fixed:
    """Apply a weighting to the feedback. A source with no feedback gets the median weight."""
    overall = _weights_by_source(weighting, tallies)
    by_slot = {}
    if isinstance(weighting, SlotwiseWeighting) and weighting.by_slot:
        ample = tallies.filter(pl.col("responses") >= _LEAST_RESPONSES)
        by_slot = {name: _weights_by_source(weighting, part) for (name,), part in ample.group_by("type")}
    median = float(np.median(list(overall.values()))) if overall else 1.0
    return Fixed(sources=overall, by_slot=dict(sorted(by_slot.items())), default=median, lists=False)


def _weights_by_source(weighting: Weighting, tallies: pl.DataFrame) -> dict[str, float]:
    by_source = tallies.drop("type").group_by("source").sum().filter(pl.col("responses") > 0).sort("source")
    if by_source.is_empty():
        return {}
    feedback = by_source.select(
        "source",
        "responses",
        precision=pl.col("correct") / pl.col("responses"),
        penalty=(pl.col("error") / pl.col("claims")).round(_DECIMALS),
    )
    weights = np.asarray(weighting(feedback), float)
    if weights.shape != (len(feedback),):
        raise SettingError(
            f"The weighting {name_of(weighting)} must return one weight for each of the {len(feedback)} rows of "
            f"its feedback, not an array of shape {weights.shape}."
        )
    return dict(zip(feedback["source"], weights.tolist(), strict=True))
