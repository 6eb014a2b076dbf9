"""`where`: keep the rows and the items of lists that match, and count the others.

A condition without `*` keeps or drops a whole row. One with `*` drops items of the last list on its path, and no more.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Self

import numpy as np

from sfvjax._util.wording import counted, listed, quoted, setting
from sfvjax.data.layout import FALSE, TRUE, conditions_of
from sfvjax.data.spelling import normal_name
from sfvjax.errors import SettingError
from sfvjax.io.json import EACH, LISTS, entered, key_of
from sfvjax.notes import Kind, Note

DROPPED = object()  # In place of a value that does not match.

_EXAMPLES = 5  # So many of the values that did not match are enough to show a slip.
_SPARE_ZEROS = re.compile(r"^(-?(?:0|[1-9][0-9]*))(?:\.0+|(\.[0-9]*[1-9])0+)$")


@dataclass(eq=False)
class Condition:
    """One entry of `where`, and what it has met so far.

    Attributes:
        wanted: The `spelling` of each value that matches.
        occurs: Whether any row had the path, if only with a null.
        kept, dropped: How many rows, or items of a list, did and did not match.
        examples: The spellings of some that did not.
    """

    path: str
    wanted: frozenset[str]
    occurs: bool = False
    kept: int = 0
    dropped: int = 0
    examples: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, path: str, values: Iterable[Any]) -> Self:
        wanted = set(map(spelling, values))
        for words in (TRUE, FALSE):
            if words[0] in wanted:
                wanted.update(words)
        return cls(path, frozenset(wanted))

    @property
    def is_within_list(self) -> bool:
        return EACH in self.path.split(".")

    def matches(self, value: Any, times: int = 1) -> bool:
        """Judge and count a value that lies at the end of the path."""
        text = spelling(value)
        if text in self.wanted:
            self.kept += times
            return True
        self.dropped += times
        if len(self.examples) < _EXAMPLES:
            self.examples.add(text)
        return False

    def applied(self, value: Any, steps: Sequence[str]) -> Any:
        """`DROPPED`, or the value less the items that do not match. `steps` are the part of the path within it."""
        if not steps:
            return value if self.matches(value) else DROPPED
        (step, *rest), content = steps, entered(value)
        if step == EACH:
            return self._with_matching_items(content, rest) if isinstance(content, (dict, *LISTS)) else value
        key = key_of(content, step)
        inner = self.applied(None if key is None else content[key], rest)
        if inner is DROPPED:
            return DROPPED
        if key is None or EACH not in rest:
            return value
        copy: Any = dict(content) if isinstance(content, dict) else list(content)
        copy[key] = inner
        return copy

    def _with_matching_items(self, content: Any, steps: Sequence[str]) -> Any:
        if not isinstance(content, dict):
            items = [self.applied(item, steps) for item in content]
            return [item for item in items if item is not DROPPED]
        if not steps:  # A path that ends in an object's `*` gives the keys.
            return {key: item for key, item in content.items() if self.matches(key)}
        entries = {key: self.applied(item, steps) for key, item in content.items()}
        return {key: item for key, item in entries.items() if item is not DROPPED}


@dataclass(frozen=True, eq=False)
class Selection:
    """The conditions of `where`, which count what they keep and drop as they are applied.

    >>> selection = Selection.of({"status": "done", "votes.*.skipped": False})
    >>> selection.kept({"status": "done", "votes": [{"skipped": True}, {"skipped": "false"}]})
    {'status': 'done', 'votes': [{'skipped': 'false'}]}
    >>> selection.kept({"status": "failed"}) is None
    True
    >>> selection.check()
    >>> selection.notes()[0]
    "`where` dropped 1 row by 'status'."
    """

    conditions: tuple[Condition, ...] = ()

    @classmethod
    def of(cls, where: Mapping[str, Any] | None) -> Self:
        """Conditions on rows come before those within lists, so the order in which they are given does not matter."""
        given = conditions_of(where)
        paths = sorted(given, key=lambda path: (path.split(".").count(EACH), path))
        return cls(tuple(Condition.of(path, given[path]) for path in paths))

    @classmethod
    def total(cls, parts: Iterable["Selection"]) -> Self:
        """The counts of the same conditions on several parts of an input."""
        totals: dict[str, Condition] = {}
        for condition in (condition for part in parts for condition in part.conditions):
            total = totals.setdefault(condition.path, Condition(condition.path, condition.wanted))
            total.occurs |= condition.occurs
            total.kept += condition.kept
            total.dropped += condition.dropped
            total.examples |= condition.examples
        return cls(tuple(totals.values()))

    def kept(self, value: Any) -> Any:
        """A JSON value less the items that do not match, or None if it does not match itself. It is not changed."""
        paths = [(condition, _steps(condition.path, value)) for condition in self.conditions]
        for condition, steps in paths:
            condition.occurs = condition.occurs or occurs(value, steps)
        for condition, steps in paths:
            value = condition.applied(value, steps)
            if value is DROPPED:
                return None
        return value

    def check(self, name: str = "the input", may_be_empty: bool = False) -> None:
        """After a whole input, refuse a path that it does not have, and a condition that leaves nothing of it.

        One that `may_be_empty` is a request to a model, which may also lack a path if that drops nothing.
        """
        for condition in self.conditions:
            subject = f"{setting('data.where')} names {quoted(condition.path)}"
            if not condition.occurs and (condition.dropped or not may_be_empty):
                raise SettingError(f"{subject}, but no row of {name} has that path. Correct it, or leave it out.")
            if condition.dropped and not condition.kept and not may_be_empty:
                raise SettingError(
                    f"{subject}, and leaves nothing of {name}: it keeps {listed(sorted(condition.wanted))}, but finds "
                    f"only values such as {listed(sorted(condition.examples)[:_EXAMPLES])}. Correct the condition."
                )

    def notes(self) -> list[Note]:
        argument, notes = setting("data.where"), []
        for condition in self.conditions:
            if condition.dropped:
                dropped = counted(condition.dropped, "item" if condition.is_within_list else "row")
                notes.append(Note(f"{argument} dropped {dropped} by {condition.path!r}.", Kind.SET_ASIDE))
            elif not condition.occurs:
                notes.append(Note(f"{argument} names {condition.path!r}, but no row has that path.", Kind.NO_MATCH))
        return notes


def occurs(value: Any, steps: Sequence[str]) -> bool:
    """Whether a value has a path, even if a null lies at its end."""
    if not steps:
        return True
    (step, *rest), content = steps, entered(value)
    if step == EACH and isinstance(content, (dict, *LISTS)):
        items = content.values() if isinstance(content, dict) else content
        return any(occurs(item, rest) for item in items)
    key = key_of(content, step)
    return key is not None and occurs(content[key], rest)


def spelling(value: Any) -> str:
    """One text for all the ways in which files write a value. That of anything empty is empty.

    >>> [spelling(value) for value in (False, " FALSE", 1.0, "1.0", "007", None, [])]
    ['false', 'false', '1', '1', '007', '', '']
    """
    if isinstance(value, (dict, *LISTS)):
        return str(value) if len(value) else ""
    if value is None or (isinstance(value, float | np.floating) and np.isnan(value)):
        return ""
    if isinstance(value, date):
        return value.isoformat().removesuffix("T00:00:00")
    text = normal_name(value)
    return text.lower() if text.lower() in TRUE + FALSE else _SPARE_ZEROS.sub(r"\1\2", text)


def _steps(path: str, value: Any) -> list[str]:
    """A key may have dots of its own."""
    return [path] if isinstance(value, dict) and path in value else path.split(".")
