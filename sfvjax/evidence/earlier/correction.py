"""The correction that `Learned` evidence had in files up to version 7. Its constants are part of their format."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, logit

from sfvjax._util.columns import positions
from sfvjax._util.segments import maxima, ranks, sums
from sfvjax.errors import InputError
from sfvjax.evidence.protocol import CandidateScores
from sfvjax.evidence.stored import check_array, check_names

_CORRECTED_MARGIN = 1e-9  # A corrected probability stays this far from 0 and 1, where the log loss is infinite.
_UNCORRECTED_MARGIN = 1e-6  # Bounds the log-odds at about 14, so that a correction can still overturn them.
_FEATURES = 22  # The columns of `_features`.
_FEATURE_SCALE = 0.5  # Narrows the prior on the features with a wide range, and on the copies for lists.
_VOTE_SMOOTHING = 0.1  # Keeps a ratio of votes defined in a slot that has only denials.
_MOST_TRUST = 5.0  # Without this bound, the penalty on an uncited row would swamp the other features.
_PROVENANCE_WEIGHT = 2.0  # A source's rate of right citations is judged, so it outweighs a row's other trust.


@dataclass(frozen=True)
class Correction:
    """What is added to each candidate's log-odds:

        logit(p) = logit(uncorrected p) + sum over the blocks of design matrix @ parameters

    The parameters belong to features of a candidate, to sources, to slot types, and to a source within a slot type.
    A source or a type that training never saw has 0.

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

    def __call__(self, scores: CandidateScores) -> CandidateScores:
        """The scores with their probabilities, the rows' trust and the claims' contributions corrected."""
        scores = _with_provenance(scores, self.provenance)
        table = scores.table
        blocks = _design_matrices(scores, len(self.claim), self.types, with_pairs=bool(self.claim_in_type))
        parts = {name: block @ np.array(getattr(self, name), float) for name, block in blocks.items()}
        by_claim = parts["claim"] + parts["confidence"] + parts["claim_in_type"]
        change = parts["features"] + parts["type"] + sums(by_claim, table.candidate) + parts["presence"][table.slot]
        probability = expit(_uncorrected_log_odds(scores) + change).clip(_CORRECTED_MARGIN, 1 - _CORRECTED_MARGIN)
        return replace(scores, probability=probability, contribution=scores.contribution + by_claim)


def _uncorrected_log_odds(scores: CandidateScores) -> np.ndarray:
    """float[candidates]: the log-odds to be corrected."""
    return logit(scores.probability.clip(_UNCORRECTED_MARGIN, 1 - _UNCORRECTED_MARGIN))


def _design_matrices(
    scores: CandidateScores, sources: int, types: list[str], with_pairs: bool
) -> dict[str, sp.csr_array]:
    """For each block, a matrix with a column for each parameter. Without `with_pairs`, the last block has none.

    The rows of "features" and "type" are candidates, those of "presence" are slots, and the others' are claims.
    """
    table = scores.table
    source, slot_type = scores.source_index[table.source], positions(types, table.slots["type"])[table.slot]
    claim_type = slot_type[table.candidate]
    pair = np.where((source < 0) | (claim_type < 0), -1, source * len(types) + claim_type)

    def matrix(entries: np.ndarray, column: np.ndarray, width: int, row: np.ndarray | None = None) -> sp.csr_array:
        row = np.arange(len(entries)) if row is None else row
        used = (column >= 0) & (column < width)
        return sp.csr_array((entries[used], (row[used], column[used])), (row.max() + 1, width))

    return {
        "features": sp.csr_array(_features(scores)),
        "claim": matrix(scores.vote, source, sources),
        "confidence": matrix(scores.vote * scores.rank, source, sources),
        "presence": matrix(scores.reply_weight, scores.source_index[table.reply_source], sources, row=table.reply_slot),
        "type": matrix(np.ones(len(slot_type)), slot_type, len(types)),
        "claim_in_type": matrix(scores.vote, pair, sources * len(types) if with_pairs else 0),
    }


def _with_provenance(scores: CandidateScores, provenance: list[float]) -> CandidateScores:
    """The scores, with each source's rate of right citations added to its rows' trust."""
    table = scores.table
    log_odds = np.append(provenance, 0)[scores.source_index[table.source[table.claim]]]
    return replace(scores, trust=scores.trust + _PROVENANCE_WEIGHT * log_odds)


def _features(scores: CandidateScores) -> np.ndarray:
    """[candidates, features]: eleven, and the same again for lists alone."""
    table, log_odds, vote = scores.table, _uncorrected_log_odds(scores), scores.vote
    votes, voters = sums(vote, table.candidate), sums(scores.reply_weight, table.reply_slot)[table.slot]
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
        sums(vote * scores.rank, table.candidate) / (1 + votes),
        sums(vote * (2 * table.confidence - 1), table.candidate) / voters,
        _FEATURE_SCALE * maxima(scores.trust, table.row_candidate).clip(-_MOST_TRUST, _MOST_TRUST),
        log_documents,
    ]
    return np.stack([*shared, *(_FEATURE_SCALE * table.is_list * feature for feature in shared)], axis=1)


def require_correction(learned: Correction | None) -> None:
    if learned is None:
        raise InputError("The fitted estimates are not valid: they have no `learned` correction.")
