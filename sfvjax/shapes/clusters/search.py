"""Find the clustering that agrees best with the sources' links, without listing pairs of items.

A source votes on a pair of items if it has both. The clustering maximises, over the pairs that it links, the sum of

    affinity(i, j) = sum over the sources that vote of weight * (1 if the source links them, else 0) - weight / 2,

which is correlation clustering. Between two sets of items that sum is bilinear in their *counts*: how many of a set's
items lie in each source's cluster, and how many each source has at all. So a sparse table of counts is all it needs.

The search starts with each profile alone. It moves profiles, and then whole clusters, for as long as that gains.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from sfvjax._util.segments import maxima, ranges, ranks, run_numbers, sort_with_order, starts, sums, winners
from sfvjax.shapes.clusters.ensemble import Profiles

_LINK = 1 / 2 - 1e-6  # Just under a half, so that a tie links.
_ROUNDING = 1e-10  # For each pair that a move affects, a smaller gain than this is none.
_MOST_TARGETS = 2  # For one unit in one round. Otherwise the time would grow with the square of the sources.
_MOST_SPOILT = 1 / 2  # The share of their gains that units may lose by joining a cluster together.
_NOWHERE = -1  # The target of a move into a new cluster.


class _Moves(NamedTuple):
    """Each array is [moves]. A *unit* is a set of items that moves as one."""

    unit: np.ndarray
    target: np.ndarray
    gain: np.ndarray

    def take(self, index: np.ndarray | slice) -> "_Moves":
        return _Moves(*(array[index] for array in self))


@dataclass(frozen=True, eq=False)
class _Table:
    """The `counts` of each cluster, [clusters, columns], and its `size`."""

    counts: sp.csr_array
    size: np.ndarray

    @classmethod
    def of(cls, units: sp.csr_array, size: np.ndarray, cluster: np.ndarray) -> "_Table":
        return cls(_summed(units, cluster).sorted_indices(), sums(size, cluster))

    def at(self, cluster: np.ndarray, column: np.ndarray) -> np.ndarray:
        """SciPy's own indexing may scan a whole row for each entry, and one cluster can be very large."""
        order, wanted = sort_with_order(cluster * self.counts.shape[1] + column)  # In order, they are found sooner.
        place = np.searchsorted(self._keys, wanted).clip(max=self.counts.nnz - 1)
        found = np.empty(len(order), np.int64)
        found[order] = self.counts.data[place] * (self._keys[place] == wanted)
        return found

    @cached_property
    def _keys(self) -> np.ndarray:
        entries = self.counts.tocoo()
        return entries.row.astype(np.int64) * self.counts.shape[1] + entries.col

    @cached_property
    def squares(self) -> np.ndarray:
        """int[columns]. Times the coefficients they give twice the objective, plus a constant."""
        return self.counts.multiply(self.counts).sum(axis=0)

    @cached_property
    def largest_holders(self) -> tuple[np.ndarray, np.ndarray]:
        """Two int[2, columns]: the two clusters that have most of each, or `_NOWHERE`; and how much they have."""
        entries, shape = self.counts.tocsc().tocoo(), (2, self.counts.shape[1])
        holder, held = np.full(shape, _NOWHERE), np.zeros(shape, np.int64)
        for place, entry in enumerate(_leaders(entries.col, entries.data, 2)):
            holder[place, entries.col[entry]], held[place, entries.col[entry]] = entries.row[entry], entries.data[entry]
        return holder, held


def best_clusters(profiles: Profiles, weight: np.ndarray) -> np.ndarray:
    """int[profiles], numbered from 0. `weight` is float[sources], and sums to 1."""
    cluster = np.arange(len(profiles.size))
    if not (profiles.cluster >= 0).any():
        return cluster
    counts, search = _counts(profiles, weight)
    while True:
        cluster = search.settle(counts, profiles.size, cluster)
        table, alone = _Table.of(counts, profiles.size, cluster), np.arange(cluster.max() + 1)
        merged = search.settle(table.counts, table.size, alone)
        if merged.max() == alone.max():
            return cluster
        cluster = merged[cluster]


def _counts(profiles: Profiles, weight: np.ndarray) -> tuple[sp.csr_array, "_Search"]:
    """[profiles, columns]: a column for each cluster of each source, and after those one for each source."""
    profile, source = np.nonzero(profiles.cluster >= 0)
    widths = profiles.cluster.max(axis=0).clip(0) + 1
    column = (np.cumsum(widths) - widths)[source] + profiles.cluster[profile, source]
    places = np.tile(profile, 2), np.append(column, widths.sum() + source)
    counts = sp.csr_array(
        (np.tile(profiles.size[profile], 2), places), (len(profiles.size), widths.sum() + len(widths))
    )

    column_source = np.repeat(np.arange(len(widths)), widths)
    return counts, _Search(column_source, np.append(weight[column_source], -_LINK * weight))


@dataclass(frozen=True, eq=False)
class _Search:
    """`units` are counts, [units, columns], with their `size` and `cluster`.

    Attributes:
        source: int[columns of clusters].
        coefficient: float[columns]. The affinity of two sets is `sum(coefficient * counts * other counts)`.
    """

    source: np.ndarray
    coefficient: np.ndarray

    def settle(self, units: sp.csr_array, size: np.ndarray, cluster: np.ndarray) -> np.ndarray:
        """Move units between clusters until no move gains. Those that had a move are tried again before the rest."""
        everyone = active = np.arange(len(size))
        table = _Table.of(units, size, cluster)
        while True:
            moves = self._moves(units[active], size[active], cluster[active], table)
            moves = moves._replace(unit=active[moves.unit])
            if len(moves.unit):
                active = moves.unit
                moves = self._unspoilt(_compatible(moves, cluster), units)
                cluster, table = self._improved(moves, units, size, cluster, table)
            elif len(active) < len(everyone):
                active = everyone
            else:
                return cluster

    def _unspoilt(self, moves: _Moves, units: sp.csr_array) -> _Moves:
        """Units that join one cluster may repel each other. The worse half stays behind while that costs them much."""
        is_kept, joining = np.ones(len(moves.unit), bool), np.flatnonzero(moves.target != _NOWHERE)
        joining = joining[np.argsort(moves.target[joining], kind="stable")]
        while len(joining):
            target, arrivals = run_numbers(moves.target[joining]), units[moves.unit[joining]]
            mutual = (self._with_itself(_summed(arrivals, target)) - sums(self._with_itself(arrivals), target)) / 2
            count = np.bincount(target)
            is_spoilt = ((count > 1) & (-mutual > _MOST_SPOILT * sums(moves.gain[joining], target)))[target]
            is_worse = np.arange(len(target)) - starts(target)[target] >= count[target] // 2
            is_kept[joining[is_spoilt & is_worse]] = False
            joining = joining[is_spoilt & ~is_worse]
        return moves.take(is_kept)

    def _improved(
        self, moves: _Moves, units: sp.csr_array, size: np.ndarray, cluster: np.ndarray, table: _Table
    ) -> tuple[np.ndarray, _Table]:
        """If the moves together still gain nothing, the better half is tried, down to the best one."""
        while True:
            moved = _after(moves, cluster)
            new_table = _Table.of(units, size, moved)
            if len(moves.unit) == 1 or (new_table.squares - table.squares) @ self.coefficient > 0:
                return moved, new_table
            moves = moves.take(slice(len(moves.unit) // 2))

    def _moves(self, units: sp.csr_array, size: np.ndarray, cluster: np.ndarray, table: _Table) -> _Moves:
        """Each unit's best move, if that gains: into a new cluster, or to one of its `_targets`."""
        unit, target = self._targets(units, size, cluster, table)
        affinity = self._affinity(units, unit, table, target)
        best = winners(unit, affinity)
        best = best[affinity[best] > 0]

        everyone, destination = np.arange(len(size)), np.full(len(size), _NOWHERE)
        gain = self._with_itself(units) - self._affinity(units, everyone, table, cluster)
        destination[unit[best]] = target[best]
        gain[unit[best]] += affinity[best]

        pairs = size * (table.size[cluster] + table.size[destination] * (destination != _NOWHERE))
        return _Moves(everyone, destination, gain).take(gain > _ROUNDING * pairs)

    def _targets(
        self, units: sp.csr_array, size: np.ndarray, cluster: np.ndarray, table: _Table
    ) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of a unit and another cluster: the best few of the `_proposals`, by a lower bound on their affinity.

        The bound has only the links that the proposals stand for, and takes every source to vote on every pair.
        """
        unit, target, linked = self._proposals(units, cluster, table)
        clusters = len(table.size)
        order, pair = sort_with_order(unit * clusters + target)
        linked = sums(linked[order], run_numbers(pair))
        unit, target = np.divmod(pair[starts(pair)], clusters)

        bound = linked - _LINK * size[unit] * table.size[target]
        best = np.sort(np.concatenate(_leaders(unit, bound, _MOST_TARGETS)))
        return unit[best], target[best]

    def _proposals(
        self, units: sp.csr_array, cluster: np.ndarray, table: _Table
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each source proposes, for each unit, the other cluster where most of the unit's companions lie.

        The arrays are the unit, that cluster, and the source's weight times the pairs of those companions and the unit.
        """
        entries = units[:, : len(self.source)].tocoo()
        unit = entries.row.astype(np.int64)
        unit_and_source = run_numbers(unit * len(self.source) + self.source[entries.col])
        largest = winners(unit_and_source, entries.data)  # The source's cluster that has most of the unit.
        unit, column, count = unit[largest], entries.col[largest], entries.data[largest]

        holder, held = table.largest_holders
        place = np.where(holder[0, column] == cluster[unit], 1, 0)  # The second, if the unit is in the first already.
        target = holder[place, column]
        linked = self.coefficient[column] * count * held[place, column]
        exists = target != _NOWHERE
        return unit[exists], target[exists], linked[exists]

    def _with_itself(self, units: sp.csr_array) -> np.ndarray:
        return units.multiply(units) @ self.coefficient

    def _affinity(self, units: sp.csr_array, unit: np.ndarray, table: _Table, target: np.ndarray) -> np.ndarray:
        """Of each `unit` with its `target` cluster. Only the unit's own columns are looked up."""
        pair, entry = ranges(units.indptr[unit], units.indptr[unit + 1])
        column = units.indices[entry]
        products = units.data[entry] * table.at(target[pair], column)
        return sums(self.coefficient[column] * products, pair, len(unit))


def _summed(units: sp.csr_array, cluster: np.ndarray) -> sp.csr_array:
    shape = cluster.max(initial=-1) + 1, len(cluster)
    return sp.csr_array((np.ones(len(cluster), np.int64), (cluster, np.arange(len(cluster)))), shape) @ units


def _leaders(group: np.ndarray, score: np.ndarray, places: int) -> list[np.ndarray]:
    """The indices of the best element of each run of a sorted `group`, then those of the second best, and so on."""
    leaders, remaining = [], np.arange(len(group))
    for _ in range(places):
        best = winners(group[remaining], score[remaining])
        leaders.append(remaining[best])
        remaining = np.delete(remaining, best)
    return leaders


def _compatible(moves: _Moves, cluster: np.ndarray) -> _Moves:
    """From the best, the moves that can be made together. A cluster gives or receives, as its best move has it."""
    moves = moves.take(np.argsort(-moves.gain.astype(np.float32), kind="stable"))  # Rounding error settles no tie.
    origin, is_joining = cluster[moves.unit], moves.target != _NOWHERE
    priority = -np.arange(len(origin))
    giving = maxima(priority, origin, len(cluster))
    receiving = maxima(priority[is_joining], moves.target[is_joining], len(cluster))
    gives = giving > receiving
    return moves.take(gives[origin] & ~(is_joining & gives[moves.target]))


def _after(moves: _Moves, cluster: np.ndarray) -> np.ndarray:
    moved = cluster.copy()
    moved[moves.unit] = np.where(moves.target == _NOWHERE, cluster.max() + 1 + moves.unit, moves.target)
    return ranks(moved)
