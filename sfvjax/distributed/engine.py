"""`engine=dask`: read, shuffle, fit, solve and write, without holding all the claims in one process."""

import math
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import polars as pl
from distributed import Client

from sfvjax._util.checks import check_count
from sfvjax._util.parts import name_of, promises
from sfvjax._util.wording import STAGES, setting
from sfvjax.constraints.coherence import describe
from sfvjax.data.claims import Origin
from sfvjax.data.layout import ColumnNames
from sfvjax.data.table import sample_stride
from sfvjax.distributed import reading
from sfvjax.distributed.cluster import connected, run_each
from sfvjax.distributed.partitions import Partition, Partitioned, count_rows, write_results
from sfvjax.errors import SettingError
from sfvjax.fusion.fit import MAX_CLAIMS, Fit, needs_labels
from sfvjax.fusion.fused import Totals
from sfvjax.fusion.typed import looks_for_text, typed, with_free_text
from sfvjax.grouping.tabulate import encoded
from sfvjax.io.folder import check_out, staged
from sfvjax.io.paths import PathLike, Paths
from sfvjax.io.tables.claims import check_slots_exist
from sfvjax.method import Method
from sfvjax.notes import Note, add_note
from sfvjax.pipeline.run import Job, Labels, Loaded, MethodChoice, run
from sfvjax.report import files
from sfvjax.shapes.table import Table
from sfvjax.types import Final, Text

PARTITION_ROWS = 2_000_000
WORKERS = 2


@dataclass(frozen=True)
class Dask:
    """Fuse claims on a Dask cluster, partitioned by entity.

    Attributes:
        scheduler: The address of a running scheduler, whose workers share this file system. Default: start one.
        workers: How many worker processes to start, if no scheduler is named.
        partitions: Default: one for every two million claims, and at least one for each worker.

    >>> from sfvjax.method import preset
    >>> _ = Path("claims.csv").write_text("source,entity,value,confidence\\na,Ada,London,0.9")
    >>> Dask(workers=1).run("claims.csv", preset("paper"), "fused")
    '1 claim from 1 source on 1 slot, in 1 partition: accepted 1 of 1 candidate.'
    """

    scheduler: str | None = None
    workers: int = WORKERS
    partitions: int | None = None

    def __post_init__(self) -> None:
        check_count("engine.workers", self.workers, least=1)
        if self.partitions is not None:
            check_count("engine.partitions", self.partitions, least=1)
        if not isinstance(self.scheduler, str | None):
            raise SettingError(
                f"{setting('engine.scheduler')} must be an address such as tcp://HOST:8786, not {self.scheduler!r}."
            )
        if self.scheduler and self.workers != WORKERS:
            raise SettingError(f"A running scheduler has its own workers. Leave out {setting('engine.workers')}.")

    def run(
        self,
        claims_paths: Paths,
        method: Method,
        out: PathLike,
        *,
        list_slots: Sequence[str] = (),
        columns: ColumnNames | None = None,
        wide: bool = False,
        **layout: Any,
    ) -> str:
        """Write the results into `out`, all or none. Returns a line of summary, and a line for each note.

        The keyword arguments describe the tables, as for `sfvjax.io.tables.read_claims`.
        """
        shape = Table(list_slots, columns=columns, wide=wide, **layout)
        return self.fuse(claims_paths, shape, MethodChoice(model=method), out)

    def fuse(self, paths: Paths, shape: Any, choice: MethodChoice, out: PathLike) -> str:
        """As `run`, for the shape and the method that a command line describes."""
        if not isinstance(shape, Table):
            raise SettingError(
                f"Dask does not read {name_of(shape).lower()}. "
                "Leave out engine=dask, or fuse them in batches with model=."
            )
        with ExitStack() as stack:
            return run(paths, shape, choice, Labels(), _OnCluster(self, Path(out).expanduser().resolve(), stack))


@dataclass(frozen=True)
class _OnCluster:
    """The engine of one run. The cluster and the output folder stay open until `stack` is closed."""

    settings: Dask
    out: Path
    stack: ExitStack

    def load(self, job: Job) -> Loaded[Partitioned]:
        table = cast(Table, job.shape)
        _check_job(job.method, table)
        pieces = reading.pieces(job.data, table.layout)
        inputs = job.files | {piece.path for piece in pieces}
        check_out(self.out, files.ALWAYS_WRITTEN, inputs)
        folder = self.stack.enter_context(staged(self.out, inputs))
        client = self.stack.enter_context(connected(self.settings.scheduler, self.settings.workers))
        scratch = folder / "scratch"
        scratch.mkdir()

        STAGES.info("Reading the claims")
        stored = run_each(client, reading.read, pieces, scratch, table.all_list_slots)
        whole, notes = reading.combine(stored, table.all_list_slots, table.layout)
        slots = pl.concat([piece.slots for piece in stored])
        check_slots_exist("data.list_slots", table.new_list_slots, slots)
        check_slots_exist("data.types", frozenset(() if job.method.shape else job.method.types), slots)
        for note in notes:
            add_note(note, note.kind)
        rows = sum(piece.counts.claims for piece in stored)
        partitions = self._split(client, whole, rows)
        if pieces[0].has_others:
            outlines = [replace(piece, lists=None) for piece in stored]
            reading.refuse_shared_ids(run_each(client, reading.check_together, whole.split(len(partitions)), outlines))

        method = replace(job.method, list_slots=table.all_list_slots)
        dataset = Partitioned(client, partitions, method, scratch)
        if method.types or looks_for_text(method):
            sample = encoded(dataset.every(sample_stride(rows, MAX_CLAIMS)))
            method, _ = typed(with_free_text(method, sample), [sample])
        origin = Origin(sources=frozenset(source for piece in stored for source in piece.sources))
        return Loaded(replace(job, method=method), replace(dataset, method=method), origin)

    def apply(self, loaded: Loaded[Partitioned], fitted: Fit, notes: list[Note]) -> str:
        STAGES.info("Solving and writing the results")
        dataset, model = loaded.dataset, fitted.model
        folder = dataset.scratch.parent
        for name in (files.VALUES, files.CLAIMS):
            (folder / name).mkdir()
        parts = run_each(dataset.client, write_results, dataset.partitions, model, folder, dataset.scratch, warn=True)
        totals = Totals.of_partitions(parts)
        files.write_sources_and_model(folder, totals.sources, model)
        shutil.rmtree(dataset.scratch)
        return "\n".join([totals.headline(len(parts)), *notes, *totals.notes])

    def _split(self, client: Client, whole: Partition, rows: int) -> list[Partition]:
        """The partitions that have any claims."""
        workers = len(client.nthreads())
        partitions = whole.split(self.settings.partitions or max(math.ceil(rows / PARTITION_ROWS), workers))
        sizes = run_each(client, count_rows, partitions)
        return [partition for partition, size in zip(partitions, sizes, strict=True) if size]


def _check_job(method: Method, table: Table) -> None:
    if not all(isinstance(value_type, Text | Final) for value_type in method.types.values()):
        raise SettingError(
            f"Dask reads no types but text and final. Leave out {setting('data.types')}, or fuse without Dask."
        )
    if table.settings()["percentiles"] or table.scores != "probability":
        raise SettingError("Dask does not replace scores by percentiles, as this run would. Fuse without Dask.")
    for constraint in method.constraints:
        if not promises(constraint, "within_entity"):
            raise SettingError(
                f"Dask partitions the claims by entity, and {describe(constraint)} may join entities. Remove it, or "
                "fuse without Dask. If a constraint of your own does not, give it `within_entity = True`."
            )
    if needs_labels(method):
        raise SettingError(
            f"Dask does not train, and {name_of(method.evidence)} evidence needs labels. "
            "Fit it on a sample without Dask, and give its model."
        )
