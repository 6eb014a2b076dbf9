"""What stored estimates of every format share: a correction, trust in rows, confidence curves, and their checks.

The functions and constants here are part of the file format. A stored number is applied to exactly these, so a change
here changes the answers of models that users have saved. Estimates may come from a damaged file, and each check then
raises `InputError`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import msgspec
import numpy as np
import polars as pl
import scipy.sparse as sp
from scipy.special import expit, logit

from sfvjax._util.columns import positions
from sfvjax._util.segments import maxima, ranks, sums
from sfvjax.data.table import ClaimTable
from sfvjax.errors import InputError
from sfvjax.evidence.protocol import CandidateScores

State = TypeVar("State")
Curve = list[list[float]]  # Confidences from 0 to 1, and their ranks from -1 to 1, to interpolate between.

TOO_OLD_FOR_A_PRIOR = (
    "This model's file is of an earlier version, which does not say how many answers it rests on, so it cannot be a "
    "prior. Fit it again from its claims."
)

CORRECTED_MARGIN = 1e-9  # A corrected probability stays this far from 0 and 1, where the log loss is infinite.
_UNCORRECTED_MARGIN = 1e-6  # Bounds the log-odds at about 14, so that a correction can still overturn them.
_FEATURES = 22  # The columns of `_features`.
_FEATURE_SCALE = 0.5  # Narrows the prior on the features with a wide range, and on the copies for lists.
_VOTE_SMOOTHING = 0.1  # Keeps a ratio of votes defined in a slot that has only denials.
_MOST_TRUST = 5.0  # Without this bound, the penalty on an uncited row would swamp the other features.
_PROVENANCE_WEIGHT = 2.0  # A source's rate of right citations is judged, so it outweighs a row's other trust.
_BINS = 2**16 - 1  # NumPy sorts integers of 16 bits by radix.


@dataclass(frozen=True)
class Correction:
    """What `Learned` adds to each candidate's log-odds:

        logit(p) = logit(uncorrected p) + sum over the blocks of design matrix @ parameters

    The parameters belong to features of a candidate, to sources, to slot types, and to a source within a slot type.
    They are all 0 at first, and a source or a type that training never saw keeps 0.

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

    def reindexed(self, source_index: np.ndarray, types: list[str]) -> "Correction":
        """The same correction for these slot types, and for sources with these indices among ours, or -1."""
        own_type, by_source = positions(self.types, pl.Series(types)), ("provenance", "claim", "confidence", "presence")
        blocks = {name: np.append(getattr(self, name), 0)[source_index] for name in by_source}
        blocks["type"] = np.append(self.type, 0)[own_type]
        if self.claim_in_type:
            pairs = np.pad(np.reshape(self.claim_in_type, (-1, len(self.types))), (0, 1))
            blocks["claim_in_type"] = pairs[np.ix_(source_index, own_type)].ravel()
        return replace(self, types=types, **{name: block.tolist() for name, block in blocks.items()})

    def __call__(self, scores: CandidateScores) -> CandidateScores:
        """The scores with their probabilities, the rows' trust and the claims' contributions corrected."""
        scores = with_provenance(scores, self.provenance)
        table = scores.table
        blocks = design_matrices(scores, len(self.claim), self.types, with_pairs=bool(self.claim_in_type))
        parts = {name: block @ np.array(getattr(self, name), float) for name, block in blocks.items()}
        by_claim = parts["claim"] + parts["confidence"] + parts["claim_in_type"]
        change = parts["features"] + parts["type"] + sums(by_claim, table.candidate) + parts["presence"][table.slot]
        probability = expit(uncorrected_log_odds(scores) + change).clip(CORRECTED_MARGIN, 1 - CORRECTED_MARGIN)
        return replace(scores, probability=probability, contribution=scores.contribution + by_claim)


def uncorrected_log_odds(scores: CandidateScores) -> np.ndarray:
    """float[candidates]: the log-odds to be corrected."""
    return logit(scores.probability.clip(_UNCORRECTED_MARGIN, 1 - _UNCORRECTED_MARGIN))


def design_matrices(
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


def with_provenance(scores: CandidateScores, provenance: list[float]) -> CandidateScores:
    """The scores, with each source's rate of right citations added to its rows' trust."""
    table = scores.table
    log_odds = np.append(provenance, 0)[scores.source_index[table.source[table.claim]]]
    return replace(scores, trust=scores.trust + _PROVENANCE_WEIGHT * log_odds)


def _features(scores: CandidateScores) -> np.ndarray:
    """[candidates, features]: eleven, and the same again for lists alone."""
    table, log_odds, vote = scores.table, uncorrected_log_odds(scores), scores.vote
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


@dataclass(frozen=True)
class TrustWeights:
    """A row's trust is the log of the support for its spelling, plus these terms.

    Attributes:
        precision: The weight of the log-odds of its source's precision. A source that is often wrong can still cite
            well when it is right.
        confidence: The weight of its confidence's rank.
        citation: The weight of the log of the support for its document.
        date: What it gains for a full date in ISO form.
        date_omissions: So many unknown parts of a date would cancel that gain.
        uncited: What it loses if it cites nothing or denies the value.
    """

    precision: float
    confidence: float
    citation: float
    date: float
    date_omissions: float
    uncited: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_array(name, value, (), least=1 if name == "date_omissions" else 0)


def row_trust(
    table: ClaimTable, rank: np.ndarray, precision: np.ndarray, independence: np.ndarray, weights: TrustWeights
) -> np.ndarray:
    """float[rows]: how far to believe each of a value's rows for its spelling and its provenance.

    Args:
        rank: float[claims], of its confidence among its source's.
        precision, independence: float[sources]. The second is its effective weight in its family.
    """
    if "provenance" not in table.rows.columns:
        return np.zeros(len(table.rows))
    source, value = table.source[table.claim], table.rows["value"]
    cited = table.rows["document" if "document" in table.rows.columns else "provenance"]

    def log_support(column: pl.Series) -> np.ndarray:
        same = ranks(table.row_candidate * len(column) + ranks(column))
        return np.log(sums(independence[source] * precision[source], same))[same]

    score = weights.precision * logit(precision)[source] + weights.confidence * rank[table.claim]
    score += weights.citation * log_support(cited.fill_null(""))
    score += log_support(value) + weights.date * _standard_date(value, weights.date_omissions)
    is_uncited = cited.is_null().to_numpy() | (table.rows["confidence"].to_numpy() == 0)
    return np.where(is_uncited, score - weights.uncited, score)


def _standard_date(value: pl.Series, omissions: float) -> np.ndarray:
    """1 for a date in ISO form, less for each part that it leaves out, and 0 for all else."""
    text = value.cast(pl.String)
    standard = text.str.contains(r"^[0-9X]{4}(-[0-9X]{2}){2}$") * (1 - text.str.count_matches("XX") / omissions)
    return standard.to_numpy()


def reply_confidences(table: ClaimTable) -> np.ndarray:
    """float[claims]: in a list the claim's own confidence, and otherwise the highest in its reply."""
    highest = maxima(table.confidence, table.reply)[table.reply]
    return np.where(table.is_list[table.candidate], table.confidence, highest)


def end_to_end(curves: list[Curve]) -> np.ndarray:
    """float[2, knots]: the levels and the heights of all the curves, which begin two units apart."""
    return np.hstack([(2 * place + np.array(levels), heights) for place, (levels, heights) in enumerate(curves)])


def interpolate(knots: np.ndarray, curve: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """The rank of each confidence on its curve, among those that `end_to_end` has laid out."""
    level = 2 * curve + confidence
    # NumPy searches from the last knot that it found, which is several times as quick if the levels nearly ascend.
    order = np.argsort((level * (_BINS / knots[0, -1])).astype(np.uint16), kind="stable")
    rank = np.empty(len(level))
    rank[order] = np.interp(level[order], *knots)
    return rank


def restored(fitted: Mapping[str, Any], state: type[State]) -> State:
    """A dataclass from plain lists and dicts."""
    try:
        return msgspec.convert(fitted, state)
    except msgspec.ValidationError as error:
        raise InputError(f"The fitted estimates are not valid: {error}.") from None


def require_correction(learned: Correction | None) -> None:
    if learned is None:
        raise InputError("The fitted estimates are not valid: they have no `learned` correction.")


def check_names(field: str, names: list[str], least: int = 0) -> None:
    if len(names) < least or len(set(names)) < len(names):
        raise InputError(f"`{field}` must hold {least} or more names, each once")


def check_length(field: str, values: list[Any], length: int) -> None:
    if len(values) != length:
        raise InputError(f"`{field}` has {len(values)} elements, where {length} are needed")


def check_array(field: str, values: Any, shape: tuple[int, ...], least: float = -np.inf, most: float = np.inf) -> None:
    array = np.array(values, object)
    if array.shape != shape and not array.shape == shape[:1] == (0,):
        raise InputError(f"`{field}` has the shape {list(array.shape)}, where {list(shape)} is needed")
    array = array.astype(float)
    if not (np.isfinite(array) & (array >= least) & (array <= most)).all():
        raise InputError(f"`{field}` must hold finite numbers from {least:g} to {most:g}")


def check_curves(curves: list[Curve] | None, sources: int) -> None:
    if curves is not None:
        check_length("curves", curves, sources)
        for curve in curves:
            knots = max([1, *map(len, curve)])
            check_array("curves", curve, (2, knots), least=-1, most=1)
