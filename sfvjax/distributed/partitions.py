"""The claims in partitions, as a `Dataset` that a method can be fitted on.

They lie on disk in the order of their entities' hashes, so that a partition is a range of hashes. Each task starts from
those files, so any can be run again.
"""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from distributed import Client

from sfvjax.data.claims import Claims
from sfvjax.data.layout import CLAIM_COLUMNS
from sfvjax.data.table import HASHES, ClaimTable, entity_hashes, sample_stride
from sfvjax.distributed.cluster import run_each
from sfvjax.fusion.dataset import InMemory, Training
from sfvjax.fusion.fused import Totals
from sfvjax.fusion.typed import typed
from sfvjax.grouping.tabulate import tabulate
from sfvjax.method import Method, Model
from sfvjax.notes import collecting_notes
from sfvjax.report import files
from sfvjax.weights.weightings import totals

_ROW_GROUP = 16_384  # A partition's reader skips the row groups that lie outside its range.


@dataclass(frozen=True)
class Partition:
    """The claims in `files` whose entity's hash is from `low` up to, but not including, `high`."""

    files: tuple[Path, ...]
    list_slots: frozenset[str]
    number: int = 0
    low: int = 0
    high: int = HASHES

    def split(self, count: int) -> list["Partition"]:
        return [replace(self, number=k, low=k * HASHES // count, high=(k + 1) * HASHES // count) for k in range(count)]

    def scan(self, file: Path) -> pl.LazyFrame:
        """The rows of a stored file that lie in this range."""
        rows = pl.scan_parquet(file, glob=False, hive_partitioning=False)
        return rows.filter(pl.col("hash").is_between(self.low, self.high, closed="left"))

    def claims(self, stride: int = 1) -> Claims:
        """With a stride, only the entities whose hash it divides."""
        scans = [self.scan(file).filter(pl.col("hash") % stride == 0) for file in self.files]
        rows = pl.concat(scans, how="diagonal").collect()
        return Claims(rows.select(name for name in CLAIM_COLUMNS if name in rows.columns), self.list_slots)


@dataclass(frozen=True)
class Partitioned:
    """Each answer is combined from those that the partitions give in memory."""

    client: Client
    partitions: list[Partition]
    method: Method
    scratch: Path

    def teaching(self, training: Training | None) -> Training | None:
        return training

    def sample(self, claims: int) -> ClaimTable:
        stride = sample_stride(sum(self._map(_count_claims, self.method)), claims)
        return _table(self.every(stride), self.method)

    def every(self, stride: int) -> Claims:
        """The claims of the entities whose hash this divides, or all of them if there are none."""
        rows = pl.concat(self._map(_sample, stride))
        if rows.is_empty():
            rows = pl.concat(self._map(_sample, 1))
        return Claims(rows, self.partitions[0].list_slots)

    def feedback(self, model: Model) -> pl.DataFrame:
        return totals(pl.concat(self._map(_feedback, model)))

    def candidates(self, model: Model) -> pl.DataFrame:
        return pl.concat(self._map(_candidates, model))

    def _map(self, task: Callable[..., Any], *shared: Any) -> list[Any]:
        return run_each(self.client, task, self.partitions, *shared)


def store(rows: pl.DataFrame, path: Path) -> None:
    hashed = rows.with_columns(hash=entity_hashes(rows["entity"]).astype(np.int64)).sort("hash")
    with replacing(path, path.parent) as draft:
        hashed.write_parquet(draft, compression="lz4", row_group_size=_ROW_GROUP)


@contextmanager
def replacing(path: Path, scratch: Path) -> Iterator[Path]:
    """A file to write, which then takes the path's place. A task that dies or runs twice leaves no half of one."""
    draft = scratch / f"draft-{uuid.uuid4().hex}"
    yield draft
    draft.replace(path)


def count_rows(partition: Partition) -> int:
    return len(partition.claims().rows)


def write_results(partition: Partition, model: Model, folder: Path, scratch: Path) -> Totals:
    fused = _load(partition, model).apply(model)
    name = f"part-{partition.number}.parquet"
    with (
        replacing(folder / files.VALUES / name, scratch) as values,
        replacing(folder / files.CLAIMS / name, scratch) as claims,
    ):
        files.write_tables(fused, values, claims)
    return fused.totals


def _count_claims(partition: Partition, method: Method) -> int:
    return len(_load(partition, method).table.source)


def _sample(partition: Partition, stride: int) -> pl.DataFrame:
    return partition.claims(stride).rows


def _feedback(partition: Partition, model: Model) -> pl.DataFrame:
    return _load(partition, model).feedback(model)


def _candidates(partition: Partition, model: Model) -> pl.DataFrame:
    """Only the columns that every decision may count on, since one process holds them for all the partitions."""
    candidates = _load(partition, model).candidates(model)
    return candidates.select("probability", "eligible", "is_list", "slot_sources")


def _load(partition: Partition, method: Method) -> InMemory:
    return InMemory(_table(partition.claims(), method))


def _table(claims: Claims, method: Method) -> ClaimTable:
    with collecting_notes():  # They would count only this part of the claims.
        _, (claims,) = typed(method, [claims])
    return tabulate(claims, method.grouping)
