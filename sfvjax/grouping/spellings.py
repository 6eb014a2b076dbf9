"""Groupings, which say what spellings are one value.

A grouping is a function from spellings to a label for each. Spellings of one slot with equal labels become one
candidate. They come as a Polars frame with a row for each distinct spelling in each slot, sorted by slot and value:

    slot_id     the slot
    value       the spelling, as an Enum of the distinct strings
    is_list     whether the slot is list-valued
    supporters  how many claims spell it so

A slot's groups must depend only on that slot's rows, and not on their order.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import polars as pl

from sfvjax.errors import SettingError
from sfvjax.grouping.aliases import alias_targets
from sfvjax.grouping.forms import normal_forms
from sfvjax.grouping.partial import completed
from sfvjax.grouping.text import each
from sfvjax.io.tables import TableLike, read_aliases

__all__ = ["Exact", "Grouping", "Spellings"]

Grouping = Callable[[pl.DataFrame], pl.Series]


@dataclass(frozen=True)
class Exact:
    """No grouping: every spelling is a value of its own."""

    def __call__(self, spellings: pl.DataFrame) -> pl.Series:
        return spellings["value"].to_physical()


@dataclass(frozen=True)
class Spellings:
    """Group by case, spacing, Unicode, punctuation, dates, numbers and name variants.

    Attributes:
        names: Whether to look past articles, company suffixes, titles and middle initials.
        aliases: A table of `alias, value`, or a dict from alias to value. Both are matched in their normal forms.
        key: A function from a string to its normal form, which takes the place of all the built-in rules.
    """

    names: bool = True
    aliases: TableLike | Mapping[str, str] | None = None
    key: Callable[[str], str] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.names, bool):
            raise SettingError(f"grouping.names is {self.names!r}. Write true or false.")
        if self.key is not None and not callable(self.key):
            raise SettingError(f"grouping.key is {self.key!r}. Give a function from a string to its normal form.")
        if isinstance(self.aliases, os.PathLike):
            object.__setattr__(self, "aliases", os.fspath(self.aliases))
        if isinstance(self.aliases, Mapping):
            for alias, value in self.aliases.items():
                if not (isinstance(alias, str) and isinstance(value, str)):
                    raise SettingError(f"grouping.aliases maps {alias!r} to {value!r}. Put both in quotes.")
            object.__setattr__(self, "aliases", dict(self.aliases))

    def __call__(self, spellings: pl.DataFrame) -> pl.Series:
        value = spellings["value"]
        if not isinstance(value.dtype, pl.Enum):
            value = value.cast(pl.String).cast(pl.Enum(value.cast(pl.String).unique()))
        assert isinstance(value.dtype, pl.Enum)
        keys, links = self._forms(value.dtype.categories)
        ends = pl.col("full", "short")
        if self.aliases is not None:
            aliases = self.aliases if isinstance(self.aliases, Mapping) else dict(read_aliases(self.aliases).rows())
            targets = alias_targets(aliases, lambda texts: self._forms(texts)[0])
            keys, links = keys.replace(targets), links.with_columns(ends.replace(targets))
        known = pl.Enum(pl.concat([keys, links["full"]]).unique().sort())
        links = links.with_columns(ends.cast(known, strict=False).to_physical())
        text = value.to_physical().cast(pl.UInt32)
        key = keys.cast(known).to_physical().gather(text)
        rows = pl.DataFrame({"slot": spellings["slot_id"], "text": text, "key": key})
        return completed(rows, links.filter(pl.col("full") != pl.col("short")))

    def _forms(self, texts: pl.Series) -> tuple[pl.Series, pl.DataFrame]:
        if self.key is None:
            return normal_forms(texts, self.names)
        no_links = pl.DataFrame(schema={"text": pl.UInt32, "full": pl.String, "short": pl.String})
        return each(texts, self._checked_key), no_links

    def _checked_key(self, text: str) -> str:
        form = self.key(text) if self.key else text
        if not isinstance(form, str):
            raise SettingError(f"grouping.key gave {form!r} for {text!r}. It must return a string.")
        return form
