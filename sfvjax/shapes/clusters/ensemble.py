"""Several sources' clusterings of the same items, as one matrix.

Items that every source treats alike are then taken together as a profile, so that no later step is as large as the
items.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sfvjax._util.segments import pair_ranks, ranks, sums
from sfvjax._util.wording import counted, listed, quoted, setting
from sfvjax.data.spelling import likeness, look_alikes, natural_order
from sfvjax.errors import InputError
from sfvjax.io.clusters import read_side
from sfvjax.io.clusters.clustering import ITEM, Clustering, ClusterLayout, Document, are_spans
from sfvjax.io.clusters.plain import read_table_of_sources
from sfvjax.io.paths import expand, is_paths
from sfvjax.io.tables.frames import is_frame
from sfvjax.io.tables.sources import by_source
from sfvjax.metrics.clusters.alignment import aligned, check_can_link
from sfvjax.notes import Kind, add_note

# In place of a cluster's number: the source did not cover the document, left the item out, or put it in several.
UNCOVERED, MISSED, AMBIGUOUS = -3, -2, -1

_NUMBERS = r"^\[?([0-9]{1,18})(?:(?:, |-)([0-9]{1,18}))?"  # Those that a position's or a span's name begins with.

_REFINEMENTS = 3  # Each is a pass over all the profiles, and the colours only settle ties.
_MULTIPLIER, _SHIFT = np.uint64(0x9E3779B97F4A7C15), np.uint64(29)  # Of Fibonacci hashing.


@dataclass(frozen=True, eq=False)
class Ensemble:
    """What the sources say.

    Attributes:
        sides: By the source's name, in order. They are `aligned`.
        is_across: Whether the ids of clusters hold across the documents.
    """

    sides: Mapping[str, Clustering]
    is_across: bool

    @classmethod
    def read(cls, sources: Any, layout: ClusterLayout, is_across: bool) -> "Ensemble":
        """`sources` is as for `aggregate_clusters`."""
        sides = dict(sorted(_read_sides(sources, layout).items()))
        if all(side.rows.is_empty() for side in sides.values()):
            raise InputError("No source has an item in any cluster, so there is nothing to fuse. Add some.")
        # A membership's score plays no part in the vote.
        layout.check_used([replace(side, settings=side.settings - {"columns.score"}) for side in sides.values()])
        for name, side in sides.items():
            _check_field(side, name)
        if len(sides) == 1:
            remedy = f"If a table holds several, name their column in {setting('data.columns.source')}."
            add_note(f"There is only one source, so nothing is fused. {remedy}", Kind.ASSUMED)
        ensemble = cls(aligned(sides, layout), is_across)
        if not is_across:
            for name in (name for name, side in sides.items() if side.is_labelled):
                check_can_link(ensemble.sides[name].rows, ensemble.items, layout)
        for names in (pl.Series("source", list(sides)), *ensemble.items):
            if example := look_alikes(names.unique()):
                if names.name in ITEM:
                    _check_spelled_alike(ensemble.sides, names.name)
                add_note(
                    f"The {names.name}s {example} are kept apart. If they are one, spell them alike.", Kind.ASSUMED
                )
        return ensemble

    @cached_property
    def documents(self) -> list[str]:
        return sorted({name for side in self.sides.values() for name in side.documents}, key=natural_order)

    @cached_property
    def items(self) -> pl.DataFrame:
        """The `document` and the `item` of each that any source has, in the order of the text."""
        items = pl.concat(side.rows.lazy().select(ITEM) for side in self.sides.values()).unique()
        numbers = (pl.col("item").str.extract(_NUMBERS, group).cast(pl.Int64) for group in (1, 2))
        return items.sort(self._document_number, *numbers, "item").collect(engine="streaming")

    @cached_property
    def length(self) -> int | None:
        """That of the sequences of labels, if the items are positions in all the sources."""
        lengths = {side.length for side in self.sides.values()}
        return lengths.pop() if len(lengths) == 1 else None

    @cached_property
    def texts(self) -> dict[str, Document]:
        """The documents that come in CoNLL-2012's format, each from the first source that has it."""
        texts = {
            name: text for side in reversed(list(self.sides.values())) for name, text in (side.texts or {}).items()
        }
        return {name: texts[name] for name in self.documents if name in texts}

    @property
    def files(self) -> frozenset[Path]:
        """The files that the sources were read from, which no output may replace."""
        return frozenset(file for side in self.sides.values() for file in side.files)

    @property
    def is_conll(self) -> bool:
        """Whether every document comes in CoNLL-2012's format, and so can go back in it."""
        return len(self.texts) == len(self.documents)

    @property
    def are_spans(self) -> bool:
        return are_spans(self.items)

    def matrix(self) -> np.ndarray:
        """int[items, sources], as in `Profiles`."""
        matrix, places = np.empty((len(self.items), len(self.sides)), np.int32), self.items.with_row_index("place")
        document = self.items.select(self._document_number.to_physical()).to_series().to_numpy()
        for column, (name, side) in zip(matrix.T, self.sides.items(), strict=True):
            is_covered = pl.Series(self.documents).is_in(side.documents).to_numpy()
            column[:] = np.where(is_covered[document], MISSED, UNCOVERED)

            rows = side.rows.join(places, on=ITEM).with_columns(scope=pl.lit("") if self.is_across else "document")
            # Numbers settle the last ties, so they must not follow the order of the input.
            identity = pl.col("cluster") if self.length else pl.min("place").over("scope", "cluster")
            place = rows["place"].to_numpy()
            column[place] = ranks(rows.select(identity).to_series()) if len(rows) else MISSED
            if len(shared := np.flatnonzero(np.bincount(place) > 1)):
                column[shared] = AMBIGUOUS
                text = (
                    f"{quoted(name)} has {counted(len(shared), 'item')} in several clusters, and no say on their links."
                )
                add_note(text, Kind.SET_ASIDE)
        return matrix

    def clustering(self, rows: pl.DataFrame) -> Clustering:
        """Rows of `document`, `item` and `cluster`, as one more side that covers all the documents."""
        sides = list(self.sides.values())
        return Clustering(
            rows,
            self.documents,
            is_in_order=all(side.is_in_order for side in sides),
            is_numbered=True,
            has_token_map=any(side.has_token_map for side in sides),
            length=self.length,
            index=sides[0].index if self.length else None,
            texts=self.texts if self.is_conll else None,
        )

    @property
    def _document_number(self) -> pl.Expr:
        return pl.col("document").cast(pl.Enum(self.documents))


@dataclass(frozen=True, eq=False)
class Profiles:
    """A profile is an item's cluster in each source.

    Attributes:
        cluster: int[profiles, sources].
        size: int[profiles], how many items have it.
    """

    cluster: np.ndarray
    size: np.ndarray

    @classmethod
    def of(cls, cluster: np.ndarray) -> tuple["Profiles", np.ndarray]:
        """From int[items, sources], the profiles and int[items], each one's profile.

        Ties are later settled by the profiles' order. So that comes from how the clusters overlap, and from their
        numbers only among profiles which that does not tell apart.
        """
        profile = np.zeros(len(cluster), np.int64)
        for column in cluster.T:
            profile = pair_ranks(profile, column - UNCOVERED)
        _, example, size = np.unique(profile, return_index=True, return_counts=True)
        order = np.argsort(cls(cluster[example], size).colours(), kind="stable")
        return cls(cluster[example[order]], size[order]), np.argsort(order)[profile]

    def only(self, kept: np.ndarray) -> "Profiles":
        return Profiles(self.cluster[kept], self.size[kept])

    def has_singletons(self) -> bool:
        """Whether any source has a cluster of one item."""
        return any(((self.company(column - UNCOVERED) == 1) & (column >= 0)).any() for column in self.cluster.T)

    def colours(self) -> np.ndarray:
        """A hash of each one's surroundings that no name or order affects, by Weisfeiler and Leman's refinement."""
        colour = _mixed(self.size.astype(np.uint64))
        for _ in range(_REFINEMENTS):
            surroundings = colour.copy()
            for column in self.cluster.T:
                total = np.zeros(column.max() + 1 - UNCOVERED, np.uint64)
                np.add.at(total, column - UNCOVERED, colour)
                surroundings += _mixed(total)[column - UNCOVERED]
            colour = _mixed(surroundings)
        return colour

    def company(self, cluster: np.ndarray) -> np.ndarray:
        """float[profiles]: the number of items in each one's cluster, from int[profiles] that are not negative."""
        number = ranks(cluster)
        return sums(self.size, number)[number]


def _read_sides(sources: Any, layout: ClusterLayout) -> dict[str, Clustering]:
    """One table may hold all the sources. The entries of a list, or an array's rows, are named by their positions."""
    if hasattr(sources, "__array__") and not is_frame(sources):
        sources = _rows(sources)
    if isinstance(sources, list | tuple) and not is_paths(sources):
        sources = dict(enumerate(sources))
    files: list[Path] = expand(sources) if is_paths(sources) else []
    if (is_frame(sources) or len(files) == 1) and (sides := read_table_of_sources(files or sources, layout)):
        return sides
    return {name: read_side(given, "response", layout) for name, given in by_source(sources).items()}


def _rows(runs: Any) -> list[Any]:
    array = np.asarray(runs) if isinstance(runs, np.matrix) else np.asanyarray(runs)  # A mask must stay.
    if array.ndim != 2 and not (array.ndim == 1 and array.dtype == object):
        raise InputError(
            f"The sources are an array of shape {array.shape}. Give a row for each source, and a column for each item."
        )
    return list(array)


def _check_field(side: Clustering, name: str) -> None:
    """With no key to compare it with, nothing shows whether a field is the source's own or a copy of the gold."""
    if side.rival_fields:
        raise InputError(
            f"{quoted(name)} has clusters in {listed([str(side.field), *side.rival_fields])}, and one may be a copy of "
            f"the gold. Name the one to fuse in {setting('data.response_field')}."
        )


def _check_spelled_alike(sides: Mapping[str, Clustering], column: str) -> None:
    """Refuse a source that spells most of its documents, or items, differently from another: as 1.0 for 1, say."""
    names = pl.concat(side.rows.select(name=pl.col(column).unique(), source=pl.lit(s)) for s, side in sides.items())
    names = names.with_columns(key=likeness(pl.col("name")))
    has_twin = pl.col("name").n_unique().over("key") > 1
    is_only_spelling = pl.len().over("key", "source") == 1  # A source with both spellings tells two things apart.
    names = names.with_columns(is_respelled=has_twin & is_only_spelling)
    respelled = names.filter("is_respelled", pl.col("is_respelled").mean().over("source") > 1 / 2)
    for _, source, key, _ in respelled.sort("source", "key").head(1).iter_rows():
        example = look_alikes(names.filter(key=key)["name"].unique())
        raise InputError(
            f"Most {column}s of {quoted(source)} are spelled differently in another source, as {example} are. "
            "Spell them alike."
        )


def _mixed(numbers: np.ndarray) -> np.ndarray:
    product = numbers * _MULTIPLIER
    return (product ^ (product >> _SHIFT)) * _MULTIPLIER
