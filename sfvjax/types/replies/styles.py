"""What is fitted for a slot type of free text: whether its replies are answers or versions, and whose are nearest."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from rapidfuzz.distance import Postfix, Prefix

from sfvjax._util.checks import check_flag, check_numbers
from sfvjax._util.segments import sums
from sfvjax.types.replies.pairs import Pairs
from sfvjax.types.replies.sentences import have_outcomes

_DECIMALS = 9  # A stored precision has so many, which keeps rounding error out of a model file.

# Versions of one text are about as long as each other, and differ here and there, where answers in one mould differ in
# one place. In the development sets, the lengths are alike in .89 or more of the pairs of versions, and at most .70 of
# those of answers.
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
    """The replies are as for `Pairs`, and `are_versions` is None if that is to be judged.

    A source's precision is `1 / noise^2`. Its noise is the mean, over its replies, of their distance from the others in
    their slot, over the mean of that in the slot.
    """
    pairs = Pairs(replies)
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


def _look_like_versions(pairs: Pairs) -> bool:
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
    is_like_versions = are_alike[differ].mean() >= _LEAST_ALIKE and is_scattered[differ].mean() >= _LEAST_SCATTERED
    return bool(is_evident and is_like_versions)
