"""What is asked of a table, and where a header has it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sfvjax._util.wording import listed
from sfvjax.data.layout import column_key
from sfvjax.data.spelling import normal_name
from sfvjax.errors import InputError
from sfvjax.io.json import EACH

# These begin our names for the columns that each hold the values of one source, or of one slot.
BY_SOURCE, BY_SLOT = "source: ", "value: "
OPTION = "\0"  # Joins our name for a question to that of an option which has a column of its own.
ID_COLUMNS = ("source", "entity", "slot", "item", "cluster", "document", "id", "parent", "child")


class Field(NamedTuple):
    """A column's position in the header, and the steps of a dotted path into its cells."""

    position: int
    steps: tuple[str, ...] = ()


@dataclass(frozen=True)
class Columns:
    """The columns to read.

    Attributes:
        numeric: Those that are not turned into text.
        verbatim: Those whose Unicode is not normalised.
        listed: Those that may hold lists. The first that a table has gives a row for each of its items.
        of_claims: Whether the table is one of claims, where an empty text cell says nothing.
        renamed: The user's name or path for some of ours, used where a table has it.
        fallback: Likewise, where a table has neither that nor our own name.
        instead: Columns that can each take the place of `value`.
        beside_those: Optional columns of a table that has one of those.
        crowd: crowd-kit's names, each with ours, for a table that has `task` in place of `entity`.
        wide: Whether every other named column is read too, as a source.
        numbered: Whether a table without `entity` is a matrix, whose rows are the entities.
        header: Whether the first row of such a file names its columns. None leaves that to be judged.
        may_be_empty: Whether a table needs no rows.
        encoding: That of a file that is not Unicode. None leaves it to be detected.
        hint: Ends the message about a missing column.
    """

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    verbatim: tuple[str, ...] = ()
    listed: tuple[str, ...] = ("value",)
    of_claims: bool = False
    renamed: Mapping[str, str] = field(default_factory=dict)
    fallback: Mapping[str, str] = field(default_factory=dict)
    instead: tuple[str, ...] = ()
    beside_those: tuple[str, ...] = ()
    crowd: Sequence[tuple[str, str]] = ()
    wide: bool = False
    numbered: bool = False
    header: bool | None = None
    may_be_empty: bool = False
    encoding: str | None = None
    hint: str = ""

    def named(self, header: Sequence[str]) -> dict[str, Field]:
        """Those of our columns that a header has under some name."""
        keys = [column_key(cell) for cell in header]
        choices = [*self.renamed.items(), *((name, name) for name in (*self.required, *self.optional))]
        if "task" in keys and not any(_field(theirs, keys) for ours, theirs in choices if ours == "entity"):
            choices += self.crowd
        choices += self.fallback.items()
        if any(name in keys for name in self.instead):
            choices += [(name, name) for name in (*self.instead, *self.beside_those)]
        found: dict[str, Field] = {}
        with_options = set()
        for ours, theirs in choices:
            if ours in found or ours in with_options:
                continue
            place = _field(theirs, keys)
            if place and place not in found.values():
                found[ours] = place
            elif not place and ours.startswith("value") and (options := _options(ours, theirs, header)):
                found |= options
                with_options.add(ours)
        return found

    def passed_over(self, header: Sequence[str]) -> frozenset[str]:
        """Those of our columns that a header has only under our name, though the user gave another."""
        keys = [column_key(cell) for cell in header]
        lacking = (ours for ours, theirs in self.renamed.items() if theirs != EACH and not _field(theirs, keys))
        return frozenset(ours for ours in lacking if ours in keys and not _options(ours, self.renamed[ours], header))

    def fit(self, header: Sequence[str]) -> bool:
        """Whether a row names the required columns, and more than one, so that it is surely the header."""
        found = self.named(header)
        has_sources = self.wide and bool(found) and sum(map(bool, header)) > 1
        return not self._missing(found) and (len(found) > 1 or has_sources)

    def fields(self, table: str, header: Sequence[str]) -> dict[str, Field]:
        """The columns to read from a header, which must have the required ones, and none of them twice."""
        found, keys = self.named(header), [column_key(cell) for cell in header]
        if missing := self._missing(found):
            raise missing_column(table, header, self.renamed.get(missing[0], missing[0]), self.hint)
        taken = {place.position for place in found.values()}
        sources = {i: normal_name(cell) for i, cell in enumerate(header) if self.wide and keys[i] and i not in taken}
        repeated = [keys[position] for position in taken if keys.count(keys[position]) > 1]
        repeated += [name for name, count in Counter(sources.values()).items() if count > 1]
        if repeated:
            raise InputError(f"{table}: more than one column is named {repeated[0]!r}. Keep one of them.")
        return found | {BY_SOURCE + name: Field(position) for position, name in sources.items()}

    def _missing(self, found: Mapping[str, Field]) -> list[str]:
        supplied = {"value"} if any(name.startswith(BY_SLOT) or name in self.instead for name in found) else set()
        supplied |= {"entity"} if self.numbered else set()
        supplied |= {name.partition(OPTION)[0] for name in found}
        return [name for name in self.required if name not in supplied]


def _field(name: str, keys: list[str]) -> Field | None:
    """The column with this name or else, since names may have dots, with the longest start of this path."""
    steps = name.split(".")
    for length in range(len(steps), 0, -1):
        if (key := column_key(".".join(steps[:length]))) in keys:
            return Field(keys.index(key), tuple(steps[length:]))
    return None


def _options(ours: str, question: str, header: Sequence[str]) -> dict[str, Field]:
    """The columns that have the question's name, a dot, and the name of an option."""
    prefix = f"{column_key(question)}."
    names = {position: normal_name(cell) for position, cell in enumerate(header) if column_key(cell).startswith(prefix)}
    return {ours + OPTION + name[len(prefix) :]: Field(position) for position, name in names.items()}


def missing_column(table: str, header: Sequence[str], name: str, remedy: str = "") -> InputError:
    return InputError(
        f"{table}: there is no {name!r} column; the columns found are {listed(header) or 'none'}. "
        + (remedy or f"Add it, or name the right column {name!r} in the header.")
    )
