"""What is asked of a table, which of its first rows is the header, and where that has each column."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from sfvjax._util.wording import listed, setting
from sfvjax.data.layout import Conditions, column_key
from sfvjax.data.spelling import normal_name
from sfvjax.errors import InputError
from sfvjax.io.json import EACH

# These begin our names for the columns that each hold the values of one source, or of one slot.
BY_SOURCE, BY_SLOT = "source: ", "value: "
FACT = "context: "  # This begins our name for a column of facts.
TEXT = "text"  # The fact that holds a document.
WHERE = "where: "  # And this begins our name for the column that a condition is on.
OPTION = "\0"  # Joins our name for a question to that of an option which has a column of its own.
ID_COLUMNS = ("source", "entity", "slot", "item", "cluster", "document", "id", "parent", "child")

ROWS_SEARCHED = 50
_WHOLE_NUMBER = re.compile(r"-?[0-9]+")
_FRACTION = re.compile(r"-?[0-9]*\.[0-9]+(e[+-]?[0-9]+)?|nan", re.IGNORECASE)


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
        untouched: Those whose text stays exactly as it is. One that holds anything else is not read.
        listed: Those that may hold lists, which give a row for each of their items.
        traced: Whether such rows say where in the lists they were.
        of_claims: Whether the table is one of claims, where an empty text cell says nothing.
        renamed: The user's name or path for some of ours, used where a table has it.
        fallback: Likewise, where a table has neither that nor our own name.
        instead: Columns that can each take the place of `value`.
        beside_those: Optional columns of a table that has one of those.
        crowd: crowd-kit's names, each with ours, for a table that has `task` in place of `entity`.
        wide: Whether every other named column is read too, as a source.
        facts: Whether every other named column is read too, as text.
        numbered: Whether a table without `entity` is a matrix, whose rows are the entities.
        header: Whether the first row of such a file names its columns. None leaves that to be judged.
        may_be_empty: Whether a table needs no rows.
        encoding: That of a file that is not Unicode. None leaves it to be detected.
        where: The conditions on its rows.
        is_gold: Whether those were given for the claims, and so hold only if the table has their paths.
        broken_json: What is set aside if a path meets a text with no whole JSON in it. With "nothing", it is refused.
        hint: Ends the message about a missing column.
    """

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    verbatim: tuple[str, ...] = ()
    untouched: tuple[str, ...] = ()
    listed: tuple[str, ...] = ("value",)
    traced: bool = False
    of_claims: bool = False
    renamed: Mapping[str, str] = field(default_factory=dict)
    fallback: Mapping[str, str] = field(default_factory=dict)
    instead: tuple[str, ...] = ()
    beside_those: tuple[str, ...] = ()
    crowd: Sequence[tuple[str, str]] = ()
    wide: bool = False
    facts: bool = False
    numbered: bool = False
    header: bool | None = None
    may_be_empty: bool = False
    encoding: str | None = None
    where: Conditions = field(default_factory=dict)
    is_gold: bool = False
    broken_json: Literal["nothing", "cell", "row"] = "nothing"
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
            elif not place and (options := _options(ours, theirs, header)):
                found |= options
                with_options.add(ours)
        return found

    def conditioned(self, header: Sequence[str]) -> dict[str, Field]:
        """The columns of a header that the conditions are on."""
        keys = [column_key(cell) for cell in header]
        return {WHERE + path: place for path in self.where if (place := _field(path, keys))}

    def passed_over(self, header: Sequence[str]) -> frozenset[str]:
        """Those of our columns that a header has only under our name, though the user gave another."""
        keys = [column_key(cell) for cell in header]
        lacking = (ours for ours, theirs in self.renamed.items() if theirs != EACH and not _field(theirs, keys))
        return frozenset(ours for ours in lacking if ours in keys and not _options(ours, self.renamed[ours], header))

    def are_named_in(self, header: Sequence[str]) -> bool:
        """Whether a row names the required columns, and more than one, so that it is surely the header."""
        found = self.named(header)
        has_others = (self.wide or self.facts) and bool(found) and sum(map(bool, header)) > 1
        return not self._missing(found) and (len(found) > 1 or has_others)

    def fields(self, table: str, header: Sequence[str]) -> dict[str, Field]:
        """The columns to read from a header, which must have the required ones, and none of them twice."""
        found, keys = self.named(header), [column_key(cell) for cell in header]
        if missing := self._missing(found):
            raise missing_column(table, header, self.renamed.get(missing[0], missing[0]), self.hint)
        if not found and not self.required and not self.wide:
            raise missing_column(table, header, self.optional[0], self.hint)
        found |= self.conditioned(header)
        taken = {place.position for place in found.values()}
        prefix = BY_SOURCE if self.wide else FACT if self.facts else ""
        others = {i: normal_name(cell) for i, cell in enumerate(header) if prefix and keys[i] and i not in taken}
        repeated = [keys[position] for position in taken if keys.count(keys[position]) > 1]
        names = map(column_key, others.values()) if self.facts else others.values()
        repeated += [name for name, count in Counter(names).items() if count > 1]
        if repeated:
            raise InputError(f"{table}: more than one column is named {repeated[0]!r}. Keep one of them.")
        return found | {prefix + name: Field(position) for position, name in others.items()}

    def _missing(self, found: Mapping[str, Field]) -> list[str]:
        supplied = {"value"} if any(name.startswith(BY_SLOT) or name in self.instead for name in found) else set()
        supplied |= {"entity"} if self.numbered else set()
        supplied |= {name.partition(OPTION)[0] for name in found}
        return [name for name in self.required if name not in supplied]


def missing_column(table: str, header: Sequence[str], name: str, remedy: str = "") -> InputError:
    return InputError(
        f"{table}: there is no {name!r} column; the columns found are {listed(header) or 'none'}. "
        + (remedy or f"Add it, or name the right column {name!r} in the header.")
    )


def header_score(row: Sequence[str], columns: Columns) -> tuple[bool, int, bool]:
    """How well a row would do as the header. Of the rows with the highest score, the first is taken."""
    if columns.header is not None or columns.are_named_in(row):
        return True, 0, True
    return False, len(columns.named(row)), columns.numbered or sum(map(bool, row)) > 1


def column_names(table: str, rows: Sequence[Sequence[str]], columns: Columns) -> tuple[list[str], bool]:
    """The columns' names, and whether they are the first of these rows. If not, they are positions, from 0."""
    first, found = list(rows[0]), columns.named(rows[0])
    is_in_doubt = columns.header is None and columns.numbered and columns.of_claims and not found
    if columns.header is False or (is_in_doubt and not _has_matrix_header(table, rows)):
        return [str(position) for position in range(len(first))], False
    has_index = columns.numbered and "entity" not in found and not first[0].strip()  # As pandas and R write it.
    return ["entity", *first[1:]] if has_index else first, True


def _field(name: str, keys: list[str]) -> Field | None:
    """The column with this name or else, since names may have dots, with the longest start of this path."""
    steps = name.split(".")
    for length in range(len(steps), 0, -1):
        if (key := column_key(".".join(steps[:length]))) in keys:
            return Field(keys.index(key), tuple(steps[length:]))
    return None


def _options(ours: str, question: str, header: Sequence[str]) -> dict[str, Field]:
    """The columns that have the question's name, a dot, and the name of an option. Only values have options."""
    if not ours.startswith("value"):
        return {}
    prefix = f"{column_key(question)}."
    names = {position: normal_name(cell) for position, cell in enumerate(header) if column_key(cell).startswith(prefix)}
    return {ours + OPTION + name[len(prefix) :]: Field(position) for position, name in names.items()}


def _has_matrix_header(table: str, rows: Sequence[Sequence[str]]) -> bool:
    """The names of a matrix's sources are words that occur once. Its answers recur, or are numbers."""
    first = [cell.strip() for cell in rows[0] if cell.strip()]
    below = {cell.strip() for row in rows[1:] for cell in row}
    recurs = len(set(first)) < len(first) or not below.isdisjoint(first)
    may_be_positions = all(rows[0][1:]) and first == [str(position) for position in range(len(first))]
    if not may_be_positions:
        if recurs or any(map(_FRACTION.fullmatch, first)):
            return False
        if len(first) > 1 and not all(map(_WHOLE_NUMBER.fullmatch, first)):
            return True
    raise InputError(
        f"{table}: there is no 'entity' column, and the first row could be names or answers. "
        f"Remove any title, or set {setting('data.header', True)} or {setting('data.header', False)}."
    )
