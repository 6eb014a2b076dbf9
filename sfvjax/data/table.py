"""Claims as arrays: the form that every later stage works on."""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from sfvjax._util.segments import maxima, ranks, sums
from sfvjax.data.claims import Gold


@dataclass(frozen=True, eq=False)
class Table:
    """Claims grouped into candidates, in an order that does not depend on the input's.

    A *claim* here is one source's say on one candidate, however many input rows it took.

    Attributes:
        rows: The input rows, sorted by claim, with their four keys as enums.
        layout: The KBP layout of the rows, or None.
        sources: Their names, sorted.
        slots: `entity`, `slot`, `type` (the slot's name across KBP years) and `is_list`, sorted.
        value: Each candidate's spelling.
        slot: int[candidates], ascending.
        candidate, source, confidence: [claims], sorted by candidate and then by source.
        claim: int[rows], ascending.
    """

    rows: pl.DataFrame
    layout: str | None
    sources: pl.Series
    slots: pl.DataFrame
    value: pl.Series
    slot: np.ndarray
    candidate: np.ndarray
    source: np.ndarray
    confidence: np.ndarray
    claim: np.ndarray

    @cached_property
    def is_list(self) -> np.ndarray:
        """bool[candidates]."""
        return self.slots["is_list"].to_numpy()[self.slot]

    @cached_property
    def types(self) -> list[str]:
        """The slot types, sorted."""
        return self.slots["type"].unique().sort().to_list()

    @cached_property
    def type(self) -> np.ndarray:
        """int[slots], indices into `types`."""
        return self.slots["type"].cast(pl.Enum(self.types)).to_physical().to_numpy().astype(np.intp)

    @cached_property
    def reply(self) -> np.ndarray:
        """int[claims]: a number shared by the claims that one source makes in one slot."""
        return ranks(self.claim_slot * len(self.sources) + self.source)

    @cached_property
    def claim_slot(self) -> np.ndarray:
        return self.slot[self.candidate]

    @cached_property
    def reply_slot(self) -> np.ndarray:
        return self._by_reply(self.claim_slot)

    @cached_property
    def reply_source(self) -> np.ndarray:
        return self._by_reply(self.source)

    def _by_reply(self, values: np.ndarray) -> np.ndarray:
        result = np.empty(self.reply.max() + 1, values.dtype)
        result[self.reply] = values
        return result

    @cached_property
    def is_response(self) -> np.ndarray:
        """bool[claims]: what the source would answer alone. That is every claim for a value in a list-valued
        slot, and its most confident ones in a single-valued slot."""
        best = maxima(self.confidence, self.reply)[self.reply]
        return (self.confidence > 0) & (self.is_list[self.candidate] | (self.confidence == best))

    @cached_property
    def candidates(self) -> pl.DataFrame:
        """A row for each candidate, as `sfvjax.constraints` describes it."""
        answering = np.bincount(self.reply_slot[maxima(self.confidence, self.reply) > 0], minlength=len(self.slots))
        return self.slots[self.slot].with_columns(
            id=np.arange(len(self.slot)),
            slot_id=self.slot,
            value=self.value,
            exclusive=~self.is_list,
            supporters=sums(self.confidence > 0, self.candidate).astype(np.int32),
            slot_sources=answering.astype(np.int32)[self.slot],
        )

    @cached_property
    def spellings(self) -> pl.Series:
        """Each candidate's spellings, as a sorted list."""
        pairs = pl.DataFrame({"id": self.candidate[self.claim], "value": self.rows["value"]}).unique()
        return (
            pairs.sort("id", "value").group_by("id", maintain_order=True).agg(pl.col("value").cast(pl.String))["value"]
        )

    def select(self, slots: np.ndarray) -> "Table":
        """The slots in a boolean mask. The sources stay as they are."""
        candidates = slots[self.slot]
        claims = candidates[self.candidate]
        rows = claims[self.claim]
        return replace(
            self,
            rows=self.rows.filter(rows),
            slots=self.slots.filter(slots),
            value=self.value.filter(candidates),
            slot=np.cumsum(slots)[self.slot[candidates]] - 1,
            candidate=np.cumsum(candidates)[self.candidate[claims]] - 1,
            source=self.source[claims],
            confidence=self.confidence[claims],
            claim=np.cumsum(claims)[self.claim[rows]] - 1,
        )

    def sample(self, claims: int) -> "Table":
        """The entities with a certain hash, so that about this many claims are left, and only their sources."""
        stride = sample_stride(len(self.source), claims)
        kept = entity_hashes(self.slots["entity"]) % stride == 0 if stride > 1 else None
        if kept is None or not kept.any():
            return self
        part = self.select(kept)
        used, source = np.unique(part.source, return_inverse=True)
        sources = self.sources.gather(used)
        rows = part.rows.with_columns(pl.col("source").cast(pl.String).cast(pl.Enum(sources)))
        return replace(part, rows=rows, sources=sources, source=source)

    def spelled(self) -> pl.DataFrame:
        """`entity`, `slot`, `value` and candidate `id` of each distinct spelling."""
        spellings = self.rows.select("entity", "slot", "value", id=self.candidate[self.claim]).unique()
        return spellings.cast({pl.Enum: pl.String})

    def labels(self, gold: Gold) -> np.ndarray:
        """float[candidates]: 1 if one of its spellings is true, 0 if none is, NaN if gold is silent."""
        keys, spellings = ["entity", "slot", "value"], self.spelled()
        label = np.full(len(self.slot), np.nan)
        label[spellings.join(gold.covered, on=gold.covered.columns, how="semi")["id"]] = 0
        label[spellings.join(gold.rows, on=keys, how="semi")["id"]] = 1
        return label


def sample_stride(claims: int, wanted: int) -> int:
    return max(round(claims / wanted), 1)


def entity_hashes(entities: pl.Series) -> np.ndarray:
    """A hash of each name that is the same on every machine."""
    names = entities.unique()
    hashes = [zlib.crc32(name.encode()) for name in names]
    return entities.replace_strict(names, hashes, return_dtype=pl.Int64).to_numpy()


def categories(column: pl.Series) -> pl.Series:
    """The distinct names in a key column of the rows."""
    assert isinstance(column.dtype, pl.Enum)
    return column.dtype.categories.alias(column.name)
