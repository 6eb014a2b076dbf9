"""One side of a comparison, the settings that it is read by, and how its items are named."""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sfvjax._util.checks import check_encoding, check_flag
from sfvjax._util.wording import first_few, quoted, setting
from sfvjax.data.layout import CLUSTER_COLUMNS, ColumnNames, Conditions, as_tuple, column_mapping, conditions_of
from sfvjax.data.spelling import normal_name
from sfvjax.errors import InputError, SettingError, SfvjaxWarning
from sfvjax.io.conditions import Selection
from sfvjax.notes import Kind

ITEM = ["document", "item"]  # An item's name holds only within its document.
MEMBERSHIP = [*ITEM, "cluster"]
MENTION_COLUMNS = (*MEMBERSHIP, "text")

_SPAN = r"^\[([0-9]{1,9}), ([0-9]{1,9})\]$"
FIRST, LAST = (pl.col("item").str.extract(_SPAN, group).cast(pl.Int64) for group in (1, 2))


@dataclass(frozen=True, eq=False)
class Document:
    """A document's name, where it begins, and the `line`, the `word` and in CoNLL-2012 the `cell` of each token."""

    name: str
    path: Path
    line: int
    tokens: pl.DataFrame


@dataclass(frozen=True, eq=False)
class Clustering:
    """One side, before it is matched with the other.

    Attributes:
        rows: `document`, `item` and `cluster` as text, and perhaps `text` and `score`.
        documents: The names of its documents, including those with no clusters.
        is_in_order: Whether those names only count the documents, since the input gave none.
        is_labelled: Whether the cluster ids are labels that the user gave to items.
        is_numbered: Whether the ids only count the clusters, since the input gave none.
        has_token_map: Whether its records say which token each of their offsets lies in.
        length: The number of labels, if the side is a sequence of them. Its items are then positions.
        index: The index of such a sequence, if it is a pandas Series.
        field: The field of each JSON record that held its clusters, or that column of a table.
        rival_fields: Other fields that seem to hold clusters, if `field` was only a guess.
        other_fields: The unread fields that might hold clusters.
        settings: The config keys of the user's names for columns and fields that it was read by.
        files: The files that it was read from, with links resolved.
        cells: If it came as a table, each `item` beside the columns that it was made of.
        texts: Its documents, if the side is CoNLL-2012.
    """

    rows: pl.DataFrame
    documents: list[str]
    is_in_order: bool = False
    is_labelled: bool = False
    is_numbered: bool = False
    has_token_map: bool = False
    length: int | None = None
    index: Any = None
    field: str | None = None
    rival_fields: Sequence[str] = ()
    other_fields: Sequence[str] = ()
    settings: Set[str] = frozenset()
    files: frozenset[Path] = frozenset()
    cells: pl.DataFrame | None = None
    texts: Mapping[str, Document] | None = None


@dataclass(frozen=True)
class ClusterLayout:
    """The checked settings by which clusterings are read, to score or to fuse. `ClusterLayout.of` makes one.

    Attributes:
        columns: As `column_mapping` returns them.
        fields: For the "key" or the "response", the column or the field that the user named for its clusters.
        noise: The labels whose items each stand alone, or None if the user did not say.
        prefix: What the config keys of these settings begin with.
        encoding: That of the files that are not Unicode. None leaves it to be detected.
        where: The conditions on the rows of tables, and on the records of JSON files.
        selections: What those kept and dropped of each input, by its files or its identity. The readers fill it in.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    fields: Mapping[str, str] = field(default_factory=dict)
    noise: tuple[Any, ...] | None = None
    partial_key: bool = False
    prefix: str = ""
    encoding: str | None = None
    where: Conditions = field(default_factory=dict)
    selections: dict[object, Selection] = field(default_factory=dict, init=False, compare=False)

    @classmethod
    def of(
        cls,
        columns: ColumnNames | None = None,
        key_field: str | None = None,
        response_field: str | None = None,
        noise: Any = None,
        partial_key: bool = False,
        prefix: str = "",
        encoding: str | None = None,
        where: Mapping[str, Any] | None = None,
    ) -> "ClusterLayout":
        check_encoding(encoding)
        check_flag(f"{prefix}partial_key", partial_key)
        mapping = column_mapping(columns, CLUSTER_COLUMNS, several="item", config_key=f"{prefix}columns")
        named = {"key": key_field, "response": response_field}
        fields = {side: normal_name(name) for side, name in named.items() if name is not None}
        labels = None if noise is None else as_tuple(noise)
        return cls(mapping, fields, labels, partial_key, prefix, encoding, conditions_of(where))

    def setting(self, key: str, value: str | bool | None = None) -> str:
        """One of these settings, as the caller would write it."""
        return setting(self.prefix + key, value)

    def check_used(self, sides: Collection[Clustering] = ()) -> None:
        """Refuse a name for a column or a field that none of the sides was read by. An empty one could have had any."""
        if any(side.rows.is_empty() for side in sides):
            return
        given = {f"columns.{ours}": theirs for ours, theirs in self.columns.items()}
        given |= {f"{side}_field": name for side, name in self.fields.items()}
        for key, name in given.items():
            if not any(key in side.settings for side in sides):
                raise SettingError(
                    f"{self.setting(key.partition(':')[0])} is {quoted(name)}, but no clustering is read from a column "
                    "or a field of that name. Correct it, or leave it out."
                )


class Memberships:
    """Rows of `document, item, cluster`, added a cluster at a time."""

    def __init__(self) -> None:
        self._documents: list[str] = []
        self._items: list[str] = []
        self._clusters: list[str] = []
        self._unnamed = 0

    def add(self, document: Any, cluster: Any, items: Iterable[Any], where: str) -> None:
        """A `cluster` of None gets an id of its own, so that it never joins one in another document or file."""
        if cluster is None:
            self._unnamed += 1
            cluster = f"#{self._unnamed}"
        names = [name_of(item) for item in items]
        if "" in names:
            raise InputError(f"{where}: an item of the cluster {cluster!r} is empty. Name it, or remove it.")
        self._items += sorted(names) if isinstance(items, Set) else names
        self._documents += [name_of(document)] * len(names)
        self._clusters += [name_of(cluster)] * len(names)

    def frame(self) -> pl.DataFrame:
        columns = {"document": self._documents, "item": self._items, "cluster": self._clusters}
        try:
            return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
        except (UnicodeError, TypeError) as error:
            raise InputError("A name has a \\u escape that is half a character. Mend or remove it.") from error


def is_collection(value: object) -> bool:
    return isinstance(value, list | tuple | range | np.ndarray | Set)


def name_of(value: Any) -> str:
    """A value as a table would give it: 3 and 3.0 are "3", the span (3, 5) is "[3, 5]", and NaN is empty."""
    if isinstance(value, str):
        return normal_name(value)
    if type(value) is int or (type(value) is list and set(map(type, value)) == {int}):
        return str(value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_name_of_part, value))}]"
    if isinstance(value, np.generic | np.ndarray) and value.dtype.kind in "biufO":
        return name_of(value.tolist())
    if isinstance(value, float):
        return "" if value != value else str(int(value) if value.is_integer() else value)
    if isinstance(value, Mapping):
        entries = (f"{_name_of_part(key)}: {_name_of_part(part)}" for key, part in value.items())
        return "{" + ", ".join(sorted(entries)) + "}"
    if isinstance(value, Set):
        return "{" + ", ".join(sorted(map(_name_of_part, value))) + "}"
    return "" if value is None or type(value).__name__ in ("NAType", "NaTType") else str(value)


def _name_of_part(value: Any) -> str:
    return repr(name_of(str(value))) if isinstance(value, str) else name_of(value)


def are_spans(rows: pl.DataFrame) -> bool:
    """Whether every item is a first and a last token, as in "[3, 5]"."""
    return rows["item"].str.starts_with("[").all() and rows["item"].str.contains(_SPAN).all()


def documents_by_name(documents: Iterable[Document]) -> dict[str, Document]:
    """One side's documents, whose names must differ."""
    named: dict[str, Document] = {}
    for document in documents:
        if (first := named.setdefault(document.name, document)) is not document:
            raise InputError(
                f"{document.path}, line {document.line}: the document {document.name!r} appears twice; the first "
                f"is in {first.path}, line {first.line}. Rename or remove one."
            )
    return named


def without_repeats(mentions: pl.DataFrame, documents: Mapping[str, Document] | None = None) -> pl.DataFrame:
    """Keep each span once, in whichever of its clusters opens first in the document.

    `mentions` has `MENTION_COLUMNS`, in the order of their opening brackets. With their `documents`, and a column
    `line`, the warnings give each mention's file and line.
    """

    def place(row: dict[str, Any]) -> str:
        where = row["item"] if documents is None else f"{documents[row['document']].path}, line {row['line']}"
        return f"{where} (document {row['document']!r})"

    if mentions["item"].n_unique() == mentions.height or mentions.select(ITEM).n_unique() == mentions.height:
        return mentions
    ranked = (
        mentions.with_row_index("row")
        .with_columns(opens=pl.col("row").min().over("document", "cluster"))
        .sort("opens", "row")
        .with_columns(kept=pl.struct(ITEM).is_first_distinct(), new=pl.struct(MEMBERSHIP).is_first_distinct())
        .sort("row")
    )
    for dropped, what in (
        (~pl.col("new"), "A span repeated in one cluster is counted once"),
        (pl.col("new") & ~pl.col("kept"), "A span in two clusters is kept only in the cluster that opens first"),
    ):
        if places := list(dict.fromkeys(map(place, ranked.filter(dropped).iter_rows(named=True)))):
            warn(f"{what}: {first_few(places)}.", Kind.SET_ASIDE)
    return ranked.filter("kept").select(mentions.columns)


def warn(message: str, kind: Kind) -> None:
    warnings.warn(SfvjaxWarning(message, kind=kind), stacklevel=3)
