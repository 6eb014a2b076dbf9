"""Find the families among the sources of a table: from their agreement, from labels, and from a `group` column.

`sfvjax.weights.dependence` reads the agreements. Among a few sources, copies of a poor one look like perfect ones. Only
labels tell those apart: they show the errors.
"""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from sfvjax._util.segments import maxima, ranks, sums
from sfvjax.data.table import ClaimTable
from sfvjax.evidence.pooled.classes import Classes
from sfvjax.evidence.pooled.stored import check_array
from sfvjax.weights.dependence import Dependence, linked, mean_within

_MOST_SOURCES = 500  # Only so many, the most active, are compared.
_MOST_PAIRS = 2e7  # Of replies to one slot. Beyond it, a regular sample of the slots is compared.
_LEAST_OVERLAP = 8  # A source that shares fewer answers with every other is not compared.
_DENSE_SHARE = 0.1  # A fuller matrix is multiplied faster as a dense one.
_LEAST_SHOWN_CORRELATION = 0.6  # Hard slots alone make the errors of unrelated sources correlate, but less than this.


@dataclass(frozen=True)
class Families:
    """Each source's family.

    Attributes:
        first: [sources], the first member of its family.
        correlation: [sources], that of the errors of any two members. It is 1 for a declared `group`.
    """

    first: list[int]
    correlation: list[float]

    @classmethod
    def fit(cls, table: ClaimTable, classes: Classes, detect: bool, label: np.ndarray | None = None) -> "Families":
        """`label` is float[candidates]: 1, 0, or NaN where there is none."""
        family, correlation = np.arange(len(table.sources)), np.zeros(len(table.sources))
        if detect:
            members, cluster, member_correlation = _detect(table, classes)
            family[members] = len(family) + cluster
            correlation[members] = member_correlation
        if detect and label is not None:
            members, cluster, member_correlation = _detect_by_labels(table, label, np.flatnonzero(correlation == 0))
            family[members] = 2 * len(family) + cluster
            correlation[members] = member_correlation
        found = _families(family, correlation)
        return _with_groups(table, found) if "group" in table.rows.columns else found

    def joined(self, others: "Families") -> "Families":
        """Sources that are of one family in either are of one in the result."""
        correlation = np.maximum(self.correlation, others.correlation)
        return self.linked(np.arange(len(self.first)), np.array(others.first), correlation)

    def linked(self, member: np.ndarray, group: np.ndarray, correlation: np.ndarray) -> "Families":
        """Also join the members of each numbered group. A family gets the highest `correlation` of its sources."""
        count = len(self.first)
        # A graph that links each source to a node for its family, and to one for each of its groups.
        source, node = np.append(np.arange(count), member), count + np.append(self.first, count + group)
        links = sp.csr_array((np.ones(len(source)), (source, node)), (node.max() + 1, node.max() + 1))
        family = connected_components(links)[1][:count]
        return _families(family, maxima(correlation, family)[family])

    def check(self, sources: int) -> None:
        check_array("first", self.first, (sources,), least=0, most=sources - 1)
        check_array("correlation", self.correlation, (sources,), least=0, most=1)


def _families(family: np.ndarray, correlation: np.ndarray) -> Families:
    """From any numbering of the sources' families."""
    _, first, place = np.unique(family, return_index=True, return_inverse=True)
    return Families(first[place].tolist(), correlation.round(9).tolist())


def _detect(table: ClaimTable, classes: Classes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sources that are in a family, and for each its cluster and its correlation."""
    answers = sums(table.is_response, table.source)
    active = np.sort(np.argsort(-answers, kind="stable")[:_MOST_SOURCES])
    agreement, overlap, open_share = _agreements(table, classes, active)
    compared = overlap.max(axis=1) >= _LEAST_OVERLAP
    if compared.sum() <= 3:
        return active[:0], active[:0], np.zeros(0)
    active, agreement, overlap = active[compared], agreement[compared][:, compared], overlap[compared][:, compared]

    dependence = Dependence.fit(agreement, overlap)
    correlation = dependence.correlation(open_share)[dependence.family]
    related = correlation > 0
    return active[related], dependence.family[related], correlation[related]


def _detect_by_labels(table: ClaimTable, label: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, ...]:
    """As `_detect`, among these sources, from the wrong answers that they share in labelled single-valued slots.

    The correlation is Cohen's kappa for making the same error, as if any two independent errors were the same.
    """
    used = table.is_response & ~np.isnan(label)[table.candidate] & ~table.is_list[table.candidate]
    source, candidate = table.source[used], table.candidate[used]
    answers = np.bincount(source, minlength=len(table.sources))[sources]
    sources = np.sort(
        sources[np.argsort(-answers, kind="stable")[: min(_MOST_SOURCES, (answers >= _LEAST_OVERLAP).sum())]]
    )
    if len(sources) < 2:
        return sources[:0], sources[:0], np.zeros(0)

    def by_source(column: np.ndarray, entries: np.ndarray) -> sp.csr_array:
        return sp.csr_array((entries, (source, column)), (len(table.sources), column.max() + 1))[sources].sign()

    is_wrong, slot = 1 - label[candidate], table.slot[candidate]
    replied, errors = by_source(slot, np.ones(len(slot))), by_source(candidate, is_wrong)
    shared, own = _products(replied, replied), _products(by_source(slot, is_wrong), replied)
    by_chance = own * own.T / shared.clip(1)
    kappa = ((_products(errors, errors) - by_chance) / ((own + own.T) / 2 - by_chance).clip(1)).clip(0, 1)
    # Few errors say little, and so do few right answers.
    informative = np.minimum(own, own.T).clip(max=shared - np.maximum(own, own.T))
    cluster = linked(kappa - 1 / np.sqrt(informative + 1), _LEAST_SHOWN_CORRELATION)
    related = np.bincount(cluster)[cluster] > 1
    return sources[related], cluster[related], mean_within(kappa, cluster)[cluster[related]]


def _agreements(table: ClaimTable, classes: Classes, active: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The correlation of each two sources' answers, on the entities that both speak of.

    Returns:
        The correlations; how many answers each rests on, which is 0 for a source and itself; and the share of all
        answers that are not classes.
    """
    replies_by_slot = np.bincount(table.reply_slot).clip(max=_MOST_SOURCES).astype(float)
    stride = math.ceil((replies_by_slot**2).sum() / _MOST_PAIRS)
    used = table.is_response & (table.claim_slot % stride == 0)
    source, candidate, slot = table.source[used], table.candidate[used], table.claim_slot[used]

    def by_source(column: np.ndarray, entries: np.ndarray | float = 1.0) -> sp.csr_array:
        shape = len(table.sources), column.max(initial=0) + 1
        return sp.csr_array((np.broadcast_to(entries, len(source)), (source, column)), shape)[active]

    answers, by_entity = by_source(candidate), by_source(ranks(table.slots["entity"])[slot])
    same, own = _products(answers, answers), _products(by_entity, by_entity.sign())
    is_class = classes.columns(table)[candidate] < classes.other
    if is_class.any():
        replied, frequencies = by_source(slot).sign(), by_source(*_class_frequencies(table, classes, used))
        shared, chance = _products(replied, replied), _products(frequencies, frequencies)
        same, own = same - shared * chance, (own - shared * np.diag(chance)[:, None]).clip(0)
    overlap = np.sqrt(own * own.T)
    np.fill_diagonal(overlap, 0)
    agreement = (same / overlap.clip(1e-9)).clip(-1, 1) * (overlap > 0)
    return agreement, overlap, 1 - is_class.sum() / max(len(is_class), 1)


def _products(left: sp.csr_array, right: sp.csr_array) -> np.ndarray:
    """`left @ right.T`."""
    if left.nnz > _DENSE_SHARE * math.prod(left.shape):
        return left.toarray() @ right.toarray().T
    return (left @ right.T).toarray()


def _class_frequencies(table: ClaimTable, classes: Classes, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A column and an entry for each used claim. Two sources' rows then multiply to their chance of agreeing."""
    label_sets = classes.label_sets(table)
    label_set, column = label_sets[table.claim_slot[used]], classes.columns(table)[table.candidate[used]]
    source_in_set = ranks(label_set * len(table.sources) + table.source[used])
    set_share = np.bincount(label_sets)[label_set] / len(label_sets)
    entry = (column < classes.other) * np.sqrt(set_share) / np.bincount(source_in_set)[source_in_set]
    return label_set * (classes.other + 1) + column, entry


def _with_groups(table: ClaimTable, families: Families) -> Families:
    """Join the families with the declared groups."""
    groups = table.rows.select(pl.col("source").to_physical(), pl.col("group").rank("dense")).drop_nulls().unique()
    member, group = groups["source"].to_numpy().astype(np.intp), groups["group"].to_numpy().astype(np.intp)
    declared = sums(np.bincount(group)[group] > 1, member, len(table.sources)) > 0
    return families.linked(member, group, np.maximum(families.correlation, declared))
