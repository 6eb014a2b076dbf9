"""Find families of sources that are near-copies of each other, from the overlap of their claims."""

import numpy as np
import polars as pl
import scipy.sparse as sp
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform

from sfvjax._util.segments import sums
from sfvjax.data.table import ClaimTable

MIN_SHARED = 20  # Agreement in fewer slots is never taken for copying.
MAX_SOURCES = 2000  # Only so many, the most active, are compared.
MAX_PAIRS = 5e7
TIMES_TYPICAL = 1.5  # A higher factor spares more good independent sources, but misses the looser teams.
SMALL_POOL = 3
ALWAYS_RELATED, COPY = 0.85, 0.97


def families(table: ClaimTable, detect: bool) -> tuple[np.ndarray, np.ndarray]:
    """int[sources], twice: the first member of each source's family, and of its set of all but exact copies.

    Two sources are related if their overlap is well above what each has with a typical source. Families are
    clusters of related sources, by average linkage. The sources of one `group` are always together.
    """
    replies = np.bincount(table.reply_source, minlength=len(table.sources))
    active = np.argsort(-replies, kind="stable")[:MAX_SOURCES]
    active = np.sort(active[replies[active] >= MIN_SHARED])
    if not detect or len(active) < 2:
        return _merged(table, active, np.arange(len(active))), _merged(table, active, np.arange(len(active)))
    overlap, shared = _overlap(table, active)

    def clusters(excess: np.ndarray) -> np.ndarray:
        distance = squareform(1 - np.where(shared >= MIN_SHARED, excess, -0.2), checks=False)
        return fcluster(linkage(distance, "average"), 1, "distance")

    typical = np.ma.median(np.ma.array(overlap, mask=(shared < 5) | np.eye(len(active), dtype=bool)), axis=1).filled(0)
    # Among few distinct sources, what is typical is hardly known.
    distinct = clusters(overlap - ALWAYS_RELATED).max()
    usual = np.maximum(0.05 + TIMES_TYPICAL * np.maximum.outer(typical, typical), SMALL_POOL / distinct)
    usual = np.minimum(usual, ALWAYS_RELATED)
    excess = overlap - usual - 2 * np.sqrt(usual * (1 - usual) / shared.clip(1))
    return _merged(table, active, clusters(excess)), _merged(table, active, clusters(overlap - COPY))


def _overlap(table: ClaimTable, active: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Jaccard's index of two sources' answers in the slots that both answer, and how many slots that is.

    An answer that most sources give counts little.
    """
    answering = np.bincount(table.reply_slot)
    others = (sums(table.is_response, table.candidate) - 1).clip(0) / (answering[table.slot] - 1).clip(1)
    stride = int(np.ceil((answering.astype(float) ** 2).sum() / MAX_PAIRS))
    used = table.is_response & (table.claim_slot % stride == 0)
    source, candidate, slot = table.source[used], table.candidate[used], table.claim_slot[used]
    rarity = 1 - 0.9 * others[candidate]

    def matrix(entries: np.ndarray, column: np.ndarray) -> sp.csr_array:
        return sp.csr_array((entries, (source, column)), (len(table.sources), len(table.slot)))[active]

    answers, mass = matrix(np.sqrt(rarity), candidate), matrix(rarity, slot)
    present = mass.sign()
    both, own = (answers @ answers.T).toarray(), (mass @ present.T).toarray()
    return both / (own + own.T - both).clip(1e-9), (present @ present.T).toarray()


def _merged(table: ClaimTable, active: np.ndarray, cluster: np.ndarray) -> np.ndarray:
    """Join the clusters with the declared groups."""
    count = len(table.sources)
    source, label = active, cluster.astype(np.intp)
    if "group" in table.rows.columns:
        groups = table.rows.select(pl.col("source").to_physical(), pl.col("group").rank("dense")).drop_nulls().unique()
        source, label = np.append(source, groups["source"]), np.append(label, count + groups["group"].to_numpy())
    size = count + label.max(initial=0) + 1
    _, part = connected_components(sp.csr_array((np.ones(len(source)), (source, count + label)), (size, size)))
    _, first, which = np.unique(part[:count], return_index=True, return_inverse=True)
    return first[which]
