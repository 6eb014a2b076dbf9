"""The ways to choose a threshold. Every decision comes down to one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Protocol, runtime_checkable

import numpy as np
import polars as pl

from sfvjax._util.checks import check_count, check_flag, check_number, check_numbers
from sfvjax._util.segments import sums
from sfvjax.data.spelling import with_normal_keys
from sfvjax.data.table import ClaimTable, lots
from sfvjax.notes import Kind, add_note

NO_THRESHOLD = -1.0  # Every probability exceeds it.
TIE_DECIMALS = 10  # Probabilities that agree to this many decimals are equal.
_EVEN_ODDS = 0.5
_IMPROBABLE = 0.2  # Four to one against. An answer that ties with two others is still a little likelier.
_QUORUM = 0.75  # Of the most sources that answer any one slot. A few failed calls do not break it.
_LEAST_BETA = 1e-3
_BLOCK_SHARE, _LEAST_BLOCK = 0.01, 10  # So many eligible candidates with one probability are a block.
_CLEARANCE = 0.05  # A cut stays this share of a block's probability away from it.


@runtime_checkable
class Decision(Protocol):
    """A way to choose the thresholds.

    Attributes:
        is_fixed: An optional promise that `fit` ignores its arguments, which saves a pass over the claims on Dask.
        needs_held_out: If it is there and true, `labelled` is `Result.held_out`, which takes five more fits.
    """

    def fit(self, candidates: pl.DataFrame, labelled: pl.DataFrame, /) -> "Threshold":
        """Choose the thresholds, from Polars frames of candidates with their `probability` and `is_list`.

        `candidates` also says which are `eligible`: all but the losers of single-valued slots, and has the number of
        `slot_sources` that answer each one's slot. `labelled` holds those that training labels cover, with their
        slot's `type` and their `label` of 1 or 0. Neither has the slots that corrections have settled.
        """


@dataclass(frozen=True)
class Threshold:
    """Accept what is more probable than a fixed threshold.

    A single-valued slot accepts its most probable candidate if that exceeds the threshold, and a list-valued slot
    accepts each candidate that does. A value that sources only deny passes no threshold.

    Attributes:
        single: For single-valued slots. None answers every one of them.
        list: For list-valued slots.
        by_slot: Thresholds for slot types, which take the place of those two.
        distinct: Of two list values that look like spellings of one, accept only the more probable.
        verdict: A claim whose candidate exceeds this passes validation even if that is not accepted.
        spread: Each entity's thresholds are higher by up to this much, by a hash of its name. So a cut can accept a
            fixed part of the many answers that have one and the same probability.
        disputed, quorum: The threshold for a single-valued slot in which at least `quorum` sources give an answer, but
            not all the same one. With None, such a slot is like any other.
        abstained: Likewise for any other single-valued slot that some source says is empty, as a record's field.

    >>> Threshold(single=0.6, list=0.4)(pl.DataFrame({"type": ["born_in", "children"], "is_list": [False, True]}))
    array([0.6, 0.4])
    """

    single: float | None = _EVEN_ODDS
    list: float = _EVEN_ODDS
    by_slot: Mapping[str, float] = field(default_factory=dict)
    distinct: bool = False
    verdict: float | None = None
    spread: float = field(default=0.0, repr=False)
    disputed: float | None = field(default=None, kw_only=True)
    quorum: int = field(default=0, kw_only=True)
    abstained: float | None = field(default=None, kw_only=True)
    is_fixed: ClassVar[bool] = True

    def __post_init__(self) -> None:
        for name in ("single", "verdict", "disputed", "abstained"):
            if getattr(self, name) is not None:
                check_number(f"decision.{name}", getattr(self, name), most=1)
        check_flag("decision.distinct", self.distinct)
        check_count("decision.quorum", self.quorum)
        check_number("decision.list", self.list, most=1)
        check_number("decision.spread", self.spread, most=1)
        check_numbers("The threshold", self.by_slot, most=1)

    def fit(self, candidates: pl.DataFrame, labelled: pl.DataFrame) -> "Threshold":
        return self

    def __call__(self, slots: pl.DataFrame) -> np.ndarray:
        """Each slot's threshold, with -1 for none."""
        thresholds = np.where(
            slots["is_list"].to_numpy(), self.list, NO_THRESHOLD if self.single is None else self.single
        )
        if self.by_slot:
            own = slots["type"].replace_strict(with_normal_keys(self.by_slot), default=np.nan, return_dtype=pl.Float64)
            thresholds = np.where(own.is_nan(), thresholds, own)
        if self.spread:
            thresholds = thresholds + self.spread * lots(slots["entity"]) * (thresholds != NO_THRESHOLD)
        return thresholds.astype(float)

    @property
    def answers_disputes(self) -> bool:
        """Whether a disputed slot is wanted answered. If not, no value passes on less than its own probability."""
        return self.single is None or self.disputed is not None

    def in_table(self, table: ClaimTable) -> np.ndarray:
        """float[slots]: each one's threshold, given who answers it."""
        thresholds = self(table.slots)
        if self.abstained is not None and table.abstentions is not None:
            has_abstention = sums(table.abstentions, table.claim_slot, len(table.slots)) > 0
            thresholds = np.where(has_abstention & ~table.slots["is_list"].to_numpy(), self.abstained, thresholds)
        if self.disputed is None:
            return thresholds
        has_rivals = (sums(table.supporters > 0, table.slot) > 1) & ~table.slots["is_list"].to_numpy()
        return np.where(has_rivals & (table.slot_sources >= self.quorum), self.disputed, thresholds)


@dataclass(frozen=True)
class Top:
    """The paper's decision: answer every single-valued slot.

    Each list-valued slot type gets the threshold that makes the fewest errors on the training labels, and a
    type with no labels gets the one for all types together. With no labels at all it is 0.5.

    >>> labelled = pl.DataFrame({"type": "children", "is_list": True, "probability": [0.2, 0.7], "label": [0, 1]})
    >>> Top().fit(labelled, labelled).by_slot
    {'children': 0.2}
    """

    def fit(self, candidates: pl.DataFrame, labelled: pl.DataFrame) -> Threshold:
        lists = labelled.filter("is_list")
        if lists.is_empty():
            if candidates["is_list"].any():
                add_note("No list-valued slot has training labels: list values are accepted above 0.5.", Kind.FALLBACK)
            return Threshold(single=None)
        by_slot = {name: _least_error(part) for (name,), part in lists.group_by("type")}
        return Threshold(single=None, list=_least_error(lists), by_slot=dict(sorted(by_slot.items())))


@dataclass(frozen=True)
class ExpectedF:
    """Cut where the expected F-beta is highest, taking the probabilities at their word. It may abstain.

    Accepting a set gives `F = (1 + beta^2) * correct / (accepted + beta^2 * answers)`, where `correct` and `answers`
    are sums of probabilities. At the best set, a candidate is worth accepting exactly if its probability exceeds
    `F / (1 + beta^2)`, so that is the threshold. Votes give many slots the same probability. If such a block lies near
    the threshold, the expected F hardly depends on it, and the threshold moves below it so that it is answered.

    Nothing improbable is accepted, however poor the batch: the threshold is at least `0.4 / (1 + beta^2)`. A slot that
    nearly all the sources answer surely has an answer, and the chance that they all missed it is the least reliable
    part of the model. So its best candidate need only pass that least threshold, unless `beta` is below 1. But
    where a source says that a slot is empty, a value must pass twice the least threshold. Otherwise a batch of mostly
    empty fields, whose expected F is low, would accept what single sources invent.

    A `beta` above 1 favours recall. `distinct` is as for `Threshold`. Claims are validated at half the cut: one source
    has a much lower F than the merged result, so a less probable claim is still worth keeping in it.

    >>> candidates = pl.DataFrame({"probability": [0.9, 0.8, 0.3], "eligible": True})
    >>> ExpectedF().fit(candidates, candidates.clear()).single
    0.425
    """

    beta: float = 1.0
    distinct: bool = False

    def __post_init__(self) -> None:
        check_number("decision.beta", self.beta, least=_LEAST_BETA)

    def fit(self, candidates: pl.DataFrame, labelled: pl.DataFrame) -> Threshold:
        cuts = Cuts.of(candidates)
        answers = candidates["probability"].to_numpy().sum()
        scaled_f = cuts.correct / (cuts.accepted + self.beta**2 * answers)
        best = float(scaled_f.max()) if len(scaled_f) else _EVEN_ODDS
        least = _IMPROBABLE * 2 / (1 + self.beta**2)
        cut = round(max(_clear_of_blocks(best, cuts), least), TIE_DECIMALS)
        verdict = round(max(best, least) / 2, TIE_DECIMALS)
        abstained = max(cut, 2 * least)
        threshold = Threshold(single=cut, list=cut, distinct=self.distinct, verdict=verdict, abstained=abstained)
        if self.beta < 1 or "slot_sources" not in candidates.columns:
            return threshold
        most_sources = candidates["slot_sources"].to_numpy().max(initial=0)
        return replace(threshold, disputed=least, quorum=math.ceil(_QUORUM * most_sources))


class Cuts(NamedTuple):
    """The distinct eligible probabilities in falling order, and what accepting down to each would give."""

    probability: np.ndarray
    accepted: np.ndarray
    correct: np.ndarray

    @classmethod
    def of(cls, candidates: pl.DataFrame) -> "Cuts":
        probabilities = candidates.filter("eligible")["probability"].to_numpy().round(TIE_DECIMALS)
        levels, counts = np.unique(probabilities, return_counts=True)
        levels, counts = levels[::-1], counts[::-1]
        return cls(probability=levels, accepted=np.cumsum(counts), correct=np.cumsum(levels * counts))


def _clear_of_blocks(cut: float, cuts: Cuts) -> float:
    sizes = np.diff(cuts.accepted, prepend=0)
    is_block = sizes >= max(_LEAST_BLOCK, _BLOCK_SHARE * sizes.sum())
    for level in cuts.probability[is_block]:  # In falling order, so that each move is checked against the rest.
        if abs(level - cut) < _CLEARANCE * level:
            cut = float(level * (1 - _CLEARANCE))
    return cut


def _least_error(labelled: pl.DataFrame) -> float:
    """The lowest threshold at which false accepts plus false rejects are fewest."""
    true_less_false = (2 * pl.col("label") - 1).sum()  # Rejecting a level adds this many errors.
    levels = labelled.group_by(pl.col("probability").round(TIE_DECIMALS)).agg(errors=true_less_false)
    levels = levels.filter(pl.col("probability") > 0).sort("probability")
    levels_rejected = int(np.argmin(np.cumsum([0, *levels["errors"]])))
    return levels["probability"][levels_rejected - 1] if levels_rejected else 0.0
