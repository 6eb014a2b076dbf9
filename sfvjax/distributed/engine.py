"""`engine=dask`: read, shuffle, fit, solve and write, without holding all the claims in one process."""

import math
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from distributed import Client

from sfvjax import constraints
from sfvjax._util.progress import STAGES
from sfvjax.constraints.coherence import name_of
from sfvjax.distributed import reading, summary, tasks
from sfvjax.distributed.cluster import connected, each
from sfvjax.distributed.fitting import fit
from sfvjax.distributed.scratch import Partition
from sfvjax.errors import SettingError
from sfvjax.evidence.pooled.model import Learned
from sfvjax.fusion.model_file import dumps
from sfvjax.io.folder import staged
from sfvjax.io.paths import Paths
from sfvjax.io.tables import guard_formulas
from sfvjax.method import Method

PARTITION_ROWS = 2_000_000
WITHIN_ENTITY = (
    *("Exclusion", "ListBound", "Hierarchy", "Facts", "Implies"),
    *("Excludes", "Order", "AtMost", "ExactlyOne"),
)


@dataclass(frozen=True)
class Dask:
    """Fuse claims on a Dask cluster, partitioned by entity.

    Attributes:
        scheduler: The address of a running scheduler, whose workers share this file system. Default: start one.
        workers: How many worker processes to start, if no scheduler is named.
        partitions: Default: one for every two million claims, and at least one for each worker.
    """

    scheduler: str | None = None
    workers: int = 2
    partitions: int | None = None

    def __post_init__(self) -> None:
        for name, count in (("workers", self.workers), ("partitions", self.partitions)):
            if (type(count) is not int or count < 1) and (name, count) != ("partitions", None):
                raise SettingError(f"engine.{name} must be a whole number, 1 or more, not {count!r}.")
        if not isinstance(self.scheduler, str | None):
            raise SettingError(f"engine.scheduler must be an address such as tcp://HOST:8786, not {self.scheduler!r}.")

    def run(
        self,
        claims_paths: Paths,
        method: Method,
        out: Path,
        *,
        list_slots: Sequence[str] = (),
        columns: Mapping[str, str] | None = None,
        wide: bool = False,
    ) -> str:
        """Write the results into `out`, all or none. Returns a line of summary, and a line for each note."""
        out = Path(out).resolve()
        _check(method, out)
        pieces = reading.pieces(claims_paths, columns, wide)
        with staged(out) as folder, connected(self.scheduler, self.workers) as client:
            return self._run(client, pieces, method, folder, list_slots)

    def _run(
        self, client: Client, pieces: list[reading.Piece], method: Method, folder: Path, list_slots: Sequence[str]
    ) -> str:
        scratch = folder / "scratch"
        for path in (scratch, folder / "values.parquet", folder / "claims.parquet"):
            path.mkdir()
        STAGES.info("Reading the claims")
        stored = each(client, reading.read, pieces, scratch)
        whole, claims, notes = reading.combine(stored, list_slots)
        partitions = self._split(client, whole, claims)

        def everywhere(task: Callable[..., Any], *shared: Any) -> list[Any]:
            return each(client, task, partitions, *shared)

        STAGES.info("Weighing the evidence of %s claims", f"{claims:,}")
        method, fallbacks = fit(method, everywhere, whole.list_slots)
        STAGES.info("Solving and writing the results")
        parts = everywhere(tasks.write, method, folder, scratch)
        sources = summary.sources(parts)
        guard_formulas(sources).write_csv(folder / "sources.csv")
        (folder / "model.json").write_text(dumps(method), encoding="utf-8")
        shutil.rmtree(scratch)
        summary.warn(parts)
        return "\n".join([summary.headline(parts, claims, len(sources)), *notes, *fallbacks])

    def _split(self, client: Client, whole: Partition, claims: int) -> list[Partition]:
        """The partitions that have any claims."""
        parts = whole.split(self.partitions or max(math.ceil(claims / PARTITION_ROWS), len(client.nthreads())))
        return [part for part, rows in zip(parts, each(client, tasks.count_rows, parts), strict=True) if rows]


def _check(method: Method, out: Path) -> None:
    allowed = [getattr(constraints, name) for name in WITHIN_ENTITY]
    for constraint in method.constraints:
        if type(constraint) not in allowed:
            raise SettingError(
                f"engine=dask partitions the claims by entity, and {name_of(constraint)} may join entities. "
                f"Remove it, or use engine=local. These work with both: {', '.join(WITHIN_ENTITY)}."
            )
    if isinstance(method.evidence, Learned) and method.evidence.fitted is None:
        raise SettingError("engine=dask does not train. Fit preset=learned with engine=local, then give its model.")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise SettingError(
            f"engine=dask writes into a new or empty folder, and {out} is not one. Choose another `out`."
        )
