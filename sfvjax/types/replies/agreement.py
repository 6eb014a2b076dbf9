"""Group each slot's replies by what they say, and choose the one that speaks for each group."""

import numpy as np
import polars as pl

from sfvjax._util.segments import distinct_pairs, ranks, sums, winners
from sfvjax.types.replies.pairs import MOST_COMPARED, Pairs
from sfvjax.types.replies.similarity import AGREEMENT, Similarity
from sfvjax.types.replies.styles import Style

_DECIMALS = 9  # The digits beyond these depend on the order of a sum.


def agreeing(replies: pl.DataFrame, similarity: Similarity, style: Style) -> tuple[np.ndarray, np.ndarray]:
    """int[replies]: a number for each one's group; and its rank as that group's speaker, where the lowest is the best.

    The replies are as for `Pairs`. What a reply says is *seconded* if another repeats it or bears it out.

    A group of answers is spoken for by the reply that bears out most of what is seconded in it, and else by the nearest
    to the rest. A group of versions is spoken for by the one with the least

        sum over the slot's replies of  precision of its source * edit distance in words
    """
    pairs = Pairs(replies)
    reply, other, count = pairs.reply, pairs.other, len(replies)
    weight = _weights(replies, style)
    borne_out = pairs.similarity(similarity, style.are_versions)
    agreement = np.maximum(borne_out, borne_out[pairs.reverse])
    group = _merged(ranks(replies["spelling"]), reply, other, agreement, weight * pairs.is_compared)

    is_within = (group[reply] == group[other]) & pairs.is_compared[reply] & pairs.is_compared[other]
    distance = sums(pairs.distance * weight[other] * (is_within | style.are_versions), reply, count)
    bears_out = is_within & (borne_out > AGREEMENT)
    seconded = weight * ((sums(bears_out, reply, count) > 0) | (pairs.claims > 1))
    cover = seconded + sums(is_within * borne_out * seconded[reply], other, count)
    cover = np.zeros(count) if style.are_versions else cover
    order = np.lexsort((distance.round(_DECIMALS), -cover.round(_DECIMALS), ~pairs.is_compared))
    return group, np.argsort(order)


def _weights(replies: pl.DataFrame, style: Style) -> np.ndarray:
    """float[replies]: the sum of its sources' precisions."""
    precision = pl.element().replace_strict(style.precision, default=1.0, return_dtype=pl.Float64)
    return replies["sources"].list.eval(precision).list.sum().to_numpy().round(_DECIMALS)


def _merged(
    group: np.ndarray, reply: np.ndarray, other: np.ndarray, agreement: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """int[replies]: the groups, after average linkage. So a reply that agrees with two rivals does not join them.

    In each round, two groups merge if each is the other's best match, and their weighted mean agreement is over 1/2.
    Replies with no weight take no part. Each then joins its best match, if it has one.
    """

    def best_matches(pairs: np.ndarray, own_weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each group its best match, or itself; and those of the pairs whose two groups are not yet one."""
        pairs = pairs[group[reply[pairs]] != group[other[pairs]]]
        link, (own, match) = distinct_pairs(group[reply[pairs]], group[other[pairs]])
        pair_weight = own_weight[reply[pairs]] * weight[other[pairs]]
        mean = (sums(pair_weight * agreement[pairs], link) / sums(pair_weight, link)).round(_DECIMALS)
        best = winners(own, mean)
        best = best[mean[best] > AGREEMENT]
        partner = np.arange(len(group))
        partner[own[best]] = match[best]
        has_match = partner != np.arange(len(group))  # One that has none now will never have one.
        return partner, pairs[has_match[group[reply[pairs]]] & has_match[group[other[pairs]]]]

    pairs = np.flatnonzero((weight[reply] > 0) & (weight[other] > 0))
    for _ in range(MOST_COMPARED):  # Each round merges two groups in every slot that has two to merge.
        partner, pairs = best_matches(pairs, weight)
        if not len(pairs):
            break
        is_mutual = partner[partner] == np.arange(len(group))
        group = np.where(is_mutual[group], np.minimum(group, partner[group]), group)

    is_outside = sums(weight, group)[group] == 0
    partner, _ = best_matches(np.flatnonzero(is_outside[reply]), np.ones(len(group)))
    return partner[group]
