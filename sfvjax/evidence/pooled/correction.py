"""What training labels add to the pooled evidence: a correction to each candidate's log-odds.

The correction is linear in its parameters, which are all 0 at first. They belong to features of a candidate, to
sources, to slot types, and to a source within a slot type. A source or type that training never saw keeps 0.
"""

import numpy as np
import polars as pl
import scipy.sparse as sp
from scipy.special import expit, logit

from sfvjax._util.segments import maxima, ranks, sums, winners
from sfvjax.data.claims import Gold
from sfvjax.data.table import positions
from sfvjax.evidence.pooled.estimates import Correction
from sfvjax.evidence.pooled.pool import Pool

# Each block of parameters, with the standard deviation of its prior.
SPREADS = {"features": 1.0, "claim": 0.5, "confidence": 0.5, "presence": 0.2, "type": 0.6, "claim_in_type": 0.4}
MARGIN = 1e-9  # A corrected probability stays this far from 0 and 1.


def start(pool: Pool) -> np.ndarray:
    """float[candidates]: the log-odds to be corrected."""
    return logit(pool.probability.clip(1e-6, 1 - 1e-6))


def design(pool: Pool, trust: np.ndarray, sources: int, types: list[str], with_pairs: bool) -> dict[str, sp.csr_array]:
    """For each block, a matrix [candidates, parameters]. Without `with_pairs`, the last block is empty."""
    t, table = pool.testimony, pool.testimony.table
    count, source, said = len(table.slot), pool.known[table.source], t.voice * t.strength
    kind = positions(types, table.slots["type"])[table.slot]
    pair = np.where((source < 0) | (kind[table.candidate] < 0), -1, source * len(types) + kind[table.candidate])
    pairs = sources * len(types) if with_pairs else 0

    def matrix(entries: np.ndarray, row: np.ndarray, column: np.ndarray, width: int) -> sp.csr_array:
        used = (column >= 0) & (column < width)
        return sp.csr_array((entries[used], (row[used], column[used])), (count, width))

    return {
        "features": sp.csr_array(_features(pool, trust)),
        "claim": matrix(said, table.candidate, source, sources),
        "confidence": matrix(said * t.rank, table.candidate, source, sources),
        "presence": matrix(t.share[table.reply_source], table.reply_slot, pool.known[table.reply_source], sources),
        "type": matrix(np.ones(count), np.arange(count), kind, len(types)),
        "claim_in_type": matrix(said, table.candidate, pair, pairs),
    }


def corrected(pool: Pool, learned: Correction) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate's probability before the constraints, and each row's trust."""
    trust = row_trust(pool, learned.provenance)
    blocks = design(pool, trust, len(learned.claim), learned.types, with_pairs=bool(learned.claim_in_type))
    parts = {name: block @ np.array(getattr(learned, name), float) for name, block in blocks.items()}
    parts["presence"] = parts["presence"][pool.testimony.table.slot]  # Its rows are slots.
    return expit(start(pool) + sum(parts.values())).clip(MARGIN, 1 - MARGIN), trust


def fit_provenance(pool: Pool, gold: Gold, label: np.ndarray, sources: int) -> tuple[list[float], np.ndarray]:
    """How often each source cites a true value rightly, in log-odds; and the labels that the best citations earn.

    Without provenance on both sides, these are zeros and the labels as they were.
    """
    table, keys = pool.testimony.table, ["entity", "slot", "value", "provenance"]
    if "provenance" not in gold.rows.columns or "provenance" not in table.rows.columns:
        return [0.0] * sources, label
    rows = table.rows.select(keys).cast(pl.String).with_row_index()
    right = np.zeros(len(rows))
    right[rows.join(gold.rows, on=keys, how="semi")["index"]] = 1
    candidate, source = table.row_candidate, pool.known[table.source[table.claim]]
    used = (label[candidate] == 1) & (source >= 0)
    mean = (right[used].sum() + 1) / (used.sum() + 2)
    rate = (sums(right[used], source[used], sources) + 10 * mean) / (np.bincount(source[used], minlength=sources) + 10)
    odds = (logit(rate) - logit(mean)).tolist()
    return odds, label * right[winners(candidate, row_trust(pool, odds))]


def row_trust(pool: Pool, provenance: list[float]) -> np.ndarray:
    table = pool.testimony.table
    weight = pool.testimony.constants.provenance_weight
    return pool.trust + weight * np.append(provenance, 0)[pool.known[table.source[table.claim]]]


def _features(pool: Pool, trust: np.ndarray) -> np.ndarray:
    """[candidates, features]. Their order is part of the model's format."""
    t, table, odds = pool.testimony, pool.testimony.table, start(pool)
    scale, smoothing, most_trust = t.constants.feature_scale, t.constants.vote_smoothing, t.constants.most_trust
    said, row_candidate = t.voice * t.strength, table.row_candidate
    votes, voters = sums(said, table.candidate), sums(t.share[table.reply_source], table.reply_slot)[table.slot]
    documents = np.zeros(len(odds))
    if "document" in table.rows.columns:
        cited = np.unique(row_candidate * len(trust) + ranks(table.rows["document"]))
        documents = np.log(np.bincount(cited // len(trust)))
    shared = [
        np.ones(len(odds)),
        scale * odds,
        np.arcsinh(odds),
        np.log1p(votes),
        votes / voters,
        (votes + smoothing) / (maxima(votes, table.slot)[table.slot] + smoothing),
        np.log(np.bincount(table.slot))[table.slot],
        sums(said * t.rank, table.candidate) / (1 + votes),
        sums(said * (2 * table.confidence - 1), table.candidate) / voters,
        scale * maxima(trust, row_candidate).clip(-most_trust, most_trust),
        documents,
    ]
    return np.stack([*shared, *(scale * table.is_list * feature for feature in shared)], axis=1)
