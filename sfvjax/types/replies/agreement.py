"""Group each slot's replies by what they say, and choose the one that speaks for each group.

The replies of one slot type are a Polars frame with a row for each distinct one in each slot, sorted by those two:

    slot_id   from 0
    value     the text
    question  from the context, or null
    sources   a list with the source of each claim for it. It is empty for a correction or a true value.
    spelling  the same for replies that the grouping takes for one value
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from rapidfuzz.distance import Levenshtein, Postfix, Prefix
from rapidfuzz.process import cpdist

from sfvjax._util.checks import check_flag, check_numbers
from sfvjax._util.segments import copy_numbers, distinct_pairs, examples, ranges, ranks, sums, winners
from sfvjax.data.table import entity_hashes
from sfvjax.errors import SettingError
from sfvjax.types.replies.sentences import have_outcomes
from sfvjax.types.replies.similarity import AGREEMENT, Similarity
from sfvjax.types.replies.terms import words_of

MOST_COMPARED = 32  # Each reply meets so many. Those miss an answer that a tenth of the replies give one time in 30.
_MOST_WORDS = 10_000  # An edit distance takes quadratic time, so it looks no further.
_BATCH_CHARACTERS = 50_000_000  # A similarity gets pairs with about so much text at a time.
_DECIMALS = 9  # The digits beyond these depend on the order of a sum.
_FIRST_CODE, _CODES = 0xE000, 0x100000  # A range of Unicode in which every number is a character.

# Versions of one text are about as long as each other, and differ here and there, where answers in one mould differ in
# one place. In the development sets, .89 or more of the pairs of versions are so, and at most .70 of answers.
_LIKE_LENGTH, _LEAST_ALIKE = 2 / 3, 3 / 4
_LONGEST_PLACE, _LEAST_SCATTERED = 3, 1 / 3  # In words, such as those of a name; and of the pairs.
_LEAST_WORDS = 6  # Shorter replies have too few words to show either.
_LEAST_SLOTS = 10  # In fewer, lengths may be alike by chance, so most of the words must be too.
_PRIOR_REPLIES = 5  # A source's distance is shrunk toward the usual one as firmly as so many replies could show.


@dataclass(frozen=True)
class Style:
    """What is fitted for one slot type of free text.

    Attributes:
        are_versions: Whether a slot's replies are versions of one text, such as transcripts, and not answers.
        precision: For versions, how near each source's are to the others'. One that is not named has 1.
    """

    are_versions: bool
    precision: dict[str, float]

    def __post_init__(self) -> None:
        check_flag("are_versions", self.are_versions)
        check_numbers("The precision", self.precision, least=10**-_DECIMALS)


def fit_style(replies: pl.DataFrame, are_versions: bool | None) -> Style:
    """`are_versions` is None if that is to be judged. The replies also say whether each looks like a `refusal`.

    A source's precision is `1 / noise^2`. Its noise is the mean, over its replies, of their distance from the others in
    their slot, over the mean of that in the slot.
    """
    pairs = _Pairs(replies)
    are_versions = _look_like_versions(pairs) if are_versions is None else are_versions
    if not are_versions:
        return Style(False, {})
    claims, slot = pairs.claims, pairs.slot
    distance = 1 + sums(pairs.distance * claims[pairs.other], pairs.reply, len(replies))
    usual = sums(distance * claims * pairs.is_compared, slot) / sums(claims * pairs.is_compared, slot).clip(1)
    noise = replies.select("sources", noise=distance / usual[slot].clip(1)).filter(pairs.is_compared)
    by_source = noise.explode("sources", empty_as_null=False).group_by("sources").agg(pl.col("noise").sum(), pl.len())
    precision = ((pl.col("len") + _PRIOR_REPLIES) / (pl.col("noise") + _PRIOR_REPLIES)) ** 2
    return Style(True, dict(by_source.select("sources", precision.round(_DECIMALS)).sort("sources").rows()))


def agreeing(replies: pl.DataFrame, similarity: Similarity, style: Style) -> tuple[np.ndarray, np.ndarray]:
    """int[replies]: a number for each one's group; and its rank as that group's speaker, where the lowest is the best.

    A group of answers is spoken for by the reply that bears out most of what is seconded in it, and else by the nearest
    to the rest. A group of versions is spoken for by the one with the least

        sum over the slot's replies of  precision of its source * edit distance in words
    """
    pairs = _Pairs(replies)
    reply, other, count = pairs.reply, pairs.other, len(replies)
    weight = _weights(replies, style)
    borne_out = pairs.similarity(similarity, style.are_versions)
    agreement = np.maximum(borne_out, borne_out[pairs.reverse])
    group = _merged(ranks(replies["spelling"]), reply, other, agreement, weight * pairs.is_compared)

    is_within = (group[reply] == group[other]) & pairs.is_compared[reply] & pairs.is_compared[other]
    distance = sums(pairs.distance * weight[other] * (is_within | style.are_versions), reply, count)
    bears_out = is_within & (borne_out > AGREEMENT)
    seconded = weight * ((sums(bears_out, reply, count) > 0) | (pairs.claims > 1))
    cover = (
        np.zeros(count)
        if style.are_versions
        else seconded + sums(is_within * borne_out * seconded[reply], other, count)
    )
    order = np.lexsort((distance.round(_DECIMALS), -cover.round(_DECIMALS), ~pairs.is_compared))
    return group, np.argsort(order)


def similarities(pairs: pl.DataFrame, similarity: Similarity) -> np.ndarray:
    """float[pairs], checked. Each distinct pair is asked for once, and in batches."""
    number = ranks(pairs.to_struct())
    distinct = pairs[examples(number)]
    length = pl.col("reply").str.len_bytes().cast(int) + pl.col("other").str.len_bytes()
    found = [np.zeros(0)]
    for batch in distinct.with_columns(batch=length.cum_sum() // _BATCH_CHARACTERS).partition_by("batch"):
        found.append(np.asarray(similarity(batch.drop("batch")), float))
        if found[-1].shape != (len(batch),) or not np.isfinite(found[-1]).all():
            raise SettingError("A similarity must return a number from 0 to 1 for each of the pairs.")
    return np.concatenate(found).clip(0, 1)[number]


@dataclass(frozen=True, eq=False)
class _Pairs:
    """The ordered pairs of a slot's replies of which at least one is among its commonest. Arrays are [pairs]."""

    replies: pl.DataFrame

    @cached_property
    def slot(self) -> np.ndarray:
        """int[replies]."""
        return ranks(self.replies["slot_id"])

    @cached_property
    def claims(self) -> np.ndarray:
        """int[replies]."""
        return self.replies["sources"].list.len().to_numpy().astype(int)

    @cached_property
    def is_compared(self) -> np.ndarray:
        """bool[replies]: those that all the others of their slot meet. Among equally common ones, a hash chooses."""
        is_crowded = np.bincount(self.slot)[self.slot] > MOST_COMPARED
        lot = np.zeros(len(self.slot), np.int64)
        lot[is_crowded] = entity_hashes(self.replies["value"].filter(is_crowded))
        order = np.lexsort((lot, -self.claims, self.slot))
        place = copy_numbers(self.slot[order])[np.argsort(order)]
        return (place < MOST_COMPARED) & (self.claims > 0)

    @cached_property
    def _sides(self) -> tuple[np.ndarray, np.ndarray]:
        compared = np.flatnonzero(self.is_compared)
        own = self.slot[compared]
        first, place = ranges(own.searchsorted(self.slot), own.searchsorted(self.slot, side="right"))
        second = compared[place]
        is_kept = (first < second) | ~self.is_compared[first]
        return first[is_kept], second[is_kept]

    @cached_property
    def reply(self) -> np.ndarray:
        return np.concatenate(self._sides)

    @cached_property
    def other(self) -> np.ndarray:
        return np.concatenate(self._sides[::-1])

    @property
    def reverse(self) -> np.ndarray:
        """The place of the same pair in the other order."""
        return np.roll(np.arange(len(self.reply)), len(self.reply) // 2)

    @cached_property
    def distance(self) -> np.ndarray:
        """The edit distance in words."""
        return self.in_words(Levenshtein.distance)

    def in_words(self, measure: Any) -> np.ndarray:
        """One of RapidFuzz's symmetric measures of strings, with words in the place of characters."""
        first, second = (self.words[side] for side in self._sides)
        return np.tile(cpdist(first, second, scorer=measure, dtype=np.int64), 2)

    @cached_property
    def words(self) -> np.ndarray:
        """str[replies], with a character for each word."""
        number = ranks(self.replies["value"])
        lists = words_of(self.replies["value"].gather(examples(number))).list.head(_MOST_WORDS)
        codes = _FIRST_CODE + ranks(lists.explode(empty_as_null=False)) % _CODES
        text, ends = codes.astype("<u4").tobytes().decode("utf-32-le"), lists.list.len().cum_sum().to_list()
        return np.array([text[start:end] for start, end in zip([0, *ends], ends, strict=False)], object)[number]

    def similarity(self, similarity: Similarity, are_versions: bool) -> np.ndarray:
        value, question = self.replies["value"], self.replies["question"]
        texts = {"reply": value.gather(self.reply), "other": value.gather(self.other)}
        pairs = pl.DataFrame(texts).with_columns(question.gather(self.reply), are_versions=are_versions)
        return similarities(pairs, similarity)


def _look_like_versions(pairs: _Pairs) -> bool:
    """Whether the pairs that differ do so as versions of one text would. Those of two refusals say nothing of that."""
    reply, other, replies = pairs.reply, pairs.other, pairs.replies
    is_refusal = replies["refusal"].to_numpy()
    differ = (pairs.words[reply] != pairs.words[other]) & ~(is_refusal[reply] & is_refusal[other])
    if replies["question"].count() or not differ.any():
        return False
    length = np.fromiter(map(len, pairs.words), int)
    shorter, longer = np.minimum(length[reply], length[other]), np.maximum(length[reply], length[other])
    is_plain = ~is_refusal & ~have_outcomes(replies["value"]).to_numpy()
    are_alike = (shorter >= _LIKE_LENGTH * longer) & is_plain[reply] & is_plain[other]
    between = shorter - pairs.in_words(Prefix.similarity) - pairs.in_words(Postfix.similarity)
    is_scattered = (between > _LONGEST_PLACE) & (shorter >= _LEAST_WORDS)
    is_evident = pairs.slot.max() + 1 >= _LEAST_SLOTS or np.median(pairs.distance[differ] / longer[differ]) <= 1 / 2
    return bool(
        is_evident and are_alike[differ].mean() >= _LEAST_ALIKE and is_scattered[differ].mean() >= _LEAST_SCATTERED
    )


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
    while len(pairs):
        partner, pairs = best_matches(pairs, weight)
        is_mutual = partner[partner] == np.arange(len(group))
        group = np.where(is_mutual[group], np.minimum(group, partner[group]), group)

    is_outside = sums(weight, group)[group] == 0
    partner, _ = best_matches(np.flatnonzero(is_outside[reply]), np.ones(len(group)))
    return partner[group]
