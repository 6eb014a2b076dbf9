"""Which spellings are one value: the protocol of a grouping, the built-in ones, and pairs too doubtful to merge."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
import polars as pl

from sfvjax._util.checks import check_flag
from sfvjax._util.columns import as_enum, codes
from sfvjax._util.segments import ranks
from sfvjax._util.wording import setting
from sfvjax.errors import SettingError
from sfvjax.grouping.forms import NO_LINKS, normal_forms, normal_words
from sfvjax.grouping.text import map_texts
from sfvjax.io.tables.auxiliary import read_aliases
from sfvjax.io.tables.reader import TableLike

_LINK_ENDS = pl.col("full", "short")
# A value whose rarest word is in more values of its slot than this is too vague to pair. It also bounds the work.
_MOST_SHARING = 20
_STOP_WORDS = ["the", "an", "of", "and"]
_NEGATIONS = ["no", "not", "non", "never", "without", "anti"]
_GENERATIONS = ["jr", "sr", "ii", "iii", "iv"]


class Grouping(Protocol):
    """A function from spellings to a label for each. Spellings of one slot with equal labels become one candidate.

    The spellings are a Polars frame with a row for each distinct spelling in each slot, sorted by slot and value. A
    slot's groups must depend only on that slot's rows, and not on their order. The columns are:

        slot_id     the slot
        value       the spelling, as an Enum of the distinct strings
        is_list     whether the slot is list-valued
        supporters  how many claims spell it so

    Attributes:
        finds_text: Optional. If true, each slot whose values are plainly free text gets a type for that.
    """

    def __call__(self, spellings: pl.DataFrame, /) -> pl.Series: ...


@dataclass(frozen=True)
class Exact:
    """No grouping: every spelling is a value of its own.

    >>> Exact()(pl.DataFrame({"slot_id": 0, "value": ["Köln", "KOLN"]})).n_unique()
    2
    """

    def __call__(self, spellings: pl.DataFrame) -> pl.Series:
        return spellings["value"].to_physical()


@dataclass(frozen=True)
class Spellings:
    """Group by case, spacing, Unicode, markup, punctuation, dates, numbers and name variants.

    Attributes:
        names: Whether to look past articles, company suffixes, titles and middle initials.
        aliases: A table of `alias, value`, or a dict from alias to value. Both are matched in their normal forms.
        key: A function from a string to its normal form, which takes the place of all the built-in rules.
        text: Whether slots whose values are plainly free text get a type for that. With a `key`, none do.

    >>> spellings = pl.DataFrame({"slot_id": 0, "value": ["Köln", "KOLN", "Cologne"]})
    >>> Spellings()(spellings).n_unique(), Spellings(aliases={"Cologne": "Köln"})(spellings).n_unique()
    (2, 1)
    """

    names: bool = True
    aliases: TableLike | Mapping[str, str] | None = None
    key: Callable[[str], str] | None = None
    text: bool = True

    def __post_init__(self) -> None:
        check_flag("grouping.names", self.names)
        check_flag("grouping.text", self.text)
        if self.key is not None and not callable(self.key):
            raise SettingError(
                f"{setting('grouping.key')} is {self.key!r}. Give a function from a string to its normal form."
            )
        if isinstance(self.aliases, os.PathLike):
            object.__setattr__(self, "aliases", os.fspath(self.aliases))
        if isinstance(self.aliases, Mapping):
            for alias, value in self.aliases.items():
                if not (isinstance(alias, str) and isinstance(value, str)):
                    raise SettingError(
                        f"{setting('grouping.aliases')} maps {alias!r} to {value!r}. Put both in quotes."
                    )
            object.__setattr__(self, "aliases", dict(self.aliases))

    @property
    def finds_text(self) -> bool:
        return self.text and self.key is None

    @property
    def table(self) -> TableLike | None:
        return self.aliases

    def with_tables(self, encoding: str | None) -> Self:
        """The same grouping, holding the aliases themselves."""
        if self.aliases is None or isinstance(self.aliases, Mapping):
            return self
        return replace(self, aliases=dict(sorted(read_aliases(self.aliases, encoding).rows())))

    def __call__(self, spellings: pl.DataFrame) -> pl.Series:
        value = spellings["value"]
        if not isinstance(value.dtype, pl.Enum):
            value = as_enum(value.cast(pl.String))
        text, texts = codes(value)
        keys, links = self._forms(texts)
        if self.aliases is not None:
            aliases = self.aliases if isinstance(self.aliases, Mapping) else dict(read_aliases(self.aliases).rows())
            targets = self._alias_targets(aliases)
            keys = keys.replace(targets)
            links = links.with_columns(_LINK_ENDS.replace(targets))

        if links.is_empty() or not links["short"].is_in(keys.implode()).any():
            return pl.Series(ranks(keys)[text])

        # From here on the keys are integers, which join much faster than text.
        numbering = pl.Enum(pl.concat([keys, links["full"]]).unique().sort())
        links = links.with_columns(_LINK_ENDS.cast(numbering, strict=False).to_physical())
        key = keys.cast(numbering).to_physical().gather(text)
        rows = pl.DataFrame({"slot": spellings["slot_id"], "text": text.astype(np.uint32), "key": key})
        return _complete_partial_values(rows, links.filter(pl.col("full") != pl.col("short")))

    def _forms(self, texts: pl.Series) -> tuple[pl.Series, pl.DataFrame]:
        """As `normal_forms`, or by the user's key."""
        if self.key is None:
            return normal_forms(texts, self.names)
        return map_texts(texts, self._checked_key), NO_LINKS

    def _checked_key(self, text: str) -> str:
        form = self.key(text) if self.key else text
        if not isinstance(form, str):
            raise SettingError(f"{setting('grouping.key')} gave {form!r} for {text!r}. It must return a string.")
        return form

    def _alias_targets(self, aliases: Mapping[str, str]) -> dict[str, str]:
        """For the normal form of each alias, the normal form at the end of its chain of aliases."""
        keys, _ = self._forms(pl.Series("value", list(aliases), pl.String))
        values, _ = self._forms(pl.Series("value", list(aliases.values()), pl.String))
        targets: dict[str, str] = {}
        first_spelling: dict[str, str] = {}
        for alias, key, value in zip(aliases, keys, values, strict=True):
            if key == value:
                continue
            if targets.setdefault(key, value) != value:
                raise SettingError(
                    f"The aliases {first_spelling[key]!r} and {alias!r} are spellings of one another, but have "
                    f"different values. Remove one, or give a {setting('grouping.key')} that tells them apart."
                )
            first_spelling.setdefault(key, alias)
        for key in targets:
            chain = set()
            while targets.get(key, key) != key and key not in chain:
                chain.add(key)
                key = targets[key]
            targets.update(dict.fromkeys(chain, key))
        return targets


def variant_pairs(values: pl.DataFrame) -> pl.DataFrame:
    """`id, other` for the pairs in a slot where the words of one value are a proper subset of the other's.

    `values` has `id`, `slot_id` and `value`. Each pair is listed in both directions, in order. The longer value
    must add a word of two letters or more, and no number, negation or suffix such as "Jr".
    """
    word = pl.element()
    has_letters = word.str.contains(r"\p{L}{2}")
    is_content_word = has_letters & ~word.is_in(_STOP_WORDS + _NEGATIONS)
    changes_meaning = word.str.contains("[0-9]") | word.is_in(_NEGATIONS + _GENERATIONS)
    pairs = _subsets(_with_words(values)).filter(
        pl.col("words").list.eval(is_content_word).list.any(),
        pl.col("added").list.eval(has_letters).list.any(),
        ~pl.col("added").list.eval(changes_meaning).list.any(),
    )
    return pl.concat([pairs.select("id", "other"), pairs.select(id="other", other="id")]).sort("id", "other")


def _complete_partial_values(rows: pl.DataFrame, links: pl.DataFrame) -> pl.Series:
    """The keys, with each that is short for exactly one fullest key of its slot replaced by that key.

    Args:
        rows: `slot, text, key`.
        links: `text, full, short`, with a row for every shorter form of a text, however much shorter.
    """
    full, short, key = ["slot", "full"], ["slot", "short"], ["slot", "key"]
    pairs = rows.join(links, on="text").select("slot", "full", "short")
    claimed = pairs.join(rows, left_on=short, right_on=key, how="semi").unique()
    fullest = claimed.join(claimed, left_on=full, right_on=short, how="anti")
    unambiguous = fullest.unique(short, keep="none").join(rows, left_on=full, right_on=key, how="semi")
    completed = rows.join(unambiguous, left_on=key, right_on=short, how="left", maintain_order="left")
    return completed["full"].fill_null(rows["key"])


def _with_words(values: pl.DataFrame) -> pl.DataFrame:
    """The values with their distinct `words`, in the slots where some value has several."""
    rows = values.select("id", "slot_id", pl.col("value").cast(pl.String))
    texts = rows["value"].unique()
    lexicon = pl.DataFrame({"value": texts, "words": normal_words(texts).str.split(" ").list.unique()})
    phrases = lexicon.filter(pl.col("words").list.len() > 1)["value"]
    slots = rows.filter(pl.col("value").is_in(phrases.implode()))["slot_id"]
    return rows.filter(pl.col("slot_id").is_in(slots.implode())).join(lexicon, on="value")


def _subsets(rows: pl.DataFrame) -> pl.DataFrame:
    """`id` and `words` of a value, an `other` that has all those words, and the words that it has `added`.

    Any such other has the value's rarest word, so only the values with that word are compared.
    """
    index = rows.select("id", "slot_id", size=pl.col("words").list.len(), word="words")
    index = index.explode("word", empty_as_null=False).with_columns(sharing=pl.len().over("slot_id", "word"))
    rarest = index.group_by("id").agg(pl.all().sort_by("sharing", "word").first())
    return (
        rarest.filter(pl.col("sharing").is_between(2, _MOST_SHARING))
        .join(index.rename({"id": "other", "size": "other_size"}), on=["slot_id", "word"])
        .filter(pl.col("size") < pl.col("other_size"))
        .join(rows.select("id", "words"), on="id")
        .join(rows.select(other="id", other_words="words"), on="other")
        .with_columns(added=pl.col("other_words").list.set_difference("words"))
        .filter(pl.col("added").list.len() == pl.col("other_size") - pl.col("size"))
    )
