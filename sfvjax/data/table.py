"""Claims as arrays: the form that every stage after grouping works on."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import TypeVar

import numpy as np
import polars as pl

from sfvjax._util.columns import codes, filled, frame_of, is_in, positions, sorted_distinct, take, with_columns
from sfvjax._util.segments import joined, maxima, ranks, run_numbers, starts, sums, winners
from sfvjax._util.threads import cached_property, each
from sfvjax.data.claims import CORRECTOR, Gold, Structure

T = TypeVar("T")
HASHES = 2**32  # How many values `entity_hashes` can give.
PART_CLAIMS = 2**17  # The arrays of so many claims stay in the processor's cache.


@dataclass(frozen=True, eq=False)
class ClaimTable:
    """Claims grouped into candidates, in an order that does not depend on the input's.

    A claim here is one source's statement about one candidate, however many input rows it took. Each integer array
    holds indices: `table.slot[table.candidate]` is the slot of each claim.

    Attributes:
        sources: The sources' names, sorted.
        slots: A Polars frame of `entity`, `slot`, `type` (the slot's name across KBP years) and `is_list`, sorted.
        value: Each candidate's spelling.
        slot: int[candidates], ascending.
        candidate: int[claims], ascending.
        source: int[claims].
        confidence: float[claims], from 0 to 1.
        rows: The input rows, sorted by claim, with `source`, `entity`, `slot` and `value` as enums.
        claim: int[rows], ascending.
        layout: The KBP layout of the rows, or None.
        abstentions: bool[claims]: those that only say that their source looked and found nothing. Their confidence is
            0. It is None if the sources do not report that, and so may be silent because they never looked.
        structure: What holds among the claims.
        is_typed: Whether the rows have the columns that value types give.
    """

    sources: pl.Series
    slots: pl.DataFrame
    value: pl.Series
    slot: np.ndarray
    candidate: np.ndarray
    source: np.ndarray
    confidence: np.ndarray
    rows: pl.DataFrame
    claim: np.ndarray
    layout: str | None
    abstentions: np.ndarray | None = None
    structure: Structure = field(default_factory=Structure)
    is_typed: bool = False

    @cached_property
    def is_list(self) -> np.ndarray:
        """bool[candidates]: whether its slot is list-valued."""
        return self.slots["is_list"].to_numpy()[self.slot]

    @property
    def is_abstention(self) -> np.ndarray:
        """bool[claims], also where the sources report no `abstentions`."""
        return np.zeros(len(self.source), bool) if self.abstentions is None else self.abstentions

    @cached_property
    def types(self) -> list[str]:
        """The slot types, sorted."""
        return sorted_distinct(self.slots["type"]).to_list()

    @cached_property
    def type(self) -> np.ndarray:
        """int[slots], indices into `types`."""
        return positions(self.types, self.slots["type"])

    @cached_property
    def entity(self) -> np.ndarray:
        """int[slots], ascending."""
        return self.slots["entity"].rle_id().to_numpy().astype(np.intp)

    @cached_property
    def claim_slot(self) -> np.ndarray:
        """int[claims]."""
        return self.slot[self.candidate]

    @property
    def row_candidate(self) -> np.ndarray:
        """int[rows], ascending."""
        return self.candidate if len(self.claim) == len(self.candidate) else self.candidate[self.claim]

    @cached_property
    def first_row(self) -> np.ndarray:
        """int[candidates]."""
        return starts(self.row_candidate)

    @cached_property
    def final(self) -> pl.Series | None:
        """[candidates]: the short answer that each one's spelling comes to, or null. None if no type gives any."""
        if not (self.is_typed and "final" in self.rows.columns):
            return None
        return take(self.rows["final"], winners(self.row_candidate, self.is_shown))

    @property
    def short_value(self) -> pl.Series:
        """[candidates]: its `final` answer, or else its `value`."""
        return self.value if self.final is None else self.final.fill_null(self.value).alias("value")

    @property
    def reading(self) -> pl.Series:
        """[candidates]: its standard form where its type reads it, or else its `value`."""
        return self.rows["reading"].gather(self.first_row).fill_null(self.value) if self.is_typed else self.value

    @cached_property
    def is_shown(self) -> np.ndarray:
        """bool[rows]: whether it is spelt as its candidate is."""
        return (self.rows["value"].cast(pl.String) == take(self.value, self.row_candidate)).to_numpy()

    @cached_property
    def is_refusal(self) -> np.ndarray:
        """bool[candidates]: whether it only declines to answer."""
        if not (self.is_typed and "refusal" in self.rows.columns):
            return np.zeros(len(self.slot), bool)
        return sums(self.rows["refusal"].is_null().to_numpy(), self.row_candidate) == 0

    @cached_property
    def reply(self) -> np.ndarray:
        """int[claims]. A reply is all the claims that one source makes in one slot."""
        return ranks(self.claim_slot * len(self.sources) + self.source)

    @cached_property
    def reply_slot(self) -> np.ndarray:
        """int[replies]."""
        return self._by_reply(self.claim_slot)

    @cached_property
    def reply_source(self) -> np.ndarray:
        """int[replies]."""
        return self._by_reply(self.source)

    def _by_reply(self, values: np.ndarray) -> np.ndarray:
        result = np.empty(self.reply.max(initial=-1) + 1, values.dtype)
        result[self.reply] = values
        return result

    @cached_property
    def is_response(self) -> np.ndarray:
        """bool[claims]: what the source would answer alone.

        That is every claim for a value in a list-valued slot, and its most confident ones in a single-valued slot.
        """
        return self._from_replies[0]

    @cached_property
    def answer_share(self) -> np.ndarray:
        """float[claims]: 1 for a response, and otherwise 0. Those that tie in a single-valued slot share their 1."""
        tied = sums(self.is_response, self.reply).clip(1)[self.reply]
        return self.is_response / np.where(self.is_list[self.candidate], 1, tied)

    @cached_property
    def _from_replies(self) -> tuple[np.ndarray, np.ndarray]:
        """`is_response` and `slot_sources`, which both need the replies numbered."""
        is_support = self._is_support

        def of_part(part: ClaimTable, claims: slice) -> tuple[np.ndarray, np.ndarray]:
            highest = maxima(part.confidence, part.reply)[part.reply]
            is_response = (part.confidence > 0) & (part.is_list[part.candidate] | (part.confidence == highest))
            is_answer = sums(is_support[claims], part.reply) > 0
            return is_response, np.bincount(part.reply_slot[is_answer], minlength=len(part.slots)).astype(np.int32)

        is_response, slot_sources = zip(*self.by_parts(of_part), strict=True)
        return joined(is_response), joined(slot_sources)

    @property
    def slot_sources(self) -> np.ndarray:
        """int[slots]: how many sources support anything in each."""
        return self._from_replies[1]

    @cached_property
    def supporters(self) -> np.ndarray:
        """int[candidates]: how many sources claim it."""
        return sums(self._is_support, self.candidate).astype(np.int32)

    @cached_property
    def _is_support(self) -> np.ndarray:
        """bool[claims]: neither a denial nor a correction."""
        return (self.confidence > 0) & ~is_in(self.sources, [CORRECTOR])[self.source]

    @cached_property
    def candidates(self) -> pl.DataFrame:
        """A row for each candidate, with the columns that a `Constraint` gets apart from `spellings`."""
        return with_columns(
            take(self.slots, self.slot),
            id=np.arange(len(self.slot)),
            slot_id=self.slot,
            value=self.value,
            exclusive=~self.is_list,
            supporters=self.supporters,
            slot_sources=self.slot_sources[self.slot],
        )

    def spellings(self) -> pl.Series:
        """Each candidate's spellings, as a sorted list."""
        if len(self.slot) and not self.is_merged.any():
            return self.value.reshape((len(self.slot), 1)).cast(pl.List(pl.String))
        code, texts = codes(self.rows["value"])
        key = self.row_candidate * len(texts) + code
        key = np.sort(key[starts(key)], kind="stable")  # The keys are nearly in order, so this is fast.
        candidate, text = np.divmod(key[starts(key)], len(texts))
        pairs = frame_of(id=candidate, value=take(texts, text)).lazy().set_sorted("id")
        return pairs.group_by("id", maintain_order=True).agg("value").collect()["value"]

    def merged_spellings(self) -> pl.Series:
        """Each candidate's spellings as a JSON array, or null if it has only one."""
        spellings = filled(None, len(self.slot), pl.String)
        if not self.is_merged.any():
            return spellings
        # Few are merged, so this is much cheaper than listing every candidate's `spellings`.
        own = np.flatnonzero(self.is_merged[self.row_candidate])
        rows = frame_of(id=self.row_candidate[own], value=take(self.rows["value"], own).cast(pl.String))
        lists = rows.lazy().group_by("id", maintain_order=True).agg(pl.col("value").unique().sort())
        objects = pl.struct("value").struct.json_encode()  # Polars encodes no bare list.
        arrays = lists.select(objects.str.strip_prefix('{"value":').str.strip_suffix("}")).collect().to_series()
        return spellings.scatter(np.flatnonzero(self.is_merged), arrays)

    @cached_property
    def is_merged(self) -> np.ndarray:
        """bool[candidates]: whether it has several spellings."""
        (code, _), candidate = codes(self.rows["value"]), self.row_candidate
        changes_spelling = (code[1:] != code[:-1]) & (candidate[1:] == candidate[:-1])
        is_merged = np.zeros(len(self.slot), bool)
        is_merged[candidate[1:][changes_spelling]] = True
        return is_merged

    def spelled(self) -> pl.DataFrame:
        """`entity`, `slot`, `value` and candidate `id` of each distinct spelling."""
        spellings = self.rows.select("entity", "slot", "value", id=self.row_candidate).unique()
        return spellings.cast({pl.Enum: pl.String})

    def labels(self, gold: Gold) -> np.ndarray:
        """float[candidates]: 1 if the gold lists one of its spellings, 0 if not, NaN if the gold is silent."""
        spellings = self.spelled()
        label = np.full(len(self.slot), np.nan)
        label[spellings.join(gold.covered, on=gold.covered.columns, how="semi")["id"]] = 0
        label[spellings.join(gold.rows, on=["entity", "slot", "value"], how="semi")["id"]] = 1
        return label

    def slots_among(self, rows: pl.DataFrame) -> np.ndarray:
        """bool[slots]: whether one of the rows has its `entity` and `slot`."""
        is_among = np.zeros(len(self.slots), bool)
        is_among[self.slots.with_row_index().join(rows, on=["entity", "slot"], how="semi")["index"]] = True
        return is_among

    def select(self, slots: np.ndarray) -> "ClaimTable":
        """The slots in a boolean mask. The sources stay as they are."""
        candidates = slots[self.slot]
        return self._part(slots, candidates, claims=candidates[self.candidate])

    def only(self, claims: np.ndarray) -> "ClaimTable":
        """The claims in a boolean mask, and only the candidates, slots and sources that they have."""
        candidates = np.bincount(self.candidate[claims], minlength=len(self.slot)) > 0
        part = self._part(np.bincount(self.slot[candidates], minlength=len(self.slots)) > 0, candidates, claims)
        return part.among_sources(self.sources.gather(np.flatnonzero(np.bincount(part.source))).to_list())

    def among_sources(self, names: list[str]) -> "ClaimTable":
        """The same claims, with these sorted names as the `sources`. They must include those that have claims."""
        rows = self.rows.with_columns(pl.col("source").cast(pl.String).cast(pl.Enum(names)))
        sources = pl.Series("source", names, pl.String)
        return replace(self, rows=rows, sources=sources, source=positions(names, self.sources)[self.source])

    def _part(self, slots: np.ndarray, candidates: np.ndarray, claims: np.ndarray) -> "ClaimTable":
        """Every slot, candidate and claim that is kept must keep some of its rows."""
        rows = claims[self.claim]
        return replace(
            self,
            rows=self.rows.filter(rows),
            slots=self.slots.filter(slots),
            value=self.value.filter(candidates),
            slot=run_numbers(self.slot[candidates]),
            candidate=run_numbers(self.candidate[claims]),
            source=self.source[claims],
            confidence=self.confidence[claims],
            abstentions=None if self.abstentions is None else self.abstentions[claims],
            claim=run_numbers(self.claim[rows]),
        )

    def by_parts(self, function: Callable[["ClaimTable", slice], T]) -> list[T]:
        """Call a function, side by side, on runs of whole entities and their claims' places. A small table is one."""
        claims = len(self.source)
        cuts = self.slot[self.candidate[PART_CLAIMS : max(claims - PART_CLAIMS, 0) : PART_CLAIMS]]
        if not cuts.any():
            return [function(self, slice(claims))]
        cuts = self.entity.searchsorted(self.entity[cuts])
        ranges = pairwise(np.unique([0, *cuts, len(self.slots)]).tolist())
        return each(lambda slots: function(*self._run(slice(*slots))), ranges)

    def _run(self, slots: slice) -> tuple["ClaimTable", slice]:
        candidates = slice(*np.searchsorted(self.slot, [slots.start, slots.stop]))
        claims = slice(*np.searchsorted(self.candidate, [candidates.start, candidates.stop]))
        rows = slice(*np.searchsorted(self.claim, [claims.start, claims.stop]).tolist())
        return replace(
            self,
            rows=self.rows[rows],
            slots=self.slots[slots],
            value=self.value[int(candidates.start) : int(candidates.stop)],
            slot=self.slot[candidates] - slots.start,
            candidate=self.candidate[claims] - candidates.start,
            source=self.source[claims],
            confidence=self.confidence[claims],
            abstentions=None if self.abstentions is None else self.abstentions[claims],
            claim=self.claim[rows] - claims.start,
        ), claims

    def in_sample(self, claims: int) -> np.ndarray:
        """bool[slots] for a sample of about so many claims, as whole entities chosen by their hash."""
        stride = sample_stride(len(self.source), claims)
        kept = entity_hashes(self.slots["entity"]) % stride == 0 if stride > 1 else None
        return kept if kept is not None and kept.any() else np.ones(len(self.slots), bool)

    def restrict(self, slots: np.ndarray) -> "ClaimTable":
        """The slots in a boolean mask, and only the sources that they have."""
        return self if slots.all() else self.only(slots[self.claim_slot])


@dataclass(frozen=True, eq=False)
class Nesting:
    """Pairs of candidates of one slot, where the first lies directly within the second, as Lyon does in France.

    Both are then true together, so they do not compete, and the more specific one may be the answer. The pairs must
    form no cycle.

    Attributes:
        child: int[pairs], a candidate's `id`.
        parent: int[pairs], likewise.
    """

    child: np.ndarray
    parent: np.ndarray

    def is_outermost(self, candidates: int) -> np.ndarray:
        """bool[candidates]: whether it lies within no other."""
        outermost = np.ones(candidates, bool)
        outermost[self.child] = False
        return outermost


def sample_stride(claims: int, wanted: int) -> int:
    """A sample of about `wanted` claims has the entities whose hash this divides."""
    return max(round(claims / wanted), 1)


def entity_hashes(entities: pl.Series) -> np.ndarray:
    """A hash of each name that is the same on every machine."""
    names = entities.unique()
    hashes = [zlib.crc32(name.encode()) for name in names]
    return entities.replace_strict(names, hashes, return_dtype=pl.Int64).to_numpy()


def lots(entities: pl.Series) -> np.ndarray:
    """A number for each name that is as good as drawn evenly from 0 to 1, and is the same in every run."""
    return entity_hashes(entities) / HASHES


def fold_numbers(units: pl.Series, folds: int) -> np.ndarray:
    """int[units]: each one's fold. The distinct names are dealt out in turn, in the order of their hashes."""
    names = units.unique().sort()
    turn = ranks(entity_hashes(names) * len(names) + np.arange(len(names)))
    return (turn % folds)[positions(names.to_list(), units)]
