"""What a worker does with a partition. Each task starts from the scratch files, so any can be run again."""

from pathlib import Path

import polars as pl

from sfvjax.distributed.scratch import Partition, replacing
from sfvjax.fusion.dataset import InMemory
from sfvjax.fusion.fused import Totals
from sfvjax.grouping import Grouping
from sfvjax.grouping.tabulate import tabulate
from sfvjax.method import Model
from sfvjax.report import files


def count_rows(partition: Partition) -> int:
    return len(partition.claims().rows)


def count_claims(partition: Partition, grouping: Grouping) -> int:
    return len(_load(partition, grouping).table.source)


def sample(partition: Partition, stride: int) -> pl.DataFrame:
    return partition.claims(stride).rows


def feedback(partition: Partition, model: Model) -> pl.DataFrame:
    return _load(partition, model.grouping).feedback(model)


def candidates(partition: Partition, model: Model) -> pl.DataFrame:
    """Only the columns that every decision may count on, since one process holds them for all the partitions."""
    candidates = _load(partition, model.grouping).candidates(model)
    return candidates.select("probability", "eligible", "is_list", "slot_sources")


def write(partition: Partition, model: Model, folder: Path, scratch: Path) -> Totals:
    fused = _load(partition, model.grouping).apply(model)
    name = f"part-{partition.number}.parquet"
    with (
        replacing(folder / files.VALUES / name, scratch) as values,
        replacing(folder / files.CLAIMS / name, scratch) as claims,
    ):
        files.write_tables(fused, values, claims)
    return fused.totals


def _load(partition: Partition, grouping: Grouping) -> InMemory:
    return InMemory(tabulate(partition.claims(), grouping))
