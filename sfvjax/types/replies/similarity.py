"""How far one reply bears out another: the protocol of a similarity, and the built-in one, which compares terms.

A reply's *lead* is its first sentence that goes beyond the question, and its *key* is the terms there that do. The
rest is taken for background. A name or a number weighs 1, and any other term a quarter. Between answers,

    similarity = credit / (credit + the weight of the key's terms that the other reply lacks)

where the credit is the weight of the one heaviest term of the key that is in the other's lead. Further shared terms
add nothing, so no length of common wording makes up for another name. If the other has any term of the key, it is
at least 1/2, which leaves the two to be joined or parted by what other replies say. Between versions of one text,

    similarity = overlap / (overlap + 1/4),    overlap = 2 * the shared terms / the terms of both

Either is 0 if the two conflict. A denied term is another term than the same one affirmed.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import polars as pl
import scipy.sparse as sp
from numpy.typing import ArrayLike

from sfvjax._util.segments import examples, ranks
from sfvjax.types.replies.terms import terms_of

AGREEMENT = 1 / 2  # Replies agree if their similarity is higher.
_WORD_WEIGHT = 1 / 4  # So beside a shared name, up to three other words may be a matter of phrasing.
_LEAST_OVERLAP = 1 / 4  # Translations of one sentence may share few words, and unrelated texts share next to none.
_MOST_TERSE = 5  # A key of so few terms is all answer. In a longer one, a name may be a further detail.
_CHOICES = r"\b(?:or|oder|ou|или)\b|还是|\s\(?B[.):] "  # A question that has these may name its own answer.

_IN_LEAD, _IN_KEY, _IN_REACH, _IS_NAME = map(pl.col, ("in_lead", "in_key", "in_reach", "is_name"))
_IS_INNER = ~pl.col("is_first") | pl.col("is_number")  # Of a name: it does not owe its capital to its place.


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
    """The built-in `Similarity`, which compares words, names, numbers and negations.

    >>> others = ["The capital is Paris.", "The capital is not Paris.", "Lyon"]
    >>> shared_terms(pl.DataFrame({"reply": "Paris", "other": others, "question": None, "are_versions": False}))
    array([1., 0., 0.])
    """
    question = pl.col("question").cast(pl.String).fill_null("")
    sides = pl.concat(pairs.select(value=side, question=question) for side in ("reply", "other"))
    number = ranks(sides.to_struct())
    reply, other = np.split(number, 2)
    terms, is_echo = _read(sides[examples(number)])
    similarity, are_versions = np.zeros(len(pairs)), pairs["are_versions"].to_numpy()
    for own, compare in ((are_versions, _Comparison.as_versions), (~are_versions, _Comparison.as_answers)):
        if own.any():
            similarity[own] = compare(_Comparison(terms, is_echo, reply[own], other[own]))
    code, other_code = (_code(pairs[side]) for side in ("reply", "other"))
    return similarity * (code == other_code).fill_null(True).to_numpy()


def _code(texts: pl.Series) -> pl.Series:
    """Each text's blocks of code without their spacing, or null if it has none. Their every sign counts."""
    blocks = texts.str.extract_all(r"(?s)```.*?\n.*?```")
    code = blocks.list.eval(pl.element().str.replace_all(r"^```.*|\s", ""))
    return code.list.join("").replace("", None)


def _read(replies: pl.DataFrame) -> tuple[pl.DataFrame, np.ndarray]:
    """`terms` and `is_echo` of a `_Comparison`, for replies with a `value` and a `question`."""
    number = ranks(replies["question"])
    question = pl.Series("question", number, pl.UInt32)
    asked = terms_of(replies["question"].gather(examples(number))).rename({"text": "question"})
    terms = terms_of(replies["value"])
    offers_choices = replies["question"].str.contains(_CHOICES)
    terms = terms.with_columns(question.gather(terms["text"]), offers_choices=offers_choices.gather(terms["text"]))

    # A negation that the question has is only repeated, as in "Which planet does not have a moon?"
    is_repeated = pl.col("question").is_in(asked.filter("is_negated")["question"].implode())
    terms = terms.with_columns(is_denied=pl.col("is_excluded") | (pl.col("is_negated") & ~is_repeated))
    asked = asked.select("question", "term", is_denied="is_excluded", is_asked=True).unique()
    terms = terms.join(asked, on=["question", "term", "is_denied"], how="left", maintain_order="left")
    terms = terms.with_columns(pl.col("is_asked").fill_null(False), pl.col("term").rank("dense"))
    terms = terms.with_columns(sense=2 * pl.col("term") - pl.col("is_denied"))

    by_reply = terms.group_by("text").agg(is_echo=(pl.col("is_asked") & ~pl.col("offers_choices")).all())
    is_echo = np.isin(np.arange(len(replies)), by_reply.filter("is_echo")["text"])

    # A reply may have nothing but an aside, or a choice among the question's own words.
    remoteness = 2 * pl.col("is_asked").cast(int) + pl.col("is_aside")
    terms = terms.with_columns(is_own=remoteness == remoteness.min().over("text"))
    terms = terms.with_columns(in_lead=pl.col("sentence") == pl.when("is_own").then("sentence").min().over("text"))
    terms = terms.with_columns(in_key=_IN_LEAD & pl.col("is_own"))

    # A lead that names nothing may only prepare the answer.
    is_named = pl.col("is_own") & _IS_NAME & (_IS_INNER | (pl.len().over("text", "sentence") == 1))
    last_sentence = pl.when(is_named).then("sentence").min().over("text")
    return terms.with_columns(in_reach=_IN_LEAD | (pl.col("sentence") == last_sentence).fill_null(False)), is_echo


@dataclass(frozen=True, eq=False)
class _Comparison:
    """Pairs of replies, each read in the light of its question. The methods give an element for each pair.

    Attributes:
        terms: As from `terms_of`, with a number for each `term`, and one for its `sense` as it `is_denied` or not.
            They also say whether it is `in_lead`, `in_key` and `is_asked` by the question, which perhaps
            `offers_choices`. The lead is `in_reach`, and so is the first sentence that names anything.
        is_echo: bool[replies]: whether it has only the question's words, and not as a choice among them.
        reply, other: int[pairs].
    """

    terms: pl.DataFrame
    is_echo: np.ndarray
    reply: np.ndarray
    other: np.ndarray

    def as_answers(self) -> np.ndarray:
        key, lead, names = map(self._having, (_IN_KEY, _IN_LEAD, _IN_KEY & _IS_NAME))
        shares_name, shares_term = self._shared(names, lead) > 0, self._shared(key, lead) > 0
        credit = np.maximum(shares_name, _WORD_WEIGHT * shares_term)
        lacking = self._lacking(names.maximum(_WORD_WEIGHT * key))
        similarity = credit / (credit + lacking).clip(_WORD_WEIGHT)

        have_rivals = self._have_rivals()
        is_mentioned = self._shared(key, self._whole) > 0
        similarity = np.maximum(similarity * ~have_rivals, AGREEMENT * is_mentioned)

        is_terse = key.sum(axis=1) <= _MOST_TERSE
        are_terse = is_terse[self.reply] & is_terse[self.other]
        only_echoes = self.is_echo[self.reply] & ~self.is_echo[self.other]
        similarity[only_echoes | (have_rivals & are_terse) | self._conflict()] = 0

        yes_or_no = self._having(_IN_LEAD & pl.col("is_yes_or_no"))  # What follows it is only a reason.
        similarity[self._shared(yes_or_no, yes_or_no) > 0] = 1
        return similarity

    def as_versions(self) -> np.ndarray:
        terms = self._having(~pl.col("is_asked") | _IN_KEY, "term")
        size = terms.sum(axis=1)
        overlap = 2 * self._shared(terms, terms) / (size[self.reply] + size[self.other]).clip(1)
        names = self._having(_IN_REACH & _IS_NAME & _IS_INNER, "term")
        have_other_names = self._each_lacks(names, self._having(pl.lit(True), "term"))
        is_negative = self._having(pl.col("is_denied")).sum(axis=1) > 0
        conflict = have_other_names | (is_negative[self.reply] != is_negative[self.other])
        return ~conflict * overlap / (overlap + _LEAST_OVERLAP)

    def _have_rivals(self) -> np.ndarray:
        """Whether each has a term that may be its answer, and that the other lacks.

        That is a name, a choice among the question's words, or the key's last term, as what is new tends to end it.
        """
        is_name = _IS_NAME & (_IN_KEY | (_IN_REACH & _IS_INNER & pl.col("is_own")))
        is_chosen = _IN_LEAD & pl.col("is_asked") & pl.col("offers_choices")
        is_last = _IN_KEY & pl.struct("text", "in_key").is_last_distinct()
        return self._each_lacks(self._having(is_name | is_chosen | is_last), self._whole)

    def _conflict(self) -> np.ndarray:
        """Whether two answers cannot be one, however much else they share."""
        lead = self._having(_IN_LEAD)
        size = lead.sum(axis=1)
        have_same_terms = self._shared(lead, lead) == np.maximum(size[self.reply], size[self.other])
        swap_roles = have_same_terms & self._fill_differently("role")  # As "Ada beat Ben" and "Ben beat Ada" do.
        have_other_numbers = self._each_lacks(self._having(_IN_KEY & pl.col("is_number")), self._whole)
        return swap_roles | have_other_numbers | self._contradict() | self._fill_differently("frame")

    def _contradict(self) -> np.ndarray:
        """Whether one lead only denies a term that the other only affirms."""
        affirmed = self._having(_IN_LEAD & ~pl.col("is_denied"), "term")
        denied = self._having(_IN_LEAD & pl.col("is_denied"), "term")
        both = affirmed.multiply(denied)
        return self._shared(affirmed - both, denied - both) + self._shared(denied - both, affirmed - both) > 0

    def _fill_differently(self, place: str) -> np.ndarray:
        """Whether the leads have different terms between the same words, as "It is safe" and "It is toxic" do.

        A word of the question is no rival to one that is not, which may only be its synonym.
        """
        filled = self.terms.filter(_IN_REACH).drop_nulls(place)
        filled = filled.filter(pl.col("term").n_unique().over("text", place) == 1)
        places = self._incidence(filled["text"], ranks(filled.select(place, "is_asked", "is_number").to_struct()))
        fillings = self._incidence(filled["text"], ranks(filled.select(place, "is_asked", "term").to_struct()))
        return self._shared(places, places) > self._shared(fillings, fillings)

    def _lacking(self, weight: sp.csr_array) -> np.ndarray:
        """The weight of the reply's terms that are nowhere in the other."""
        return weight.sum(axis=1)[self.reply] - self._shared(weight, self._whole)

    def _each_lacks(self, terms: sp.csr_array, whole: sp.csr_array) -> np.ndarray:
        """Whether each of the two has one of these terms that is not among the `whole` of the other's."""
        count = terms.sum(axis=1)
        return (count[self.reply] > self._shared(terms, whole)) & (count[self.other] > self._shared(whole, terms))

    def _shared(self, of_reply: sp.csr_array, of_other: sp.csr_array) -> np.ndarray:
        """The product of the reply's row of one matrix and the other's row of another."""
        return of_reply[self.reply].multiply(of_other[self.other]).sum(axis=1)

    @cached_property
    def _whole(self) -> sp.csr_array:
        return self._having(pl.lit(True))

    def _having(self, is_counted: pl.Expr, by: str = "sense") -> sp.csr_array:
        counted = self.terms.filter(is_counted)
        return self._incidence(counted["text"], counted[by].to_numpy())

    def _incidence(self, reply: pl.Series, column: np.ndarray) -> sp.csr_array:
        """[replies, columns], 1 for each pair that occurs."""
        shape = len(self.is_echo), 2 * len(self.terms) + 1
        return sp.csr_array((np.ones(len(reply)), (reply.to_numpy(), column)), shape).sign()
