"""Claims in partitions on a cluster, as a `Dataset` that a method can be fitted on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl
from distributed import Client

from sfvjax.data.claims import Claims
from sfvjax.data.table import ClaimTable, sample_stride
from sfvjax.distributed import tasks
from sfvjax.distributed.cluster import run_each
from sfvjax.distributed.scratch import Partition
from sfvjax.fusion.dataset import Training
from sfvjax.grouping import Grouping
from sfvjax.grouping.tabulate import tabulate
from sfvjax.method import Model
from sfvjax.weights.feedback import totals


@dataclass(frozen=True)
class Partitioned:
    """Each answer is combined from those that the partitions give in memory."""

    client: Client
    partitions: list[Partition]
    grouping: Grouping

    def teaching(self, training: Training | None) -> Training | None:
        return training

    def sample(self, claims: int) -> ClaimTable:
        stride = sample_stride(sum(self._map(tasks.count_claims, self.grouping)), claims)
        rows = pl.concat(self._map(tasks.sample, stride))
        if rows.is_empty():
            rows = pl.concat(self._map(tasks.sample, 1))
        return tabulate(Claims(rows, self.partitions[0].list_slots), self.grouping)

    def feedback(self, model: Model) -> pl.DataFrame:
        return totals(pl.concat(self._map(tasks.feedback, model)))

    def candidates(self, model: Model) -> pl.DataFrame:
        return pl.concat(self._map(tasks.candidates, model))

    def _map(self, task: Callable[..., Any], *shared: Any) -> list[Any]:
        return run_each(self.client, task, self.partitions, *shared)
