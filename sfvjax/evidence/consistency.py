"""How much each source counts, by how often two of its samples of a single-valued slot give the same answer.

    consistency = min(its agreement with itself, its best agreement with another source)
    weight = consistency ^ consistency_power, over the mean of that

A source that contradicts itself is guessing. One that repeats itself may only be deterministic, so its agreement with
itself counts no further than another source bears it out.
"""

import numpy as np
import polars as pl
import scipy.sparse as sp

from sfvjax._util.segments import sums
from sfvjax.data.table import ClaimTable
from sfvjax.evidence.priors import Priors

_MOST_PEERS = 100  # Each source is compared with the most active ones, which keeps the cost linear in the claims.
_DECIMALS = 12  # The digits beyond these are rounding error.


def consistency_weights(table: ClaimTable, priors: Priors) -> list[float] | None:
    """[sources], or None if no source has a second sample of any slot.

    A consistency is shrunk toward the pool's, so a source with no second sample is a typical one.
    """
    if "sample" not in table.rows.columns:
        return None
    reply, answer, count = _answer_counts(table)
    repeats, agreed = _repeats(table, reply, count)
    if not repeats.any():
        return None
    with_itself = agreed / repeats.clip(1)
    with_peer = _best_peer_agreement(table, reply, answer, count / sums(count, reply)[reply], priors.answers)

    borne_out = repeats * np.fmin(with_itself, with_peer)
    pool = (borne_out.sum() + 1) / (repeats.sum() + 1)
    consistency = (borne_out + priors.answers * pool) / (repeats + priors.answers)
    weight = (consistency / consistency.max()) ** priors.consistency_power
    return (weight / weight.mean()).round(_DECIMALS).tolist()


def self_agreement(table: ClaimTable) -> np.ndarray:
    """float[2, sources]: how many of its replies have several samples, and the sum of the chance that two agree."""
    if "sample" not in table.rows.columns:
        return np.zeros((2, len(table.sources)))
    reply, _, count = _answer_counts(table)
    return _repeats(table, reply, count)


def _repeats(table: ClaimTable, reply: np.ndarray, count: np.ndarray) -> np.ndarray:
    """`self_agreement`, from the `_answer_counts`."""
    draws = sums(count, reply, len(table.reply_source))
    agreement = sums(count * (count - 1), reply, len(draws)) / (draws * (draws - 1)).clip(1)
    return np.stack([sums(each, table.reply_source, len(table.sources)) for each in (draws > 1, agreement)])


def _answer_counts(table: ClaimTable) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each distinct answer in a reply to a single-valued slot: the reply, the answer, and how many samples give it.

    A sample's answer is the set of its most confident candidates. Equal answers to one slot have the same number.
    """
    rows = table.rows.select("sample", "confidence", reply=table.reply[table.claim], candidate=table.row_candidate)
    rows = rows.filter(~table.is_list[table.row_candidate])
    is_top = (pl.col("confidence") == pl.max("confidence")) & (pl.col("confidence") > 0)
    samples = rows.group_by("reply", "sample").agg(answer=pl.col("candidate").filter(is_top).unique().sort())
    counts = samples.group_by("reply", "answer").len().sort("reply", "len")
    reply = counts["reply"].to_numpy()
    answers = counts.select(pl.col("answer").cast(pl.List(pl.String)).list.join(" "), slot=table.reply_slot[reply])
    answer = answers.to_struct().rank("dense").to_numpy() - 1
    return reply, answer, counts["len"].to_numpy().astype(float)


def _best_peer_agreement(
    table: ClaimTable, reply: np.ndarray, answer: np.ndarray, share: np.ndarray, prior_answers: float
) -> np.ndarray:
    """float[sources]: how often its sample equals one of its closest peer's. It is NaN if it meets no peer.

    `share` is each answer's of its reply's samples. A pair's rate is shrunk toward the source's with all its peers.
    """
    source, sources = table.reply_source[reply], len(table.sources)
    answered = sp.csr_array((share, (source, answer)), (sources, answer.max() + 1))
    attended = sp.csr_array((share, (source, table.reply_slot[reply])), (sources, len(table.slots)))
    peers = np.argsort(-np.bincount(table.reply_source, minlength=sources), kind="stable")[:_MOST_PEERS]
    is_other = np.arange(sources)[:, None] != peers
    same = is_other * (answered @ answered[peers].T).toarray()
    overlap = is_other * (attended @ attended[peers].T).toarray()

    meetings = overlap.sum(axis=1, keepdims=True)
    with_any = same.sum(axis=1, keepdims=True) / np.where(meetings > 0, meetings, np.nan)
    return ((same + prior_answers * with_any) / (overlap + prior_answers)).max(axis=1)
