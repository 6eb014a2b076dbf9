"""The built-in groupings."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from sfvjax._util.checks import check_flag
from sfvjax._util.columns import codes, filled, series_of
from sfvjax._util.segments import ranks
from sfvjax._util.wording import setting
from sfvjax.errors import SettingError
from sfvjax.grouping.forms import NO_LINKS, normal_forms
from sfvjax.grouping.patterns import map_texts
from sfvjax.io.tables import TableLike, read_aliases

_LINK_ENDS = pl.col("full", "short")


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
    """Group by case, spacing, Unicode, punctuation, dates, numbers and name variants.

    Attributes:
        names: Whether to look past articles, company suffixes, titles and middle initials.
        aliases: A table of `alias, value`, or a dict from alias to value. Both are matched in their normal forms.
        key: A function from a string to its normal form, which takes the place of all the built-in rules.

    >>> spellings = pl.DataFrame({"slot_id": 0, "value": ["Köln", "KOLN", "Cologne"]})
    >>> Spellings()(spellings).n_unique(), Spellings(aliases={"Cologne": "Köln"})(spellings).n_unique()
    (2, 1)
    """

    names: bool = True
    aliases: TableLike | Mapping[str, str] | None = None
    key: Callable[[str], str] | None = None

    def __post_init__(self) -> None:
        check_flag("grouping.names", self.names)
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
            value = value.cast(pl.String).cast(pl.Enum(value.cast(pl.String).unique()))
        text, texts = codes(value)
        if len(texts) == 1 and self.key is None and self.aliases is None:  # As in a request where all agree.
            return filled(0, len(text), pl.Int64)
        keys, links = self._forms(texts)
        if self.aliases is not None:
            aliases = self.aliases if isinstance(self.aliases, Mapping) else dict(read_aliases(self.aliases).rows())
            targets = self._alias_targets(aliases)
            keys = keys.replace(targets)
            links = links.with_columns(_LINK_ENDS.replace(targets))

        if links.is_empty() or not links["short"].is_in(keys.implode()).any():
            return series_of(ranks(keys)[text])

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
