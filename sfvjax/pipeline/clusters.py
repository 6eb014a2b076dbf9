"""`aggregate_clusters`: several clusterings in, one out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sfvjax._util.checks import check_choice, check_flag
from sfvjax._util.fork import require_threads
from sfvjax._util.progress import STAGES
from sfvjax._util.segments import ranks
from sfvjax._util.wording import counted, listed, setting
from sfvjax.data.layout import ColumnNames
from sfvjax.errors import SettingError
from sfvjax.io.clusters import write
from sfvjax.io.clusters.clustering import Clustering
from sfvjax.io.clusters.layout import ClusterLayout
from sfvjax.io.folder import staged, write_json, write_json_lines
from sfvjax.io.paths import PathLike
from sfvjax.io.tables import guard_formulas
from sfvjax.io.text import recording_reads, using_encoding
from sfvjax.metrics.clusters.beside import beside_sources
from sfvjax.metrics.clusters.pairing import check_two_fields, read_side
from sfvjax.notes import Kind, Note, add_note, collecting_notes
from sfvjax.shapes.clusters.agreement import Agreement
from sfvjax.shapes.clusters.crossing import uncrossed
from sfvjax.shapes.clusters.ensemble import Ensemble
from sfvjax.shapes.clusters.profiles import MISSED, Profiles
from sfvjax.shapes.clusters.vote import DROPPED, vote
from sfvjax.weights import Fixed
from sfvjax.weights.fixed import EQUAL, source_weights


@dataclass(frozen=True, eq=False, repr=False)
class FusedClusters:
    """What `aggregate_clusters` returns. The frames are Polars frames, with the columns of the output files.

    Attributes:
        items: A row for each item that any source has: `document`, `item`, its `cluster` or null if it is dropped, the
            share of the weight that gives it `support`, and the `firmness` with which it belongs.
        sources: A row for each `source`: its `weight`, its `items`, its `agreement` with the others and its
            `distinctness` from them.
        notes: As in `Result`.

    >>> fused = aggregate_clusters({"a": [{"x", "y"}, {"z"}], "b": [{"x", "y"}], "c": [{"x", "y", "z", "q"}]})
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
    _encoding: str | None
    _files_read: frozenset[Path]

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
        own = ClusterLayout.of(columns, key_field, partial_key=partial_key, prefix="data.")
        layout = replace(own, columns=own.columns or self._layout.columns, noise=self._layout.noise)
        with using_encoding(self._encoding):
            true = read_side(key, "key", layout)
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
        with recording_reads() as files_read:
            scores = {} if key is None else self.score(key, **scoring)

        STAGES.info("Writing the results")
        with staged(out, self._files_read | files_read) as folder, using_encoding(self._encoding):
            write_json_lines(folder / "clusters.jsonl", write.as_records(clustering, self._ensemble.is_across))
            tables = {"items.csv": self.items, "sources.csv": self.sources}
            if cells := [side.cells for side in sides if side.cells is not None]:
                tables["clusters.csv"] = write.as_table(clustering.rows, pl.concat(cells), self._layout.columns)
            for name, table in tables.items():
                guard_formulas(table).write_csv(folder / name)
            texts = dict(extra_files or {})
            if all(name in self._ensemble.texts for name in clustering.documents):
                texts["clusters.conll"] = write.as_conll(clustering.rows, self._ensemble.texts)
            for name, text in texts.items():
                (folder / name).write_text(text, encoding="utf-8")
            write_json(folder / "metrics.json", scores)
        return scores

    @cached_property
    def _clustering(self) -> Clustering:
        rows = self.items.drop_nulls("cluster").select("document", "item", pl.col("cluster").cast(pl.String))
        return self._ensemble.clustering(rows)


def aggregate_clusters(
    sources: Any,
    *,
    preset: str = "auto",
    weights: Fixed | Mapping[str, float] | None = None,
    level: str = "within",
    singletons: bool | None = None,
    columns: ColumnNames | None = None,
    response_field: str | None = None,
    noise: Any = None,
    encoding: str | None = None,
) -> FusedClusters:
    """Fuse several clusterings, whose items need not be the same.

    An item is kept if half of the weight supports it, and items are linked where half of the weight links them. A
    source that misses an item has no say on its links, and one that does not cover the document has no say at all.

    Args:
        sources: A dict from each source to a response of `score_clusters`, a list of responses, or an array with
            a row of labels for each source. Or a folder or a glob with a file or a folder for each source, or one
            table with a `source` column.
        preset: "auto" weighs the sources by their agreement and discounts near-copies, and "paper" weighs them alike.
        weights: Each source's, in place of the preset's.
        level: "within" a document, or "cross", where each source's cluster ids hold across the corpus.
        singletons: Keep the clusters of one item. Default: yes, unless the items are spans and no source has any.
        columns, response_field, noise, encoding: As for `score_clusters`.

    >>> aggregate_clusters({"a": [1, 1, 2, 2], "b": [5, 5, 5, 6], "c": ["x", "x", "y", "y"]}).labels
    array([0, 0, 1, 1])
    """
    require_threads()
    check_choice("preset", preset, ("auto", "paper"))
    check_choice("data.level", level, ("within", "cross"))
    if singletons is not None:
        check_flag("data.singletons", singletons)
    layout = ClusterLayout.of(columns, response_field=response_field, noise=noise, prefix="data.")

    with recording_reads() as files_read, collecting_notes() as notes, using_encoding(encoding):
        STAGES.info("Reading the clusterings")
        ensemble = Ensemble.read(sources, layout, is_across=level == "cross")
        profiles, profile = Profiles.of(ensemble.matrix())

        STAGES.info("Fusing %s items", f"{len(profile):,}")
        given = EQUAL if weights is None and preset == "paper" else weights
        table = _weighed(pl.Series("source", list(ensemble.sides)), profiles, given)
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
    return FusedClusters(items, table, tuple(notes), ensemble, layout, encoding, frozenset(files_read))


def _weighed(sources: pl.Series, profiles: Profiles, given: Fixed | Mapping[str, float] | None) -> pl.DataFrame:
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


def _shares(given: Fixed | Mapping[str, float], sources: pl.Series) -> np.ndarray:
    weight = source_weights(given if isinstance(given, Fixed) else Fixed(given), sources)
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
