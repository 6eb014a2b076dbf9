"""The claims on disk, ordered by the hash of their entity, so that a partition is a range of hashes."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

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

    def claims(self, stride: int = 1) -> Claims:
        """With a stride, only the entities whose hash it divides."""
        scans = [pl.scan_parquet(file, glob=False, hive_partitioning=False) for file in self.files]
        wanted = pl.col("hash").is_between(self.low, self.high, closed="left"), pl.col("hash") % stride == 0
        rows = pl.concat([scan.filter(*wanted) for scan in scans], how="diagonal").collect()
        return Claims(rows.select(name for name in CLAIM_COLUMNS if name in rows.columns), self.list_slots)


def store(rows: pl.DataFrame, path: Path) -> None:
    with replacing(path, path.parent) as draft:
        rows.with_columns(hash=entity_hashes(rows["entity"])).sort("hash").write_parquet(
            draft, compression="lz4", row_group_size=_ROW_GROUP
        )


@contextmanager
def replacing(path: Path, scratch: Path) -> Iterator[Path]:
    """A file to write, which then takes the path's place. A task that dies or runs twice leaves no half of one."""
    draft = scratch / f"draft-{uuid.uuid4().hex}"
    yield draft
    draft.replace(path)
