"""Claims as arrays: the form that every later stage works on."""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from sfvjax.errors import SettingError
from sfvjax.grouping import Exact, Grouping
from sfvjax.io import kbp
from sfvjax.io.records import Claims, Gold
from sfvjax.segments import maxima, ranks, starts, sums, winners

_KEYS = ("source", "entity", "slot", "value")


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


def encoded(claims: Claims) -> Claims:
    """The claims with their four keys as sorted enums, which take a fraction of the memory."""
    rows = claims.rows
    enums = [pl.col(key).cast(pl.Enum(rows[key].unique().sort())) for key in _KEYS if rows[key].dtype == pl.String]
    return replace(claims, rows=rows.with_columns(enums))


def tabulate(claims: Claims, grouping: Grouping | None = None) -> Table:
    """Group the claims that give one slot the same value, or spellings of it."""
    rows = encoded(claims).rows
    names = {key: categories(rows[key]) for key in _KEYS}
    source, entity, name, value = (rows[key].to_physical().to_numpy() for key in _KEYS)
    slot = ranks(entity.astype(np.int64) * len(names["slot"]) + name)
    candidate = ranks(slot * len(names["value"]) + value)
    is_list = names["slot"].is_in(sorted(claims.list_slots)).to_numpy()
    candidate, spelling = _grouped(grouping, rows["value"], candidate, slot, is_list[name])
    rest = [column for column in rows.columns if column not in _KEYS]
    rows = rows.with_columns(_claim=candidate * len(names["source"]) + source, _slot=slot)
    del candidate, slot
    rows = _sorted(rows, ["value", *rest])
    key, slot = rows["_claim"].to_numpy(), rows["_slot"].to_numpy()
    first = starts(key)
    claim = np.repeat(np.arange(len(first)), np.diff(first, append=len(key)))
    candidate, source = np.divmod(key[first], len(names["source"]))
    first_of_candidate = first[starts(candidate)]
    slots = rows.select("entity", "slot")[starts(slot)].cast(pl.String)
    return Table(
        rows=rows.drop("_claim", "_slot"),
        layout=claims.layout,
        sources=names["source"],
        slots=slots.with_columns(
            type=kbp.slot_type(pl.col("slot")) if claims.layout else pl.col("slot"),
            is_list=pl.col("slot").is_in(sorted(claims.list_slots)),
        ),
        value=spelling.cast(pl.String),
        slot=slot[first_of_candidate],
        candidate=candidate,
        source=source,
        confidence=_confidence(rows, claim, first),
        claim=claim,
    )


def _sorted(rows: pl.DataFrame, ties: list[str]) -> pl.DataFrame:
    """By `_claim`. Only the rows that share one, which are usually few, pay for a sort by the other columns."""
    order = np.argsort(rows["_claim"].to_numpy(), kind="stable")
    same = np.diff(rows["_claim"].to_numpy()[order]) == 0
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    order[tied] = order[tied][rows[order[tied]].select(pl.arg_sort_by("_claim", *ties)).to_series()]
    return rows[order]


def _grouped(
    grouping: Grouping | None, value: pl.Series, spelling: np.ndarray, slot: np.ndarray, is_list: np.ndarray
) -> tuple[np.ndarray, pl.Series]:
    """Each row's candidate, and each candidate's commonest spelling. The arguments have an element for each row."""
    counts = np.bincount(spelling)
    row = np.empty(len(counts), np.intp)
    row[spelling] = np.arange(len(spelling))
    spellings = pl.DataFrame(
        {"slot_id": slot[row], "value": value.gather(row), "is_list": is_list[row], "supporters": counts}
    )
    if grouping is None or isinstance(grouping, Exact):
        return spelling, spellings["value"]
    label = pl.Series(grouping(spellings))
    if len(label) != len(spellings) or label.has_nulls():
        raise SettingError(f"The grouping {grouping!r} must return a label for each row of the spellings.")
    group = ranks(slot[row] * len(label) + ranks(label))
    order = np.argsort(group, kind="stable")
    chosen = order[winners(group[order], counts[order], spellings["value"].cat.len_chars().to_numpy()[order])]
    return ranks(chosen)[group][spelling], spellings["value"].gather(np.sort(chosen))


def _confidence(rows: pl.DataFrame, claim: np.ndarray, first: np.ndarray) -> np.ndarray:
    """Each claim's highest confidence; with samples, its mean over the source's samples for that slot."""
    if "sample" not in rows.columns:
        return np.maximum.reduceat(rows["confidence"].to_numpy(), first)
    draws = rows.select(pl.col("sample").n_unique().over("_slot", "source"))["sample"].to_numpy()
    best = rows.group_by("sample", claim=pl.Series(claim)).agg(pl.col("confidence").max()).sort("claim", "sample")
    return sums(best["confidence"].to_numpy(), best["claim"].to_numpy()) / draws[first]
