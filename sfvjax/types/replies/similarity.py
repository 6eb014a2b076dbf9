"""How far one reply bears out another: the protocol of a similarity, and the built-in one, which compares terms.

A reply's *lead* is its first sentence that goes beyond the question, and its *key* is the terms there that do. The
rest is taken for background. A name or a number weighs 1, and any other term a quarter. Between answers,

    similarity = credit / (credit + the weight of the key's terms that the other reply lacks)

where the credit is the weight of the one heaviest term of the key that is in the other's lead. Further shared terms
add nothing, so no length of common wording makes up for another name. Between versions of one text,

    similarity = overlap / (overlap + 1/4),    overlap = 2 * the shared terms / the terms of both

Either is 0 if the two conflict. A denied term is another term than the same one affirmed.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl
import scipy.sparse as sp
from numpy.typing import ArrayLike

from sfvjax._util.segments import examples, ranks
from sfvjax.types.replies.terms import DENIED, terms_of

AGREEMENT = 1 / 2  # Replies agree if their similarity is higher.
_WORD_WEIGHT = 1 / 4  # So beside a shared name, up to three other words may be a matter of phrasing.
_LEAST_OVERLAP = 1 / 4  # Translations of one sentence may share few words, and unrelated texts share next to none.


class Similarity(Protocol):
    """A function from pairs of replies to a number from 0 to 1 for each: how far `other` says what `reply` says.

    Two replies agree if that is above 1/2 in either direction, so it may be an entailment. A pair's number must not
    depend on the other pairs. The pairs are a Polars frame with the columns:

        reply, other  the texts, as they were given. Either may also be a true value or a correction.
        question      from the context, or null
        are_versions  whether they are versions of one text, such as transcripts, and not answers
    """

    def __call__(self, pairs: pl.DataFrame, /) -> ArrayLike: ...


def shared_terms(pairs: pl.DataFrame) -> np.ndarray:
    """The built-in `Similarity`.

    >>> others = ["The capital is Paris.", "The capital is not Paris.", "Lyon"]
    >>> shared_terms(pl.DataFrame({"reply": "Paris", "other": others, "question": "", "are_versions": False}))
    array([1., 0., 0.])
    """
    question = pl.col("question").fill_null("")
    sides = pl.concat(pairs.select(value=side, question=question) for side in ("reply", "other"))
    number = ranks(sides.to_struct())
    reply, other = np.split(number, 2)
    replies = _Replies.of(sides[examples(number)])
    similarity = np.zeros(len(pairs))
    are_versions = pairs["are_versions"].to_numpy()
    for own, compare in ((are_versions, replies.as_versions), (~are_versions, replies.as_answers)):
        if own.any():
            similarity[own] = compare(reply[own], other[own])
    return similarity


@dataclass(frozen=True, eq=False)
class _Replies:
    """The terms of some replies, each to its question. The methods take two int[pairs] arrays of their positions.

    Attributes:
        terms: As from `terms_of`, with the number of each `term` and of that as it is affirmed or denied, its `sense`.
            They also say whether it `is_denied`, `is_asked` by the question, `in_lead` and `in_key`.
        is_echo: bool[replies]: whether it repeats all of the question, and adds nothing.
    """

    terms: pl.DataFrame
    is_echo: np.ndarray

    @classmethod
    def of(cls, replies: pl.DataFrame) -> "_Replies":
        """`replies` has `value` and `question`."""
        number = ranks(replies["question"])
        asked = terms_of(replies["question"].gather(examples(number))).rename({"text": "question"})
        terms = terms_of(replies["value"])
        terms = terms.with_columns(question=pl.Series(number, dtype=pl.UInt32).gather(terms["text"]))

        # A negation that the question has is only repeated, as in "Which planet does not have a moon?"
        negative = asked.filter("is_negated")["question"].implode()
        is_denied = pl.col("is_excluded") | (pl.col("is_negated") & ~pl.col("question").is_in(negative))
        sense = pl.when("is_denied").then(DENIED + pl.col("term")).otherwise("term")
        terms = terms.with_columns(is_denied=is_denied).with_columns(sense=sense)
        asked = asked.with_columns(is_denied="is_excluded").select("question", sense=sense, is_asked=True).unique()
        terms = terms.join(asked, on=["question", "sense"], how="left", maintain_order="left")
        terms = terms.with_columns(pl.col("is_asked").fill_null(False))

        by_reply = terms.group_by("text", "question").agg(pl.col("is_asked").all(), len=pl.col("sense").n_unique())
        echoes = by_reply.filter("is_asked").join(asked.group_by("question").len(), on=["question", "len"])
        is_echo = np.isin(np.arange(len(replies)), echoes["text"])

        # A reply may have nothing but an aside, or a choice among the question's own words.
        terms = terms.with_columns(distance=2 * pl.col("is_asked").cast(int) + pl.col("is_aside").cast(int))
        terms = terms.with_columns(is_own=pl.col("distance") == pl.col("distance").min().over("text"))
        lead = pl.when("is_own").then("sentence").min().over("text")
        terms = terms.with_columns(in_lead=pl.col("sentence") == lead)
        terms = terms.with_columns(in_key=pl.col("in_lead") & pl.col("is_own"))
        return cls(terms.with_columns(pl.col("term", "sense").rank("dense")), is_echo)

    def as_answers(self, reply: np.ndarray, other: np.ndarray) -> np.ndarray:
        names = self._matrix(pl.col("in_key") & pl.col("is_name"))
        key, lead = self._matrix(pl.col("in_key")), self._matrix(pl.col("in_lead"))
        shares_name, shares_word = (_shared(own, reply, lead, other) > 0 for own in (names, key))
        credit = np.maximum(shares_name, _WORD_WEIGHT * shares_word) * (self.is_echo[reply] <= self.is_echo[other])
        missing = self._lacking(names.maximum(_WORD_WEIGHT * key), reply, other)

        # What is new tends to come last, so that term may be the answer though it is no name.
        last = self._matrix(pl.col("in_key") & pl.struct("text", "in_key").is_last_distinct())
        stressed = self._matrix(pl.col("in_lead") & pl.col("is_name") & ~pl.col("is_aside")).maximum(last * LAST)
        conflict = self._each_lacks(stressed, reply, other) | self._fill_a_frame_differently(reply, other)
        conflict |= self._contradict(reply, other)
        return ~conflict * credit / (credit + missing).clip(_WORD_WEIGHT)

    def as_versions(self, reply: np.ndarray, other: np.ndarray) -> np.ndarray:
        terms = self._matrix(~pl.col("is_asked") | pl.col("in_key"), "term")
        size = terms.sum(axis=1)
        overlap = 2 * _shared(terms, reply, terms, other) / (size[reply] + size[other]).clip(1)
        names = self._matrix(pl.col("in_lead") & pl.col("is_name") & ~pl.col("is_first"), "term")
        conflict = self._each_lacks(names, reply, other, "term")
        is_negative = self._matrix(pl.col("is_denied")).sum(axis=1) > 0
        conflict |= is_negative[reply] != is_negative[other]
        return ~conflict * overlap / (overlap + _LEAST_OVERLAP)

    def _lacking(self, weight: sp.csr_array, reply: np.ndarray, other: np.ndarray, by: str = "sense") -> np.ndarray:
        """float[pairs]: the weight of the reply's terms that are nowhere in the other."""
        return weight.sum(axis=1)[reply] - _shared(weight, reply, self._matrix(pl.lit(True), by), other)

    def _each_lacks(self, terms: sp.csr_array, reply: np.ndarray, other: np.ndarray, by: str = "sense") -> np.ndarray:
        return (self._lacking(terms, reply, other, by) > 0) & (self._lacking(terms, other, reply, by) > 0)

    def _contradict(self, reply: np.ndarray, other: np.ndarray) -> np.ndarray:
        """bool[pairs]: whether one lead only denies a term that the other only affirms."""
        affirmed, denied = (
            self._matrix(pl.col("in_lead") & (pl.col("is_denied") == no), "term") for no in (False, True)
        )
        stance = affirmed - denied
        return np.asarray((stance[reply].multiply(stance[other]) < 0).sum(axis=1)) > 0

    def _fill_a_frame_differently(self, reply: np.ndarray, other: np.ndarray) -> np.ndarray:
        """bool[pairs]: whether the leads have different terms between the same words, as "is safe" and "is toxic" do.

        A word of the question is no rival to one that is not, which may only be its synonym.
        """
        filled = self.terms.filter("in_lead", pl.col("frame").is_not_null())
        filled = filled.filter(pl.col("term").n_unique().over("text", "frame") == 1)
        frames = self._incidence(filled["text"], ranks(filled.select("frame", "is_asked").to_struct()))
        fillings = self._incidence(filled["text"], ranks(filled.select("frame", "is_asked", "term").to_struct()))
        return _shared(frames, reply, frames, other) > _shared(fillings, reply, fillings, other)

    def _matrix(self, is_counted: pl.Expr, by: str = "sense") -> sp.csr_array:
        counted = self.terms.filter(is_counted)
        return self._incidence(counted["text"], counted[by].to_numpy())

    def _incidence(self, reply: pl.Series, column: np.ndarray) -> sp.csr_array:
        """[replies, columns], 1 for each pair that occurs."""
        shape = len(self.is_echo), len(self.terms) + 1
        return sp.csr_array((np.ones(len(reply)), (reply.to_numpy(), column)), shape).sign()


LAST = 1


def _shared(left: sp.csr_array, reply: np.ndarray, right: sp.csr_array, other: np.ndarray) -> np.ndarray:
    """float[pairs]: the products of the replies' rows on the left and the others' on the right."""
    return left[reply].multiply(right[other]).sum(axis=1)
