"""The claims on disk, ordered by the hash of their entity, so that a partition is a range of hashes."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from sfvjax.data.claims import Claims
from sfvjax.data.layout import CLAIM_COLUMNS
from sfvjax.data.table import HASHES, entity_hashes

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
