"""Clusterings as a shape: several in, one out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sfvjax._util.checks import check_choice, check_flag
from sfvjax._util.segments import ranks
from sfvjax._util.wording import STAGES, counted, listed, setting
from sfvjax.data.claims import facts_of
from sfvjax.data.layout import ColumnNames
from sfvjax.errors import InputError, SettingError
from sfvjax.io.clusters import files_named, read_side, write
from sfvjax.io.clusters.clustering import Clustering, ClusterLayout
from sfvjax.io.conditions import Selection
from sfvjax.io.folder import staged, write_json, write_json_lines
from sfvjax.io.paths import PathLike, files_in
from sfvjax.io.tables.context import read_context
from sfvjax.io.tables.delimited import guard_formulas
from sfvjax.io.tables.reader import TableLike
from sfvjax.metrics.clusters.alignment import check_two_fields
from sfvjax.metrics.clusters.api import beside_sources
from sfvjax.notes import Kind, Note, add_note, collecting_notes
from sfvjax.shapes.clusters.agreement import Agreement
from sfvjax.shapes.clusters.ensemble import MISSED, Ensemble, Profiles
from sfvjax.shapes.clusters.vote import DROPPED, uncrossed, vote
from sfvjax.shapes.protocol import SearchingShape
from sfvjax.weights import Fixed
from sfvjax.weights.fixed import EQUAL, source_weights


@dataclass(frozen=True, eq=False, repr=False)
class FusedClusters:
    """What `aggregate_clusters` returns. The frames are Polars frames, with the columns of the output files.

    Attributes:
        items: A row for each item that any source has: `document`, `item`, its `cluster` or null if it is dropped, the
            share of the weight that gives it `support`, and the `firmness` with which it belongs. Any context follows.
        sources: A row for each `source`: its `weight`, its `items`, its `agreement` with the others and its
            `distinctness` from them.
        notes: As in `Result`.

    >>> import sfvjax
    >>> fused = sfvjax.aggregate_clusters({"a": [{"x", "y"}, {"z"}], "b": [{"x", "y"}], "c": [{"x", "y", "z", "q"}]})
    >>> fused
    4 items from 3 sources: kept 3 in 2 clusters.
    >>> fused.write("results", key=[{"x", "y"}, {"z"}])["conll"]["f1"]
    1.0
    """

    items: pl.DataFrame
    sources: pl.DataFrame
    notes: tuple[Note, ...]
    _ensemble: Ensemble
    _layout: ClusterLayout
    _context_files: frozenset[Path]

    def __repr__(self) -> str:
        cluster = self.items["cluster"].drop_nulls()
        return (
            f"{counted(len(self.items), 'item')} from {counted(len(self.sources), 'source')}: "
            f"kept {len(cluster):,} in {counted(cluster.n_unique(), 'cluster')}."
        )

    @cached_property
    def labels(self) -> np.ndarray:
        """Where the sources are sequences of labels, each position's cluster, or -1 if it is dropped."""
        if self._ensemble.length is None:
            raise SettingError("These items have names, and are not positions. Use `items`.")
        labels = np.full(self._ensemble.length, DROPPED)
        labels[self.items["item"].cast(pl.Int64)] = self.items["cluster"].fill_null(DROPPED)
        return labels

    def score(
        self,
        key: Any,
        *,
        columns: ColumnNames | None = None,
        key_field: str | None = None,
        partial_key: bool = False,
        singletons: bool = True,
    ) -> dict[str, Any]:
        """The result's scores, as from `score_clusters`, and in `comparison` its F1s beside every source's.

        `columns` are the key's names, if they are not the sources'.
        """
        check_flag("singletons", singletons)
        own = ClusterLayout.of(
            columns, key_field, partial_key=partial_key, prefix="data.", encoding=self._layout.encoding
        )
        layout = replace(own, columns=own.columns or self._layout.columns, noise=self._layout.noise)
        is_beside_sources = bool(files_named(key) & self._ensemble.files)
        true = read_side(key, "key", replace(layout, where=self._layout.where) if is_beside_sources else layout)
        own.check_used([true])
        ensemble = self._ensemble
        for side in ensemble.sides.values():
            if key_field is None and true.files & side.files:
                check_two_fields(true, side, layout)
        return beside_sources(true, self._clustering, ensemble.sides, layout, ensemble.is_across, singletons)

    def write(
        self, out: PathLike, key: Any = None, *, extra_files: Mapping[str, str] | None = None, **scoring: Any
    ) -> dict[str, Any]:
        """Write the output files into a folder, all or none. With a key, return and write what `score` gives."""
        if key is None and scoring:
            raise SettingError(f"`{min(scoring)}` is for scoring. Give a key, or leave it out.")
        out, clustering, sides = Path(out).expanduser(), self._clustering, self._ensemble.sides.values()
        scores = {} if key is None else self.score(key, **scoring)

        STAGES.info("Writing the results")
        with staged(out, self._ensemble.files | self._context_files | files_named(key)) as folder:
            write_json_lines(folder / "clusters.jsonl", write.as_records(clustering, self._ensemble.is_across))
            tables = {"items.csv": self.items, "sources.csv": self.sources}
            if cells := [side.cells for side in sides if side.cells is not None]:
                tables["clusters.csv"] = write.as_table(clustering.rows, pl.concat(cells), self._layout.columns)
            for name, table in tables.items():
                guard_formulas(table).write_csv(folder / name)
            texts = dict(extra_files or {})
            if self._ensemble.is_conll:
                texts["clusters.conll"] = write.as_conll(clustering.rows, self._ensemble.texts, self._layout.encoding)
            for name, text in texts.items():
                (folder / name).write_text(text, encoding="utf-8")
            write_json(folder / "metrics.json", scores)
        return scores

    @cached_property
    def _clustering(self) -> Clustering:
        rows = self.items.drop_nulls("cluster").select("document", "item", pl.col("cluster").cast(pl.String))
        return self._ensemble.clustering(rows)


@dataclass(frozen=True, eq=False)
class Clusters(SearchingShape):
    """Each source's clustering. Pairs of items are too many to be claims, so it has a search of its own.

    Its settings are the arguments of `aggregate_clusters` that have their names.

    >>> import sfvjax
    >>> sfvjax.aggregate({"a": [1, 1, 2], "b": [5, 5, 5], "c": [0, 0, 9]}, shape=Clusters(singletons=True)).labels
    array([0, 0, 1])
    """

    level: str = "within"
    singletons: bool | None = None
    columns: ColumnNames | None = None
    response_field: str | None = None
    noise: Any = None
    encoding: str | None = None
    where: Mapping[str, Any] | None = None
    context: TableLike | None = None

    def __post_init__(self) -> None:
        check_choice("data.level", self.level, ("within", "cross"))
        if self.singletons is not None:
            check_flag("data.singletons", self.singletons)

    def search(self, sources: Any, preset: str | None, weights: Fixed | None) -> FusedClusters:
        if preset is not None:
            check_choice("preset", preset, ("auto", "paper"))
        layout = ClusterLayout.of(
            self.columns,
            response_field=self.response_field,
            noise=self.noise,
            prefix="data.",
            encoding=self.encoding,
            where=self.where,
        )
        with collecting_notes() as notes:
            STAGES.info("Reading the clusterings")
            ensemble = _read(sources, layout, is_across=self.level == "cross")
            profiles, profile = Profiles.of(ensemble.matrix())

            STAGES.info("Fusing %s items", f"{len(profile):,}")
            given = EQUAL if weights is None and preset == "paper" else weights
            table = _source_table(pl.Series("source", list(ensemble.sides)), profiles, given)
            singletons = self.singletons
            if singletons is None:
                singletons = not ensemble.are_spans or profiles.has_singletons()
            weight = table["weight"].to_numpy()
            consensus = vote(profiles, weight, singletons).of_items(profile)
            if ensemble.is_conll:
                consensus = uncrossed(consensus, ensemble.items, profiles.cluster[profile], weight, singletons)

        items = ensemble.items.with_columns(
            cluster=_in_order_of_appearance(consensus.cluster),
            support=consensus.support,
            firmness=pl.Series(consensus.firmness, nan_to_null=True),
        )
        if self.context is not None:
            context = read_context(self.context, layout.columns.get("item", "item"), items.columns, self.encoding)
            names, documents = (items[name].cast(pl.String) for name in ("item", "document"))
            items = items.hstack(facts_of(context, names, documents).get_columns())
        return FusedClusters(items, table, tuple(notes), ensemble, layout, files_in(self.context))


def _read(sources: Any, layout: ClusterLayout, is_across: bool) -> Ensemble:
    """The ensemble. If the conditions left nothing to make one of, that is the error."""
    try:
        ensemble = Ensemble.read(sources, layout, is_across)
    except InputError:
        Selection.total(layout.selections.values()).check()
        raise
    selection = Selection.total([Selection.of(layout.where), *layout.selections.values()])
    selection.check()
    for note in selection.notes():
        add_note(note, note.kind)
    return ensemble


def _source_table(sources: pl.Series, profiles: Profiles, given: Fixed | None) -> pl.DataFrame:
    """`FusedClusters.sources`."""
    agreement = Agreement.of(profiles)
    if len(sources) > 1 and len(apart := sources.filter(agreement.f1.sum(axis=1) == 0)):
        text = f"No other source has any of the items of {listed(apart.to_list())}."
        add_note(f"{text} Check that all name their documents and items alike.", Kind.COVERAGE)
    return sources.to_frame().with_columns(
        weight=agreement.weight if given is None else _shares(given, sources),
        items=profiles.size @ (profiles.cluster > MISSED),
        agreement=pl.Series(agreement.mean, nan_to_null=True),
        distinctness=agreement.distinctness,
    )


def _shares(given: Fixed, sources: pl.Series) -> np.ndarray:
    weight = source_weights(given, sources)
    if np.isnan(weight).any():
        missing = listed(sources.filter(np.isnan(weight)).to_list())
        raise SettingError(f"{setting('weights')} has no weight for {missing}. Give one for each source.")
    if not weight.any():
        raise SettingError("Every source has the weight 0. Give at least one a say.")
    return weight / weight.sum()


def _in_order_of_appearance(cluster: np.ndarray) -> pl.Series:
    """The same clusters, numbered from 0 by their first items, with null for `DROPPED`."""
    is_kept, numbers = cluster != DROPPED, np.full(len(cluster), np.nan)
    _, first, place = np.unique(cluster[is_kept], return_index=True, return_inverse=True)
    numbers[is_kept] = ranks(first)[place]
    return pl.Series(numbers, nan_to_null=True).cast(pl.Int64)
