"""The data behind the report's answers, review and audit, which `templates/scripts/data.js` reads."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from sfvjax._util.columns import take
from sfvjax._util.segments import evenly_spaced, members, ranges, sums
from sfvjax.data.layout import SLOT
from sfvjax.data.table import ClaimTable
from sfvjax.metrics.evaluation import Evaluation
from sfvjax.report.doubts import Doubts, greatest
from sfvjax.report.reasons import Account, account
from sfvjax.report.review import WHOLE_SLOT, Tasks
from sfvjax.shapes.protocol import View

# A browser opens and searches a page of so many claims in under a second. The other limit is for long replies.
MOST_CLAIMS, MOST_CHARACTERS = 100_000, 20_000_000
_ROW_CHARACTERS = 40  # About what a claim or an abstention takes beside its text.
_DECIMALS, _FIGURES = 3, 3  # Of a probability, and of a weight or a confidence, as `explain` gives them.
_FINGERPRINT_SLOTS = 200


@dataclass(frozen=True, eq=False)
class Contents:
    """The slots that a page holds, with all that is known of them.

    Attributes:
        tasks: The queue and the audit, by the names of their views.
    """

    doubts: Doubts
    tasks: Mapping[str, Tasks]
    view: View
    evaluation: Evaluation | None

    @cached_property
    def slots(self) -> np.ndarray:
        """As many as fit, in the table's order. Those of the tasks come first, and then the most doubtful."""
        table = self._table
        asked = [tasks.slot for tasks in self.tasks.values()]
        ranked = pl.Series(np.concatenate([*asked, greatest(self.doubts.slot_urgency, MOST_CLAIMS)]))
        slots = ranked.unique(maintain_order=True).to_numpy()
        rows = np.bincount(table.claim_slot)[slots]
        claims = rows if table.abstentions is None else sums(~table.abstentions, table.claim_slot)[slots]
        slots = slots[_fitting(claims, MOST_CLAIMS) & _fitting(rows * _ROW_CHARACTERS, MOST_CHARACTERS)]
        return np.sort(slots[_fitting(_characters(table, slots), MOST_CHARACTERS)])

    def as_data(self) -> dict[str, Any]:
        """A frame becomes its columns. A row names its slot or its value by its place among those."""
        told, table = self._account, self._table
        entities = take(table.slots["entity"], self.slots).unique(maintain_order=True)
        facts = table.structure.facts(entities).drop("entity")
        value_place = np.argsort(told.values["id"].to_numpy())
        return {
            "fingerprint": _fingerprint(self.doubts.fused.inference.claimed),
            "view": {name: getattr(self.view, name) for name in ("slot", "entity", "offsets", "nested")},
            "entities": _columns(self._entities(entities)),
            "facts": {"names": facts.columns, "columns": [_column(column) for column in facts]},
            "slots": _columns(self._slots(told)),
            "values": _columns(self._values(told)),
            "claims": _columns(_claims(told, value_place)),
            "tasks": {name: self._tasks(tasks, value_place) for name, tasks in self.tasks.items()},
        }

    @property
    def _table(self) -> ClaimTable:
        return self.doubts.fused.table

    @cached_property
    def _candidates(self) -> np.ndarray:
        return members(self._table.slot, self.slots)

    @cached_property
    def _account(self) -> Account:
        """Its `slot_id` and `id` are places among the page's slots and candidates."""
        fused, table, candidates = self.doubts.fused, self._table, self._candidates
        slot_id = self.slots.searchsorted(table.slot[candidates])
        values = take(fused.values, candidates).with_columns(
            id=np.arange(len(candidates)), slot_id=slot_id, settled=fused.inference.beliefs.is_settled[candidates]
        )
        rows = _rows_of(table, self.slots)[1]
        if (corrections := fused.inference.corrections) is not None:
            rows = rows[~corrections.is_own[table.claim[rows]]]
        place = candidates.searchsorted(table.candidate[table.claim[rows]])
        return account(values, fused.claims(rows).collect().with_columns(id=place, slot_id=slot_id[place]))

    def _entities(self, names: pl.Series) -> pl.DataFrame:
        structure = self._table.structure
        return names.to_frame("name").with_columns(
            unit=structure.sampling_unit(names),
            description=pl.Series(list(map(structure.describe, names)), dtype=pl.String),
            length=names.replace_strict(self.view.lengths, default=None, return_dtype=pl.Int64),
        )

    def _slots(self, told: Account) -> pl.DataFrame:
        slots = take(self._table.slots, self.slots).hstack(told.slots.drop("slot_id"))
        gold: Any = pl.lit(None)
        if self.evaluation is not None:
            gold = _gold(self.evaluation, slots.select(SLOT))
        return slots.select(
            pl.col("entity").rle_id(),
            "rule",
            "remarks",
            "empty",
            name="slot",
            isList="is_list",
            urgency=pl.Series(self.doubts.slot_urgency[self.slots]).rank("dense"),
            gold=gold,
        )

    def _values(self, told: Account) -> pl.DataFrame:
        values, key = told.values, [*SLOT, "value"]
        if self.evaluation is not None:
            judged = self.evaluation.judged.select(*key, "correct").unique(key, keep="first")
            values = values.join(judged, on=key, how="left", maintain_order="left")
        return values.select(
            *("value", "final", "accepted", "settled", "reason", "verdict", "remarks", "^correct$"),
            pl.col("probability").round(_DECIMALS).abs(),
            slot="slot_id",
        )

    def _tasks(self, tasks: Tasks, value_place: np.ndarray) -> dict[str, Any]:
        """A sample may have no gaps, so the tasks end before the first draw that the page does not hold whole."""
        missing = np.flatnonzero(~np.isin(tasks.slot, self.slots))
        count = tasks.last.searchsorted(missing[0], side="right") if len(missing) else len(tasks.slot)
        candidate = tasks.candidate[:count]
        value = value_place[self._candidates.searchsorted(candidate)]
        rows = {
            "slot": self.slots.searchsorted(tasks.slot[:count]),
            "value": np.where(candidate == WHOLE_SLOT, WHOLE_SLOT, value),
            "doubt": tasks.doubt[:count].round(_DECIMALS),
            "last": tasks.last[:count],
        }
        return {"column": tasks.column, "draw": tasks.draw, "rows": _columns(pl.DataFrame(rows))}


def _rows_of(table: ClaimTable, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of a place in `slots` and one of that slot's rows."""
    bounds = np.stack([slots, slots + 1])
    for holder in (table.slot, table.candidate, table.claim):
        bounds = holder.searchsorted(bounds.astype(holder.dtype))
    return ranges(*bounds)


def _fitting(sizes: np.ndarray, limit: int) -> np.ndarray:
    """bool[sizes]: the first ones, up to a total of `limit`. One that is too large by itself is passed over."""
    fits_alone = sizes <= limit
    return fits_alone & ((sizes * fits_alone).cumsum() <= limit)


def _characters(table: ClaimTable, slots: np.ndarray) -> np.ndarray:
    """float[slots]: about how much of the page each takes. The first of a record or a document brings its facts."""
    place, rows = _rows_of(table, slots)
    texts = take(table.rows.select("^(value|provenance)$"), rows).cast(pl.String)
    length = texts.select(pl.sum_horizontal(pl.all().str.len_chars())).to_series().to_numpy()
    characters = sums(_ROW_CHARACTERS + length * ~table.is_abstention[table.claim[rows]], place, len(slots))
    if table.structure.context is None:
        return characters
    entities = take(table.slots["entity"], slots)
    facts = table.structure.facts(entities).select(pl.sum_horizontal(pl.all().str.len_chars())).to_series()
    return characters + (facts * table.structure.sampling_unit(entities).is_first_distinct()).to_numpy()


def _gold(evaluation: Evaluation, slots: pl.DataFrame) -> pl.Series:
    """For each slot that is scored, a list of its true answers, with one spelling for each."""
    truths = evaluation.key.truths.join(slots, on=SLOT, how="semi").sort("value")
    answers = truths.unique([*SLOT, "class"], keep="first", maintain_order=True).group_by(SLOT).agg("value")
    scored = evaluation.judged.select(SLOT).unique().join(answers, on=SLOT, how="left")
    scored = scored.with_columns(pl.col("value").fill_null([]))
    return slots.join(scored, on=SLOT, how="left", maintain_order="left")["value"]


def _claims(told: Account, value_place: np.ndarray) -> pl.DataFrame:
    return told.claims.select(
        *("source", "verb", "provenance"),
        pl.col("confidence", "weight").round_sig_figs(_FIGURES),
        spelling=pl.when(pl.col("value") != pl.col("candidate")).then("value"),
        value=value_place[told.claims["id"].to_numpy()],
    )


def _fingerprint(table: ClaimTable) -> str:
    """A name for the claims, under which a browser keeps a person's work. Another method or a correction keeps it."""
    rows = _rows_of(table, evenly_spaced(len(table.slots), _FINGERPRINT_SLOTS))[1]
    text = take(table.rows.select("source", *SLOT, "value"), rows).cast(pl.String).sort(pl.all()).write_csv()
    return f"{len(table.rows)}-{zlib.crc32(text.encode()):08x}"


def _columns(frame: pl.DataFrame) -> dict[str, Any]:
    return {"count": len(frame), "columns": {column.name: _column(column) for column in frame}}


def _column(cells: pl.Series) -> Any:
    """Texts repeat, so each is given once, and the cells as `places` among those. A column of nulls is left empty."""
    if not cells.count():
        return []
    if cells.dtype != pl.String:
        return cells.to_list()
    texts = cells.drop_nulls().unique(maintain_order=True)
    return {"texts": texts.to_list(), "places": cells.cast(pl.Enum(texts)).to_physical().to_list()}
