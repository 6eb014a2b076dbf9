"""Decisions: which candidates to accept.

Every decision comes down to a `Threshold`. A single-valued slot accepts its most probable candidate if that
exceeds the threshold, and a list-valued slot accepts each candidate that does.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import polars as pl

from sfvjax._util.checks import check_number, check_numbers

__all__ = ["Decision", "ExpectedF", "Precision", "Threshold", "Top"]


class Decision(Protocol):
    def fit(self, candidates: pl.DataFrame, labelled: pl.DataFrame) -> "Threshold":
        """Choose the thresholds, from frames of candidates with their `probability`.

        `candidates` also says which are `eligible`: all but the losers of single-valued slots. `labelled` holds
        those that training labels cover, with their `label`.
        """


@dataclass(frozen=True)
class Threshold:
    """Accept what is more probable than a fixed threshold.

    Attributes:
        single: For single-valued slots. None answers every one of them.
        list: For list-valued slots.
        by_slot: Thresholds for slot types, which take the place of those two.
        distinct: Of two list values that look like spellings of one, accept only the more probable.
        verdict: A claim whose candidate exceeds this passes validation even if that is not accepted.
    """

    single: float | None = 0.5
    list: float = 0.5
    by_slot: Mapping[str, float] = field(default_factory=dict)
    distinct: bool = False
    verdict: float | None = None

    def __post_init__(self) -> None:
        check_number("decision.single", 0 if self.single is None else self.single, most=1)
        check_number("decision.list", self.list, most=1)
        check_number("decision.verdict", self.verdict or 0, most=1)
        check_numbers("The threshold", self.by_slot, most=1)

    def fit(self, candidates: pl.DataFrame, labelled: pl.DataFrame) -> "Threshold":
        return self

    def __call__(self, slots: pl.DataFrame) -> np.ndarray:
        """Each slot's threshold, with -1 for none."""
        by_kind = pl.when("is_list").then(self.list).otherwise(-1.0 if self.single is None else self.single)
        threshold = pl.col("type").replace_strict(self.by_slot, default=by_kind, return_dtype=pl.Float64)
        return slots.select(threshold).to_series().to_numpy()


@dataclass(frozen=True)
class Top:
    """The paper's decision: answer every single-valued slot.

    Each list-valued slot type gets the threshold that makes the fewest errors on the training labels, and a
    type with no labels gets the one for all types together. With no labels at all it is 0.5.
    """

    def fit(self, candidates: pl.DataFrame, labelled: pl.DataFrame) -> Threshold:
        lists = labelled.filter("is_list")
        if lists.is_empty():
            return Threshold(single=None)
        by_slot = {name: _least_error(part) for (name,), part in lists.group_by("type")}
        return Threshold(None, _least_error(lists), dict(sorted(by_slot.items())))


@dataclass(frozen=True)
class ExpectedF:
    """Cut where the expected F-beta is highest, taking the probabilities at their word. It may abstain.

    A `beta` above 1 favours recall. `distinct` is as for `Threshold`. Claims are validated at half the cut: one source
    has a much lower F than the merged result, so a less probable claim is still worth keeping in it.
    """

    beta: float = 1.0
    distinct: bool = True

    def __post_init__(self) -> None:
        check_number("decision.beta", self.beta, least=1e-3)

    def fit(self, candidates: pl.DataFrame, labelled: pl.DataFrame) -> Threshold:
        levels, accepted, correct = _cuts(candidates)
        answers = candidates["probability"].to_numpy().sum()
        # At the best cut, a candidate is worth accepting exactly if its probability exceeds F / (1 + beta^2).
        cut = float((correct / (accepted + self.beta**2 * answers)).max()) if len(levels) else 0.5
        return Threshold(round(cut, 10), round(cut, 10), distinct=self.distinct, verdict=round(cut / 2, 10))


@dataclass(frozen=True)
class Precision:
    """Accept as much as keeps the expected precision at `target`. It is only as good as the calibration."""

    target: float = 0.9
    distinct: bool = True

    def __post_init__(self) -> None:
        check_number("decision.target", self.target, most=1)

    def fit(self, candidates: pl.DataFrame, labelled: pl.DataFrame) -> Threshold:
        levels, accepted, correct = _cuts(candidates)
        cut = float(np.append(levels, 0)[(correct >= self.target * accepted).sum()])
        return Threshold(cut, cut, distinct=self.distinct)


def _cuts(candidates: pl.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The eligible probabilities in falling order; how many are accepted down to each, and how many rightly."""
    levels, counts = np.unique(candidates.filter("eligible")["probability"].to_numpy().round(10), return_counts=True)
    return levels[::-1], np.cumsum(counts[::-1]), np.cumsum((levels * counts)[::-1])


def _least_error(labelled: pl.DataFrame) -> float:
    """The lowest threshold at which false accepts plus false rejects are fewest."""
    levels = labelled.group_by(pl.col("probability").round(10)).agg(gain=(2 * pl.col("label") - 1).sum())
    levels = levels.filter(pl.col("probability") > 0).sort("probability")
    rejected = int(np.argmin(np.cumsum([0, *levels["gain"]])))
    return levels["probability"][rejected - 1] if rejected else 0.0
