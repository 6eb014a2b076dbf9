"""The pairs of replies that are compared, with their similarity and their edit distance.

The replies of one slot type are a Polars frame with a row for each distinct one in each slot, sorted by those two:

    slot_id   from 0
    value     the text
    question  from the context, or null
    sources   a list with the source of each claim for it. It is empty for a correction.
    refusal   whether it looks like one
    spelling  the same for replies that the grouping takes for one value
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist

from sfvjax._util.segments import copy_numbers, examples, ranges, ranks
from sfvjax.data.table import entity_hashes
from sfvjax.errors import SettingError
from sfvjax.types.replies.similarity import Similarity
from sfvjax.types.replies.terms import words_of

MOST_COMPARED = 32  # Each reply meets so many. Those miss an answer that a tenth of the replies give one time in 30.
_MOST_WORDS = 10_000  # An edit distance takes quadratic time, so it looks no further.
_BATCH_CHARACTERS = 50_000_000  # A similarity gets pairs with about so much text at a time.
_FIRST_CODE, _CODES = 0xE000, 0x100000  # A range of Unicode in which every number is a character.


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
class Pairs:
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
