"""Claims in rival slots as the detection model's data: what each source made of each candidate."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from sfvjax._util.segments import ranges, starts, sums, winners
from sfvjax.data.table import ClaimTable
from sfvjax.evidence.protocol import stated_recall


class _Links(NamedTuple):
    """Pairs of candidates. A claim for `other` is that `share` of a claim for the value of `candidate`."""

    candidate: np.ndarray
    other: np.ndarray
    share: np.ndarray


@dataclass(frozen=True, eq=False)
class Looks:
    """A *look* is a candidate and a source that speaks of its entity, and a *mark* is a claim with some confidence.

    Attributes:
        candidate, source: int[looks], in ascending order.
        mark: int[looks], the source's mark for the candidate, or else its nearest one for a rival, or else -1.
        share: float[looks], 1 if that mark has the candidate's value, and less for a near miss.
        is_silent: bool[looks], whether the source has no such mark and says so.
        recall: float[looks], that of the source's abstention, or NaN.
        of_claim: int[claims], the look of each.
        rivals: The pairs of candidates that are two readings of one thing, in both orders.
    """

    table: ClaimTable
    candidate: np.ndarray
    source: np.ndarray
    mark: np.ndarray
    share: np.ndarray
    is_silent: np.ndarray
    recall: np.ndarray
    of_claim: np.ndarray
    rivals: tuple[np.ndarray, np.ndarray]

    @classmethod
    def of(cls, table: ClaimTable) -> "Looks":
        count = len(table.sources)
        candidate, source = _attendance(table)
        key = candidate * count + source
        of_claim = np.searchsorted(key, table.candidate * count + table.source)
        marks = np.flatnonzero(table.confidence > 0)
        mark, share = np.full(len(key), -1), np.ones(len(key))
        mark[of_claim[marks]] = marks

        links = _links(table)
        link, place = _members(table.candidate[marks], links.other)
        look = np.searchsorted(key, links.candidate[link] * count + table.source[marks[place]])
        # Values that one source lists side by side are different values, as a span is from one that it nests.
        are_rivals = sums(mark[look] >= 0, link, len(links.share)) == 0
        used = np.flatnonzero(are_rivals[link])
        used = used[np.argsort(look[used], kind="stable")]
        nearest = used[winners(look[used], links.share[link[used]])]
        mark[look[nearest]] = marks[place[nearest]]
        share[look[nearest]] = links.share[link[nearest]]

        is_silent, recall = np.zeros(len(key), bool), np.full(len(key), np.nan)
        is_silent[of_claim] = mark[of_claim] < 0
        recall[of_claim] = stated_recall(table)
        rivals = _in_both_orders(links.candidate[are_rivals], links.other[are_rivals], len(table.slot))
        return cls(table, candidate, source, mark, share, is_silent, recall, of_claim, rivals)

    @property
    def is_found(self) -> np.ndarray:
        """bool[looks]: whether it has a mark."""
        return self.mark >= 0

    @property
    def is_shifted(self) -> np.ndarray:
        """bool[looks]: whether its mark is a near miss."""
        return self.share < 1

    @property
    def is_relabelled(self) -> np.ndarray:
        """bool[looks]: whether its mark has the value in another slot."""
        return self.is_found & (self.table.claim_slot[self.mark] != self.table.slot[self.candidate])


def _attendance(table: ClaimTable) -> tuple[np.ndarray, np.ndarray]:
    """The candidate and the source of each look."""
    entity, count = table.entity[table.slot], len(table.sources)
    spoken_of, source = np.divmod(np.unique(entity[table.candidate] * count + table.source), count)
    candidate, place = _members(spoken_of, entity)
    return candidate, source[place]


def _members(group: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a place in `wanted` and a place in the ascending `group` that has the same number."""
    return ranges(np.searchsorted(group, wanted), np.searchsorted(group, wanted, side="right"))


def _in_both_orders(first: np.ndarray, second: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct pairs of numbers below `count`."""
    keys = np.sort(np.append(first * count + second, second * count + first))
    return np.divmod(keys[starts(keys)], count)


def _links(table: ClaimTable) -> _Links:
    """One value in two slots of an entity, and the near misses."""
    spelled = table.spelled().rename({"id": "candidate"})
    others = spelled.rename({"candidate": "near"})
    links = spelled.join(others, on=["entity", "value"]).select("candidate", "near", share=1.0)
    if (near_misses := table.structure.near_misses) is not None:
        near = near_misses.join(others, on=["entity", "slot", "value"])
        near = near.join(spelled.rename({"value": "other"}), on=["entity", "slot", "other"])
        links = pl.concat([links, near.select(links.columns)], how="vertical_relaxed")
    links = links.filter(pl.col("candidate") != pl.col("near")).sort(links.columns)
    return _Links(*(column.to_numpy() for column in links))
