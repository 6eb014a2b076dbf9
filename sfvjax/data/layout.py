"""The settings that say how a user's tables are laid out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from numbers import Number
from typing import Any

import numpy as np

from sfvjax._util.checks import check_encoding, check_flag
from sfvjax._util.wording import listed, quoted, setting
from sfvjax.data.spelling import normal_name
from sfvjax.errors import SettingError

SLOT = ["entity", "slot"]  # The columns that name a slot, in every table of claims, values or gold.
CLAIM_COLUMNS = ("source", "entity", "slot", "value", "confidence", "sample", "group", "provenance")
SPAN_COLUMNS = ("source", "document", "start", "end", "label", "confidence", "tags", "position", "text")
CLUSTER_COLUMNS = ("item", "cluster", "document", "score", "source")
TRUE, FALSE = ["true", "yes", "1"], ["false", "no", "0"]  # As files spell them, in any case.
_KEYS_KEPT = 1024  # The search for a header asks for the same few names many times.

# For each of our columns, the user's name or dotted path. `value` may have several: a list, or a dict by slot.
ColumnNames = Mapping[str, str | Sequence[str] | Mapping[str, str]]
# For each dotted path, the values that match.
Conditions = Mapping[str, tuple[Any, ...]]


@dataclass(frozen=True)
class TableLayout:
    """The checked arguments of `aggregate` that describe its tables. `TableLayout.of` makes one.

    Attributes:
        columns: As `column_mapping` returns them.
        no_answer: As they were given: texts or numbers.
        where: As `conditions_of` returns them.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    wide: bool = False
    sources: tuple[str, ...] = ()
    header: bool | None = None
    no_answer: tuple[Any, ...] = ()
    encoding: str | None = None
    where: Conditions = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        columns: ColumnNames | None = None,
        wide: bool = False,
        sources: Iterable[str] | None = None,
        header: bool | None = None,
        no_answer: Any = None,
        encoding: str | None = None,
        where: Mapping[str, Any] | None = None,
    ) -> "TableLayout":
        check_encoding(encoding)
        if header is not None:
            check_flag("data.header", header)
        names = tuple(dict.fromkeys(map(normal_name, as_tuple(sources))))
        if not wide and (names or header is not None):
            key = "data.sources" if names else "data.header"
            raise SettingError(f"{setting(key)} describes a wide table. Add {setting('data.wide', True)}.")
        mapping = column_mapping(columns, CLAIM_COLUMNS, several="value")
        return cls(mapping, bool(wide), names, header, as_tuple(no_answer), encoding, conditions_of(where))

    @property
    def lists_are_draws(self) -> bool:
        """Whether `sample` is mapped to `*`, the position in a list of values."""
        return self.columns.get("sample") == "*"


def column_mapping(
    columns: ColumnNames | None, allowed: Sequence[str], several: str = "", config_key: str = "data.columns"
) -> dict[str, str]:
    """The user's name for some of our columns. If ours has `several`, each is keyed as in `value: its label`."""
    if columns is None:
        return {}
    argument, example = setting(config_key), setting(f"{config_key}.{allowed[0]}", "id")
    if not isinstance(columns, Mapping):
        raise SettingError(f"{argument} must map our names to yours, as in {example}, not {quoted(columns)}.")
    mapping: dict[str, str] = {}
    for key, theirs in ((key, theirs) for key, theirs in columns.items() if theirs is not None):
        ours = column_key(str(key))
        if ours not in allowed:
            raise SettingError(
                f"{argument} has the key {ours!r}. Its keys are among {listed(allowed)}, "
                f"and its values are your names, as in {example}."
            )
        if isinstance(theirs, str) or not isinstance(theirs, Iterable):
            mapping[ours] = normal_name(theirs)
        elif ours == several and theirs:
            labelled = theirs if isinstance(theirs, Mapping) else {name: name for name in theirs}
            mapping |= {f"{ours}: {normal_name(label)}": normal_name(name) for label, name in labelled.items()}
        else:
            exception = f"; only {several!r} has several" if several else ""
            raise SettingError(f"{argument} gives {theirs!r} for {ours!r}. Name a column{exception}.")
    keys = [column_key(name) for name in mapping.values()]
    if repeated := [name for name in mapping.values() if keys.count(column_key(name)) > 1]:
        raise SettingError(f"{argument} names {repeated[0]!r} twice. Give each column one meaning.")
    return mapping


def conditions_of(where: Mapping[str, Any] | None, within: str = "") -> dict[str, tuple[Any, ...]]:
    """The values that match at each path. The keys of nested dicts join into a dotted path.

    >>> conditions_of({"reply": {"status": 200}, "answer": ["accept", None]})
    {'reply.status': (200,), 'answer': ('accept', None)}
    """
    if where is None:
        return {}
    argument = setting("data.where")
    if not isinstance(where, Mapping):
        raise SettingError(f"{argument} must map columns or dotted paths to the values to keep, not {quoted(where)}.")
    conditions: dict[str, tuple[Any, ...]] = {}
    for key, wanted in where.items():
        path = within + normal_name(key)
        if isinstance(wanted, Mapping) and wanted:
            conditions |= conditions_of(wanted, f"{path}.")
            continue
        values = (None,) if wanted is None else as_tuple(wanted)
        if not values or not all(isinstance(value, str | Number | np.bool_ | date | None) for value in values):
            raise SettingError(f"{argument} gives {quoted(wanted)} for {path!r}. Give a value, or a list of values.")
        conditions[path] = values
    return conditions


@lru_cache(maxsize=_KEYS_KEPT)
def column_key(name: str) -> str:
    """What is equal for all the ways to write one column's name."""
    return normal_name(name).lower()


def as_tuple(given: Any) -> tuple[Any, ...]:
    """A setting that takes several values, one, or None."""
    if given is None:
        return ()
    return tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
