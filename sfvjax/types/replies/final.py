"""The type of worked replies, which are compared by their final answers."""

from dataclasses import dataclass
from typing import ClassVar

import polars as pl

from sfvjax._util.wording import quoted
from sfvjax.errors import SettingError
from sfvjax.grouping.forms import normal_forms
from sfvjax.grouping.markup import without_markup
from sfvjax.grouping.numerals import ANY_SCALE
from sfvjax.grouping.text import folded, rewritten
from sfvjax.types.quantities import Number
from sfvjax.types.replies.expressions import DIGITS, value_of
from sfvjax.types.replies.refusals import are_refusals
from sfvjax.types.replies.sentences import UP_TO_THE_LAST, are_prose, plain, stated_answers
from sfvjax.types.replies.vocabulary import UNITS

_LETTER = r"\(?([A-J])\)?"  # Of an option.
_CHOOSES = r"(?i:choose|select|pick|go with)"
_CHOICES = (
    rf"{UP_TO_THE_LAST}\b{_CHOOSES}:? (?i:option )?{_LETTER}(?:\W|$)",
    rf"{UP_TO_THE_LAST}(?:^|\W){_LETTER} is (?:the )?(?:correct|right|best|answer)\b",
    r"\[\[([A-J])\]\]",
    rf"(?:\n{_LETTER}|\s\(([A-J])\))\.?$",
    r"^\(?([A-J])(?:\)|\. .[^.]|\. [0-9]|: \D|\.?\n)",
    r"^(?i:(yes|no))[,.!]",
)
_LISTS_OPTIONS = r"(?s)^\(?A[).:].*\s\(?B[).:]"
_WRITTEN = r"[0-9]+(?:[.,][0-9]+)*"
_NUMBER = rf"\p{{Sc}}?(?:{_WRITTEN}|\B\.[0-9]+)"
# A number is taken with the formula that it is part of, whether that is set off as in LaTeX or only unspaced.
_FORMULA = r"\$[^$\n]*[\\^=][^$\n]*\$|\\\(.*?\\\)|\\\[(?s:.*?)\\\]"
_TERM = rf"(?:{_NUMBER}|[π√]|\\[a-z]+(?:\{{(?:[^{{}}]|\{{[^{{}}]*\}})*\}})+|\\pi|sqrt\([0-9]+\))"
_LAST_NUMBER = rf"{_FORMULA}|(?:\B[-−])?{_TERM}(?:[/^]?{_TERM})*(?:\\?%| (?:{ANY_SCALE})\b)?"

_LEFT_SIDE = r"(?:\p{L}{2,},? )?[A-Za-z]|[^\p{L}=]+|.*=[^=,]*[0-9)] ?"  # A variable, a sum, or a chain of sums.
# What is written around a value, and is no part of it.
_AROUND_THE_VALUE = (
    (r"^\$+([^$]+)\$+|^\\[(\[](.+)\\[)\]]", "$1$2"),
    (r"\\(?:left|right|displaystyle)\b|\\[!,;]|\^\{?\\circ\}?|°", ""),
    (r"\\(?:text|textbf|mathrm|mbox) ?\{([^{}]*)\}|\\ ", " $1"),
    (rf"^\s*(?:{_LEFT_SIDE}) ?= ?([^=,]+(?:,[0-9]{{3}})*)$", "$1"),
    (r"^(\P{L}*[0-9][\p{L} ]*) \(.*\p{L}{3}.*\)$", "$1"),  # A remark.
    (r"^\s*(?:about|approximately|≈) ", ""),
    (r"^\s+|[.\s]+$|( ) +", "$1"),
    # The letter of an option is all of its answer, but "A: 18" is short for "Answer: 18".
    (r"^(?i:option |choice )?\(?([A-J])(?:\)(?: .*)?|\. [^.]*|: \D.*| - .*)?$|^A: (.*)", "$1$2"),
)
_QUANTITY = rf"^(?<amount>\P{{L}}*[0-9](?: (?:{ANY_SCALE}))?) (?<unit>\p{{L}}{{2,}}?|[mg])s?(?: [\p{{L}} ]+)?$"


@dataclass(frozen=True)
class Final:
    r"""A worked reply, which is compared by its final answer: as a number, as an expression, or else by its spelling.

    That answer is in the last box, after `####`, after the last "the answer is" or "Answer:", the letter of the option
    that the reply chooses, or else its last number. A reply that is no sentence is its own answer. A refusal is none.

    Attributes:
        pattern: A regular expression to use instead, as Polars reads them. Its last match in a reply is the answer, or
            the first group of that if it has one.

    >>> Final()(pl.Series([r"Half of 1 is \boxed{\frac{1}{2}}.", "3 of 6, so the answer is 0.5"]))["reading"].to_list()
    ['0.5', '0.5']
    >>> Final(r"Verdict: (\w+)")(pl.Series(["Both have faults. Verdict: tie"]))["final"].to_list()
    ['tie']
    """

    pattern: str | None = None
    reads_markup: ClassVar[bool] = True
    takes_aliases: ClassVar[bool] = True

    def __post_init__(self) -> None:
        try:
            pl.Series([""]).str.contains(self.pattern or "")
        except (pl.exceptions.PolarsError, TypeError):
            raise SettingError(
                f"The pattern {quoted(self.pattern)} is no regular expression as Polars reads them. "
                "Those have no look-around and no back-references."
            ) from None

    def __call__(self, texts: pl.Series) -> pl.DataFrame:
        replies = plain(texts)
        stated = _stated(texts, replies) if self.pattern is None else _matched(texts, replies, self.pattern)
        is_refusal = stated.is_null() & are_refusals(texts)
        final = stated.fill_null(replies.set(_are_sentences(replies), None))
        if self.pattern is None:
            final = final.fill_null(_last_numbers(replies))
        final = rewritten(final.set(is_refusal, None), _AROUND_THE_VALUE).replace("", None)
        return _read(final).with_columns(final=final, refusal=is_refusal)


def _stated(texts: pl.Series, replies: pl.Series) -> pl.Series:
    """The stated answer or the chosen option. A sentence, as in "The answer is found by adding 3", states no number."""
    stated = stated_answers(texts)
    is_wordy = stated.str.contains(r"^\p{Ll}+ \S+ \S+ ") & stated.str.contains(r"^[^\\]*[0-9][^\\]*$")
    stated = stated.set(is_wordy.fill_null(False), None)
    choosing = replies.str.replace(_LISTS_OPTIONS, "")
    for choice in _CHOICES:
        letters = choosing.str.extract_groups(choice).struct.unnest()
        stated = stated.fill_null(letters.select(pl.coalesce(pl.all())).to_series())
    return stated


def _matched(texts: pl.Series, replies: pl.Series, pattern: str) -> pl.Series:
    """A pattern may be written for the replies with their markup, or for them as they are shown."""
    last = f"(?:(?s:.*?)({pattern}))+"
    raw, shown = (own.str.extract(last, 2).fill_null(own.str.extract(last, 1)) for own in (texts, replies))
    return without_markup(shown.fill_null(raw)).str.strip_chars()


def _are_sentences(texts: pl.Series) -> pl.Series:
    """Prose with no stop and no number may be an answer in words, as a true one or a correction would give it."""
    return texts.str.contains("\n") | (are_prose(texts) & texts.str.contains(r"[0-9]|[.!?。]$"))


def _last_numbers(texts: pl.Series) -> pl.Series:
    return texts.str.extract_all(_LAST_NUMBER).list.filter(pl.element().str.contains("[0-9]")).list.last()


def _read(final: pl.Series) -> pl.DataFrame:
    """The `reading` and the `unit` of each final answer."""
    quantity = final.str.extract_groups(_QUANTITY).struct.unnest()
    number = Number()(final.set(final.str.starts_with("("), None))  # It would take (5) for -5.
    amount = Number()(quantity["amount"])
    reading = number["reading"].fill_null(amount["reading"])
    unit = folded(quantity["unit"]).replace_strict(UNITS, default=None, return_dtype=pl.String)
    unit = unit.set(number["reading"].is_not_null() | amount["reading"].is_null(), None)

    distinct = final.filter(reading.is_null()).drop_nulls().unique()
    values = pl.Series([_expression(text) for text in distinct], dtype=pl.String)
    values = values.fill_null(normal_forms(distinct)[0])
    reading = reading.fill_null(final.replace_strict(distinct, values, default=None, return_dtype=pl.String))
    rounded = reading.cast(pl.Float64, strict=False).round_sig_figs(DIGITS).cast(pl.String)
    reading = reading.zip_with(reading.str.contains(r"^-?[0-9]+(?:\.0)?$") | rounded.is_null(), rounded)
    return pl.DataFrame({"reading": reading, "unit": number["unit"].fill_null(amount["unit"]).fill_null(unit)})


def _expression(text: str) -> str | None:
    """The value of an expression, or those of the items of a point or an interval."""
    if "," not in text or text[0] not in "([":
        return value_of(text)
    items = [value_of(item) or item.replace(" ", "") for item in text[1:-1].split(",")]
    return text[0] + ",".join(items) + text[-1]
