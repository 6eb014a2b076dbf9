"""`engine=dask`: read, shuffle, fit, solve and write, without holding all the claims in one process."""

import math
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from distributed import Client

from sfvjax._util.checks import check_count
from sfvjax._util.fork import require_threads
from sfvjax._util.parts import name_of, promises
from sfvjax._util.progress import STAGES
from sfvjax._util.wording import setting
from sfvjax.constraints.coherence import describe
from sfvjax.data.claims import ListSlots
from sfvjax.data.layout import ColumnNames, TableLayout
from sfvjax.distributed import reading, tasks
from sfvjax.distributed.cluster import connected, run_each
from sfvjax.distributed.dataset import Partitioned
from sfvjax.distributed.scratch import Partition
from sfvjax.errors import SettingError
from sfvjax.fusion.fit import fit, needs_labels
from sfvjax.fusion.fused import Totals
from sfvjax.io.folder import check_out, staged
from sfvjax.io.paths import PathLike, Paths
from sfvjax.io.remembered import with_no_answer
from sfvjax.io.tables.claims import slot_names
from sfvjax.io.text import recording_reads, using_encoding
from sfvjax.method import Method, with_tables
from sfvjax.notes import collecting_notes
from sfvjax.report import files
from sfvjax.report.hints import unseen_sources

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
        require_threads()
        _check_method(method)
        out = Path(out).expanduser().resolve()
        tables, remembered = with_no_answer(TableLayout.of(columns, wide, **layout), method.reading)
        pieces = reading.pieces(claims_paths, tables)
        with recording_reads() as inputs, using_encoding(tables.encoding):
            method = with_tables(replace(method, reading=remembered))
        inputs |= {piece.path for piece in pieces}
        check_out(out, files.ALWAYS_WRITTEN, inputs)
        lists = ListSlots(named=slot_names(list_slots), remembered=method.list_slots)
        with (
            staged(out, inputs) as folder,
            connected(self.scheduler, self.workers) as client,
            collecting_notes() as notes,
        ):
            scratch = folder / "scratch"
            for path in (scratch, folder / files.VALUES, folder / files.CLAIMS):
                path.mkdir()

            STAGES.info("Reading the claims")
            stored = run_each(client, reading.read, pieces, scratch, lists.all)
            whole, reading_notes = reading.combine(stored, lists, tables)
            notes += reading_notes
            rows = sum(piece.counts.claims for piece in stored)
            partitions = self._split(client, whole, rows)
            if pieces[0].has_others:
                outlines = [replace(piece, lists=None) for piece in stored]
                reading.refuse_shared_ids(
                    run_each(client, reading.check_together, whole.split(len(partitions)), outlines)
                )

            STAGES.info("Weighing the evidence of %s claims", f"{rows:,}")
            model = fit(replace(method, list_slots=lists.all), Partitioned(client, partitions, method.grouping))

            STAGES.info("Solving and writing the results")
            totals = Totals.of_partitions(run_each(client, tasks.write, partitions, model, folder, scratch, warn=True))
            files.write_sources_and_model(folder, totals.sources, model)
            notes += unseen_sources(method, totals.sources["source"])
            shutil.rmtree(scratch)
        return "\n".join([totals.headline(len(partitions)), *notes])

    def _split(self, client: Client, whole: Partition, rows: int) -> list[Partition]:
        """The partitions that have any claims."""
        workers = len(client.nthreads())
        partitions = whole.split(self.partitions or max(math.ceil(rows / PARTITION_ROWS), workers))
        sizes = run_each(client, tasks.count_rows, partitions)
        return [partition for partition, size in zip(partitions, sizes, strict=True) if size]


def _check_method(method: Method) -> None:
    if method.types:
        raise SettingError(f"Dask does not read typed values. Leave out {setting('data.types')}, or fuse without Dask.")
    if method.reading.percentiles:
        raise SettingError("Dask does not replace scores by percentiles, as this model does. Fuse without Dask.")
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
