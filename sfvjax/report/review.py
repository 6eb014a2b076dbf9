"""Sheets for people to fill in: the decisions most worth their time, and a random sample to label."""

import zlib
from typing import NamedTuple

import numpy as np
import polars as pl

from sfvjax._util.checks import check_count
from sfvjax._util.segments import members, ranges, ranks
from sfvjax.data.table import ClaimTable
from sfvjax.fusion.fused import Fused
from sfvjax.io.tables.sheets import CORRECTION, IDENTITY, LIST_VALUE, REPLY, VERIFIED, Identity, as_one_cell
from sfvjax.report.doubts import SORT_DECIMALS, Doubts, greatest

REVIEWED_SLOTS = 100
WHOLE_SLOT = -1  # In place of a candidate.
MOST_CHOICES, MOST_BACKERS = 8, 5  # In one cell. Accepted values are all in `answer`.
_SHOWN_DECIMALS = 3
_LONGEST_CELL = 32_000  # Excel holds little more, and spills the rest of a cell into further rows.


class Tasks(NamedTuple):
    """What a person is asked, in order. A sheet has a row for each, and the report a screen.

    Attributes:
        column: The one to fill in.
        draw: As in `Identity`.
        slot: int[tasks].
        candidate: int[tasks], the one value of a list that it is about, or `WHOLE_SLOT`.
        doubt: float[tasks].
        last: int[tasks], as in `Identity`.
    """

    column: str
    draw: str
    slot: np.ndarray
    candidate: np.ndarray
    doubt: np.ndarray
    last: np.ndarray


def queue(doubts: Doubts, count: int) -> Tasks:
    """So many of the open decisions, from the most urgent."""
    check_count("review.slots", count)
    table, chosen = doubts.fused.table, greatest(doubts.urgency, count)
    candidate = doubts.decisions[chosen]
    return Tasks(
        column=CORRECTION,
        draw="review",
        slot=table.slot[candidate],
        candidate=np.where(table.is_list[candidate], candidate, WHOLE_SLOT),
        doubt=doubts.of_decisions[chosen],
        last=np.arange(len(chosen)) + 1,
    )


def audit_sample(doubts: Doubts, entities: int, seed: int) -> Tasks:
    """The slots of so many entities, drawn evenly at random and listed in the order of the draw.

    Corrected ones are drawn as any others are, or the sample would lack the hardest.
    """
    check_count("review.audit", entities)
    check_count("review.seed", seed)
    table = doubts.fused.table
    unit = ranks(table.structure.sampling_unit(table.slots["entity"])) if table.structure.units else table.entity
    turn = np.random.default_rng(seed).permutation(unit.max(initial=-1) + 1)[unit]
    drawn = np.flatnonzero(turn < entities)
    drawn = drawn[np.argsort(turn[drawn], kind="stable")]
    return Tasks(
        column=VERIFIED,
        # A longer audit with the same seed goes on with the same draw, so its name depends on all the turns.
        draw=f"audit{zlib.crc32(turn.astype('<i8').tobytes()):08x}",
        slot=drawn,
        candidate=np.full(len(drawn), WHOLE_SLOT),
        doubt=doubts.of_slots[drawn],
        last=np.searchsorted(turn[drawn], turn[drawn], side="right"),
    )


def as_sheet(fused: Fused, tasks: Tasks) -> pl.DataFrame:
    """A row for each task. It has a `list_value` only if some are about one."""
    table, is_whole = fused.table, tasks.candidate == WHOLE_SLOT
    task, ids = _candidates(table, tasks)
    values = fused.values[ids].with_columns(id=ids, task=task)
    values = values.join(_backers(fused, ids), on="id", how="left")
    values = values.sort("accepted", pl.col("probability").round(SORT_DECIMALS), -pl.col("id"), descending=True)

    shown = pl.coalesce("^final$", "value")
    backers = _first_few(pl.col("backers"), MOST_BACKERS, ", ").fill_null("nobody")
    choice = pl.format("{} ({}: {})", shown, pl.col("probability").round(2).abs(), backers)
    choices = choice.filter(pl.col("reason") != "refusal")
    cells, beside = {"first": shown.first(), "answer": shown.filter("accepted"), "choices": choices}, {}
    if "final" in values.columns:
        cells[REPLY] = pl.col("value").filter("accepted", pl.col("final").is_not_null())
        beside[REPLY] = pl.col(REPLY).list.join(" | ")
    if "provenance" in values.columns:
        cells["provenance"] = pl.format("{}: {}", shown, "provenance").drop_nulls()
        beside["provenance"] = _first_few(pl.col("provenance"), MOST_CHOICES, " | ")

    rows = table.slots[tasks.slot].with_columns(task=np.arange(len(is_whole)), is_whole=is_whole)
    rows = rows.join(values.group_by("task").agg(**cells), on="task", maintain_order="left")
    sheet = rows.select(
        "entity",
        "slot",
        pl.when(~pl.col("is_whole")).then("first").alias(LIST_VALUE),
        as_one_cell(pl.col("answer")).replace("", None),
        pl.lit(None, pl.String).alias(tasks.column),
        doubt=tasks.doubt.round(_SHOWN_DECIMALS) + 0.0,  # Adding 0 drops the sign of -0.
        choices=_first_few(pl.col("choices"), MOST_CHOICES, " | ").replace("", None),
        **{name: cell.replace("", None) for name, cell in beside.items()},
    )
    sheet = sheet.hstack(table.structure.facts(sheet["entity"]).drop("entity").get_columns())
    sheet = sheet.with_columns(pl.exclude("entity", "slot", LIST_VALUE, "answer", "doubt").str.head(_LONGEST_CELL))
    sheet = sheet.with_columns(_identities(table, sheet, tasks))
    return sheet.drop(LIST_VALUE) if is_whole.all() else sheet


def _candidates(table: ClaimTable, tasks: Tasks) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of a task and a candidate that it is about."""
    is_whole = tasks.candidate == WHOLE_SLOT
    first = np.where(is_whole, table.slot.searchsorted(tasks.slot), tasks.candidate)
    end = np.where(is_whole, table.slot.searchsorted(tasks.slot, side="right"), tasks.candidate + 1)
    return ranges(first, end)


def _identities(table: ClaimTable, sheet: pl.DataFrame, tasks: Tasks) -> pl.Series:
    shown = sheet.select("entity", "slot", "answer", LIST_VALUE).fill_null("").iter_rows()
    cells = [
        Identity(entity, slot, answer, tasks.draw, number, last, table.structure.describe(entity), value).as_cell()
        for number, ((entity, slot, answer, value), last) in enumerate(zip(shown, tasks.last.tolist(), strict=True), 1)
    ]
    return pl.Series(IDENTITY, cells, pl.String)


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
