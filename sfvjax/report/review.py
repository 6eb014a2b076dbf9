"""Sheets for people to fill in: the slots most worth their time, and a random sample to label."""

import zlib

import numpy as np
import polars as pl

from sfvjax._util.checks import check_count
from sfvjax._util.segments import maxima, members, ranks, sums
from sfvjax.fusion.fused import Fused
from sfvjax.io.tables.sheets import CORRECTION, IDENTITY, REPLY, VERIFIED, Identity, as_one_cell
from sfvjax.report.contested import SORT_DECIMALS

REVIEWED_SLOTS = 100
MOST_CHOICES, MOST_BACKERS = 8, 5  # In one cell. Accepted values are all in `answer`.
_SHOWN_DECIMALS = 3
_LONGEST_CELL = 32_000  # Excel holds little more, and spills the rest of a cell into further rows.
_LEAST_DOUBT = 1e-9  # Where an equation is broken, even a slot with the probability 1 may be the wrong one.


def queue(fused: Fused, slots: int) -> pl.DataFrame:
    """So many of the slots that are not corrected yet, from the most doubtful. Broken equations come first."""
    check_count("review.slots", slots)
    doubt, open_slots = doubts(fused).round(SORT_DECIMALS), _open_slots(fused)
    is_broken = np.isin(open_slots, _broken_slots(fused)[0])
    sheet = _sheet(fused, open_slots[np.lexsort((-doubt[open_slots], ~is_broken))[:slots]], CORRECTION, doubt)
    return _with_identities(fused, sheet, draw="review", turn=np.arange(len(sheet)))


def audit_sample(fused: Fused, entities: int, seed: int) -> pl.DataFrame:
    """The slots of so many entities, drawn evenly at random and listed in the order of the draw.

    Corrected ones are drawn as any others are, or the sample would lack the hardest.
    """
    check_count("review.audit", entities)
    check_count("review.seed", seed)
    unit = ranks(fused.table.structure.sampling_unit(fused.table.slots["entity"]))
    turn = np.random.default_rng(seed).permutation(unit.max(initial=-1) + 1)[unit]
    order = np.argsort(turn, kind="stable")
    drawn = order[turn[order] < entities]
    sheet = _sheet(fused, drawn, VERIFIED, doubts(fused))
    # A longer audit with the same seed goes on with the same draw, so its name depends on all the turns.
    draw = f"audit{zlib.crc32(turn.astype('<i8').tobytes()):08x}"
    return _with_identities(fused, sheet, draw, turn[drawn])


def doubts(fused: Fused) -> np.ndarray:
    """float[slots]: the chance that its answer is wrong, or for a list that any value is.

    Where a threshold has held a likely value back, it is the chance that the likeliest answer is wrong, which may be
    that there is none. Of the slots in a record's broken equations at least one is wrong, so each has

        doubt / (1 - the product of 1 - doubt over those slots)
    """
    table, x, accepted = fused.table, fused.x, fused.verdicts.accepted
    unanswered = np.maximum(maxima(x, table.slot), fused.inference.beliefs.none)
    single = np.where(sums(accepted, table.slot) > 0, sums(x * accepted, table.slot), unanswered)
    whole_list = np.ones(len(table.slots))
    np.multiply.at(whole_list, table.slot, np.where(accepted, x, np.maximum(x, 1 - x)))
    doubt = 1 - np.where(table.slots["is_list"], whole_list, single)

    broken, record = _broken_slots(fused)
    own = doubt[broken].clip(_LEAST_DOUBT, 1 - _LEAST_DOUBT)
    doubt[broken] = own / -np.expm1(sums(np.log1p(-own), record))[record]
    return doubt


def _broken_slots(fused: Fused) -> tuple[np.ndarray, np.ndarray]:
    """The uncorrected slots of the equations that the answers break, and a number for each one's record."""
    broken = fused.unmet.filter("is_broken")
    ids = broken["id"].to_numpy()
    is_open = ~fused.inference.beliefs.is_settled[ids]
    slots, first = np.unique(fused.table.slot[ids[is_open]], return_index=True)
    return slots, ranks(broken["record"])[is_open][first]


def _open_slots(fused: Fused) -> np.ndarray:
    return np.flatnonzero(sums(fused.inference.beliefs.is_settled, fused.table.slot) == 0)


def _sheet(fused: Fused, slots: np.ndarray, to_fill: str, doubt: np.ndarray) -> pl.DataFrame:
    """A row for each of these slots, in their order."""
    table = fused.table
    ids = members(table.slot, slots)
    values = fused.values[ids].with_columns(id=ids, slot_id=table.slot[ids])
    values = values.join(_backers(fused, ids), on="id", how="left")
    values = values.sort("accepted", pl.col("probability").round(SORT_DECIMALS), -pl.col("id"), descending=True)
    shown = pl.coalesce("^final$", "value")
    backers = _first_few(pl.col("backers"), MOST_BACKERS, ", ").fill_null("nobody")
    choice = pl.format("{} ({}: {})", shown, pl.col("probability").round(2).abs(), backers)
    cells = {"answer": shown.filter("accepted"), "choices": choice.filter(pl.col("reason") != "refusal")}
    beside = {}
    if "final" in values.columns:
        cells[REPLY] = pl.col("value").filter("accepted", pl.col("final").is_not_null())
        beside[REPLY] = pl.col(REPLY).list.join(" | ")
    if "provenance" in values.columns:
        cells["provenance"] = pl.format("{}: {}", shown, "provenance").drop_nulls()
        beside["provenance"] = _first_few(pl.col("provenance"), MOST_CHOICES, " | ")
    rows = table.slots[slots].with_columns(slot_id=slots)
    rows = rows.join(values.group_by("slot_id").agg(**cells), on="slot_id", maintain_order="left")
    sheet = rows.select(
        "entity",
        "slot",
        as_one_cell(pl.col("answer")).replace("", None),
        pl.lit(None, pl.String).alias(to_fill),
        doubt=doubt[slots].round(_SHOWN_DECIMALS) + 0.0,  # Adding 0 drops the sign of -0.
        choices=_first_few(pl.col("choices"), MOST_CHOICES, " | ").replace("", None),
        **{name: cell.replace("", None) for name, cell in beside.items()},
    )
    sheet = sheet.hstack(table.structure.facts(sheet["entity"]).drop("entity").get_columns())
    return sheet.with_columns(pl.exclude("entity", "slot", "answer", "doubt").str.head(_LONGEST_CELL))


def _with_identities(fused: Fused, sheet: pl.DataFrame, draw: str, turn: np.ndarray) -> pl.DataFrame:
    """`turn` is int[rows], ascending, and the same for the rows that were drawn together."""
    shown = sheet.select("entity", "slot", pl.col("answer").fill_null("")).iter_rows()
    lasts = np.searchsorted(turn, turn, side="right").tolist()
    finder = fused.table.structure.finder
    cells = [
        Identity(entity, slot, answer, draw, number, last, finder.describe(entity) if finder else "").as_cell()
        for number, ((entity, slot, answer), last) in enumerate(zip(shown, lasts, strict=True), 1)
    ]
    return sheet.with_columns(pl.Series(IDENTITY, cells, pl.String))


def _backers(fused: Fused, candidates: np.ndarray) -> pl.DataFrame:
    """For the `id` of each of these candidates, the list of its sources, from the one that counted most."""
    table = fused.table
    claims = members(table.candidate, candidates)
    claims = claims[table.confidence[claims] > 0]
    claims = claims[np.argsort(-fused.inference.terms.contribution[claims].round(SORT_DECIMALS), kind="stable")]
    backers = pl.DataFrame({"id": table.candidate[claims], "backers": table.sources.gather(table.source[claims])})
    return backers.group_by("id").agg("backers")


def _first_few(texts: pl.Expr, most: int, separator: str) -> pl.Expr:
    more = pl.when(texts.list.len() > most).then(pl.format(" and {} more", texts.list.len().cast(int) - most))
    return texts.list.head(most).list.join(separator) + more.fill_null("")
