"""What `Learned` adds to the pooled evidence: a correction to each candidate's log-odds.

The correction is linear in its parameters, which are all 0 at first. They belong to features of a candidate, to
sources, to slot types, and to a source within a slot type. A source or type that training never saw keeps 0.

The features and their constants are part of the model's format: a stored correction is applied to exactly these.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import scipy.sparse as sp
from scipy.special import expit, logit

from sfvjax._util.columns import positions
from sfvjax._util.segments import maxima, ranks, sums, winners
from sfvjax.data.claims import Gold
from sfvjax.evidence.pooled.stored import check_array, check_names
from sfvjax.evidence.pooled.weighed import Weighed

MARGIN = 1e-9  # A corrected probability stays this far from 0 and 1.
_START_MARGIN = 1e-6
_FEATURES = 22
_FEATURE_SCALE = 0.5  # On the features with a wide range, and on the copies for lists.
_VOTE_SMOOTHING = 0.1
_MOST_TRUST = 5.0
_PROVENANCE_WEIGHT = 2.0  # In a row's trust, of its source's record of right citations.
_PRIOR_CITATIONS = 10


@dataclass(frozen=True)
class Correction:
    """The correction's parameters. `design` gives each block's meaning.

    Attributes:
        types: The slot types that training saw.
        provenance: [sources], the log-odds that its citation of a true value is right.
        features: [features].
        claim, confidence, presence: [sources].
        type: [types].
        claim_in_type: [sources x types], or empty if there would be too many.
    """

    types: list[str]
    provenance: list[float]
    features: list[float]
    claim: list[float]
    confidence: list[float]
    presence: list[float]
    type: list[float]
    claim_in_type: list[float]

    def check(self, sources: int) -> None:
        check_names("types", self.types, least=1)
        check_array("features", self.features, (_FEATURES,))
        check_array("type", self.type, (len(self.types),))
        check_array("claim_in_type", self.claim_in_type, (sources * len(self.types) if self.claim_in_type else 0,))
        for name in ("provenance", "claim", "confidence", "presence"):
            check_array(name, getattr(self, name), (sources,))

    def laid_over(self, known: np.ndarray, types: list[str]) -> "Correction":
        """The same correction for these slot types, and for sources whose places among ours are `known`, or -1."""
        own_type, by_source = positions(self.types, pl.Series(types)), ("provenance", "claim", "confidence", "presence")
        blocks = {name: np.append(getattr(self, name), 0)[known] for name in by_source}
        blocks["type"] = np.append(self.type, 0)[own_type]
        if self.claim_in_type:
            pairs = np.pad(np.reshape(self.claim_in_type, (-1, len(self.types))), (0, 1))
            blocks["claim_in_type"] = pairs[np.ix_(known, own_type)].ravel()
        return replace(self, types=types, **{name: block.tolist() for name, block in blocks.items()})

    def __call__(self, weighed: Weighed) -> Weighed:
        """The evidence with its probabilities, its rows' trust and its claims' contributions corrected."""
        table, weighed = weighed.table, with_provenance(weighed, self.provenance)
        blocks = design(weighed, len(self.claim), self.types, with_pairs=bool(self.claim_in_type))
        parts = {name: block @ np.array(getattr(self, name), float) for name, block in blocks.items()}
        by_claim = parts["claim"] + parts["confidence"] + parts["claim_in_type"]
        change = parts["features"] + parts["type"] + sums(by_claim, table.candidate) + parts["presence"][table.slot]
        probability = expit(start(weighed) + change).clip(MARGIN, 1 - MARGIN)
        return replace(weighed, probability=probability, contribution=weighed.contribution + by_claim)


def start(weighed: Weighed) -> np.ndarray:
    """float[candidates]: the log-odds to be corrected."""
    return logit(weighed.probability.clip(_START_MARGIN, 1 - _START_MARGIN))


def design(weighed: Weighed, sources: int, types: list[str], with_pairs: bool) -> dict[str, sp.csr_array]:
    """For each block, a matrix with a column for each parameter. Without `with_pairs`, the last block has none.

    The rows of "features" and "type" are candidates, those of "presence" are slots, and the others' are claims.
    """
    table = weighed.table
    source, slot_type = weighed.known[table.source], positions(types, table.slots["type"])[table.slot]
    claim_type = slot_type[table.candidate]
    pair = np.where((source < 0) | (claim_type < 0), -1, source * len(types) + claim_type)

    def matrix(entries: np.ndarray, column: np.ndarray, width: int, row: np.ndarray | None = None) -> sp.csr_array:
        row = np.arange(len(entries)) if row is None else row
        used = (column >= 0) & (column < width)
        return sp.csr_array((entries[used], (row[used], column[used])), (row.max() + 1, width))

    return {
        "features": sp.csr_array(_features(weighed)),
        "claim": matrix(weighed.vote, source, sources),
        "confidence": matrix(weighed.vote * weighed.rank, source, sources),
        "presence": matrix(weighed.voter, weighed.known[table.reply_source], sources, row=table.reply_slot),
        "type": matrix(np.ones(len(slot_type)), slot_type, len(types)),
        "claim_in_type": matrix(weighed.vote, pair, sources * len(types) if with_pairs else 0),
    }


def fit_provenance(weighed: Weighed, gold: Gold, label: np.ndarray, sources: int) -> tuple[list[float], np.ndarray]:
    """How often each source cites a true value rightly, in log-odds; and the labels that the best citations earn.

    Without provenance on both sides, these are zeros and the labels as they were.
    """
    table, keys = weighed.table, ["entity", "slot", "value", "provenance"]
    if "provenance" not in gold.rows.columns or "provenance" not in table.rows.columns:
        return [0.0] * sources, label
    rows = table.rows.select(keys).cast(pl.String).with_row_index()
    is_right = np.zeros(len(rows))
    is_right[rows.join(gold.rows, on=keys, how="semi")["index"]] = 1
    candidate, source = table.row_candidate, weighed.known[table.source[table.claim]]
    used = (label[candidate] == 1) & (source >= 0)
    pool_rate = (is_right[used].sum() + 1) / (used.sum() + 2)
    right, cited = sums(is_right[used], source[used], sources), np.bincount(source[used], minlength=sources)
    rate = (right + _PRIOR_CITATIONS * pool_rate) / (cited + _PRIOR_CITATIONS)
    log_odds = (logit(rate) - logit(pool_rate)).tolist()
    return log_odds, label * is_right[winners(candidate, with_provenance(weighed, log_odds).trust)]


def with_provenance(weighed: Weighed, provenance: list[float]) -> Weighed:
    """The evidence, with each source's record of right citations added to its rows' trust."""
    table = weighed.table
    record = np.append(provenance, 0)[weighed.known[table.source[table.claim]]]
    return replace(weighed, trust=weighed.trust + _PROVENANCE_WEIGHT * record)


def _features(weighed: Weighed) -> np.ndarray:
    """[candidates, features]: eleven, and the same again for lists alone."""
    table, log_odds, vote = weighed.table, start(weighed), weighed.vote
    votes, voters = sums(vote, table.candidate), sums(weighed.voter, table.reply_slot)[table.slot]
    voters = voters + (voters == 0)
    log_documents = np.zeros(len(log_odds))
    if "document" in table.rows.columns:
        cited = np.unique(table.row_candidate * len(table.rows) + ranks(table.rows["document"]))
        log_documents = np.log(np.bincount(cited // len(table.rows)))
    shared = [
        np.ones(len(log_odds)),
        _FEATURE_SCALE * log_odds,
        np.arcsinh(log_odds),
        np.log1p(votes),
        votes / voters,
        (votes + _VOTE_SMOOTHING) / (maxima(votes, table.slot)[table.slot] + _VOTE_SMOOTHING),
        np.log(np.bincount(table.slot))[table.slot],
        sums(vote * weighed.rank, table.candidate) / (1 + votes),
        sums(vote * (2 * table.confidence - 1), table.candidate) / voters,
        _FEATURE_SCALE * maxima(weighed.trust, table.row_candidate).clip(-_MOST_TRUST, _MOST_TRUST),
        log_documents,
    ]
    return np.stack([*shared, *(_FEATURE_SCALE * table.is_list * feature for feature in shared)], axis=1)
