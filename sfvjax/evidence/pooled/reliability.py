"""Each source as a noisy detector of true values, estimated without labels.

A source claims a true candidate with chance `r` and a false one with chance `f`. Its claim then adds `log(r / f)`
to a candidate's log-odds, and its silence `log((1 - r) / (1 - f))`. The estimates start from a vote and are
refined twice: run to convergence, they drift toward whatever the most correlated sources say. A source is judged
by what the other families believe, never by its own word.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from sfvjax._util.segments import maxima, ranks, sums
from sfvjax.data.table import ClaimTable
from sfvjax.evidence.pooled.witness import Testimony

ROUNDS = 2
PRIOR_CLAIMS = 20  # Each rate is shrunk toward the pool's, by this many observations.
PRIOR_SLOPE, SLOPE_FIRMNESS = 2.5, 10.0
SILENCE = 0.8  # Sources tend to miss the same values, so silence counts for less than its face value.
SHARPNESS = 1.5  # Soft labels blur the difference between r and f, which this makes up for.
QUORUM = 0.65  # The first vote passes a value that this times the square root of the independent sources claim.


@dataclass(frozen=True, eq=False)
class Reliability:
    """Log-odds for each source, float[sources].

    Attributes:
        support: What its claim adds, over its silence.
        slope: What its highest confidence adds to that, and its lowest takes away.
        silence: What its presence in a slot adds to every candidate there, over its absence.
        precision: The share of its claims that are true.
        base: The log-odds of a candidate in a slot from which all sources are absent. One number.
    """

    support: np.ndarray
    slope: np.ndarray
    silence: np.ndarray
    precision: np.ndarray
    base: float


def claim_odds(t: Testimony, r: Reliability) -> np.ndarray:
    """float[claims]: what each adds to its candidate. A confidence of 0 takes the source's support away."""
    source = t.table.source
    support = (r.support[source] + r.slope[source] * t.rank).clip(t.constants.least_support)
    return t.voice * np.where(t.strength > 0, t.strength * support, -r.support[source])


def slot_odds(t: Testimony, r: Reliability, weight: np.ndarray | float = 1.0) -> np.ndarray:
    """float[slots]: the log-odds of a candidate before any claim for it. `weight` is float[replies]."""
    return r.base + sums(weight * (t.share * r.silence)[t.table.reply_source], t.table.reply_slot)


def probabilities(table: ClaimTable, odds: np.ndarray) -> np.ndarray:
    """Independent in a list-valued slot. In a single-valued one, candidates compete, also with "none of them"."""
    top = maxima(odds, table.slot).clip(0)
    scaled = np.exp(odds - top[table.slot])
    return np.where(table.is_list, expit(odds), scaled / (sums(scaled, table.slot) + np.exp(-top))[table.slot])


def fit(t: Testimony, by_source: bool, silence: bool) -> Reliability:
    table, count = t.table, len(t.table.sources)
    source, strength, sizes = table.source, t.strength, np.bincount(table.slot)
    entity = ranks(table.slots["entity"])
    seen, seer = np.divmod(np.unique(entity[table.reply_slot] * count + table.reply_source), count)
    firmness = PRIOR_CLAIMS if by_source else 1e12

    def exposure(by_slot: np.ndarray) -> np.ndarray:
        """A source could have spoken in any slot of an entity that it speaks of."""
        return sums(sums(by_slot, entity)[seen], seer, count)

    replies = np.bincount(table.reply_source, minlength=count)
    attentive = (exposure(np.ones(len(sizes))) - replies) / (len(sizes) - replies).clip(1)
    quorum = QUORUM * np.sqrt(sums(t.share[seer], seen))[entity][table.slot]
    own = t.voice * strength
    votes = sums(own, table.candidate)
    belief = _majority(votes / quorum)
    belief /= np.where(table.is_list, 1, sums(belief, table.slot).clip(1)[table.slot])
    judged = _majority((votes[table.candidate] - t.with_family(own) + 1) / quorum[table.candidate])
    claims, slope = sums(strength, source, count), np.full(count, PRIOR_SLOPE)
    for _ in range(ROUNDS):
        hits, true = sums(strength * judged, source, count), sums(belief, table.slot)
        r = _shrunk(hits, exposure(true).clip(hits), firmness, 0.8)
        f = _shrunk(claims - hits, exposure(sizes - true).clip(claims - hits), firmness, 0.3)
        f, precision = np.minimum(f, r), _shrunk(hits, claims, firmness, 0.7)
        quiet = SILENCE * SHARPNESS * np.log((1 - r) / (1 - f))
        slope = _slope(t, judged, precision, slope) if by_source else slope
        base = logit((true.sum() + 1) / (sizes.sum() + 2))
        estimate = Reliability(
            support=(SHARPNESS * np.log(r / f) - quiet).clip(t.constants.least_support),
            slope=SHARPNESS * slope,
            silence=quiet * (1 - attentive),
            precision=precision,
            base=float(base + t.share @ (quiet * attentive)),
        )
        if not silence:
            estimate = replace(estimate, support=estimate.support + quiet, silence=0 * quiet, base=float(base))
        own = claim_odds(t, estimate)
        belief = probabilities(table, sums(own, table.candidate) + slot_odds(t, estimate)[table.slot])
        typical = np.average(estimate.support, weights=t.share * claims + 1e-9)
        judged = expit(logit(belief.clip(1e-12, 1 - 1e-12))[table.candidate] - t.with_family(own) + typical)
    return estimate


def _majority(ratio: np.ndarray) -> np.ndarray:
    """A smooth step from 0 to 1 as the votes pass the quorum."""
    power = ratio.clip(0) ** 5
    return power / (1 + power)


def _shrunk(count: np.ndarray, out_of: np.ndarray, firmness: float, guess: float) -> np.ndarray:
    pool = (count.sum() + 4 * guess) / (out_of.sum() + 4)
    return ((count + firmness * pool) / (out_of + firmness)).clip(1e-4, 1 - 1e-4)


def _slope(t: Testimony, judged: np.ndarray, precision: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """One Newton step of a logistic regression of truth on rank, for each source."""
    source = t.table.source
    chance = expit(logit(precision)[source] + slope[source] * t.rank)
    bend = sums(t.strength * chance * (1 - chance) * t.rank**2, source, len(slope))
    rise = sums(t.strength * (judged - chance) * t.rank, source, len(slope))
    return ((bend * slope + rise + SLOPE_FIRMNESS * PRIOR_SLOPE) / (bend + SLOPE_FIRMNESS)).clip(0, 3)
