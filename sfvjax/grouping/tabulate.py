"""Group input rows into claims and candidates."""

from dataclasses import replace

import numpy as np
import polars as pl

from sfvjax._util.segments import ranks, starts, sums, winners
from sfvjax.data.claims import Claims
from sfvjax.data.table import Table, categories
from sfvjax.errors import SettingError
from sfvjax.grouping import Exact, Grouping
from sfvjax.io import kbp

_KEYS = ("source", "entity", "slot", "value")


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
