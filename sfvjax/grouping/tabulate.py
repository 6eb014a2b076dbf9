"""Group input rows into claims and candidates."""

from dataclasses import replace

import numpy as np
import polars as pl

from sfvjax._util.parts import name_of
from sfvjax._util.segments import ranks, starts, sums, winners
from sfvjax.data.claims import CORRECTOR, Claims
from sfvjax.data.table import ClaimTable, categories
from sfvjax.errors import SettingError
from sfvjax.grouping.protocol import Grouping
from sfvjax.io import kbp

_KEYS = ("source", "entity", "slot", "value")


def encoded(claims: Claims) -> Claims:
    """The claims with their four keys as sorted enums, which take a fraction of the memory."""
    rows = claims.rows
    enums = [pl.col(key).cast(pl.Enum(rows[key].unique().sort())) for key in _KEYS if rows[key].dtype == pl.String]
    rows = rows.with_columns(enums)
    return replace(claims, rows=rows, origin=replace(claims.origin, sources=frozenset(categories(rows["source"]))))


def tabulate(claims: Claims, grouping: Grouping) -> ClaimTable:
    """Group the claims that give one slot the same value, or spellings of it.

    Rows of typed slots come with a `meaning`, which groups them in place of the grouping.
    """
    rows = encoded(claims).rows
    sources = categories(rows["source"])
    is_list = pl.col("slot").is_in(sorted(claims.list_slots))

    # A pair of indices is numbered as `first * count + second`, which keeps the order of the first.
    row_slot = ranks(_codes(rows["entity"]).astype(np.int64) * len(categories(rows["slot"])) + _codes(rows["slot"]))
    row_candidate, value = _candidates(rows, row_slot, is_list, grouping)
    rows = rows.drop("meaning", "off_centre", strict=False)
    rows = rows.with_columns(_claim=row_candidate * len(sources) + _codes(rows["source"]), _slot=row_slot)
    del row_candidate, row_slot
    rows = _sorted_by_claim(rows)

    claim_key, row_slot = rows["_claim"].to_numpy(), rows["_slot"].to_numpy()
    first_row = starts(claim_key)
    claim = np.repeat(np.arange(len(first_row)), np.diff(first_row, append=len(rows)))
    candidate, source = np.divmod(claim_key[first_row], len(sources))
    slots = rows.select("entity", "slot")[starts(row_slot)].cast(pl.String)
    slot_type = kbp.slot_type(pl.col("slot")) if claims.layout else pl.col("slot")
    return ClaimTable(
        sources=sources,
        slots=slots.with_columns(type=slot_type, is_list=is_list),
        value=value.cast(pl.String),
        slot=row_slot[first_row[starts(candidate)]],
        candidate=candidate,
        source=source,
        confidence=_confidence(rows, claim, first_row),
        rows=rows.drop("_claim", "_slot"),
        claim=claim,
        layout=claims.layout,
    )


def _codes(column: pl.Series) -> np.ndarray:
    return column.to_physical().to_numpy()


def _candidates(
    rows: pl.DataFrame, row_slot: np.ndarray, is_list: pl.Expr, grouping: Grouping
) -> tuple[np.ndarray, pl.Series]:
    """Each row's candidate, and each candidate's spelling.

    That is a correction's, or else the most central number, the commonest, the longest.
    """
    row_spelling = ranks(row_slot * len(categories(rows["value"])) + _codes(rows["value"]))
    supporters = np.bincount(row_spelling)
    example_row = np.empty(len(supporters), np.intp)
    example_row[row_spelling] = np.arange(len(rows))
    slot = row_slot[example_row]
    slot_is_list = categories(rows["slot"]).to_frame().select(is_list).to_series()
    spellings = pl.DataFrame(
        {
            "slot_id": slot,
            "value": rows["value"].gather(example_row),
            "is_list": slot_is_list.gather(_codes(rows["slot"])[example_row]),
            "supporters": supporters,
        }
    )

    given = pl.Series(grouping(spellings) if len(spellings) else [])
    if len(given) != len(spellings) or given.has_nulls():
        raise SettingError(f"The grouping {name_of(grouping)} must return a label for each row of the spellings.")
    label, preferences = ranks(given), []
    if "meaning" in rows.columns:
        typed = rows.select("meaning", "off_centre")[example_row]
        label = ranks((typed["meaning"] + len(label)).fill_null(pl.Series(label)))
        preferences.append(-typed["off_centre"].fill_null(0).to_numpy())
    if categories(rows["source"]).first() == CORRECTOR:
        is_correction = sums(_codes(rows["source"]) == 0, row_spelling) > 0
        label = _with_corrections_apart(label, slot, is_correction)
        preferences.insert(0, is_correction)
    group_key = slot * len(label) + label
    if (np.diff(group_key) > 0).all():  # Nothing is merged.
        return row_spelling, spellings["value"]
    group = ranks(group_key)
    order = np.argsort(group, kind="stable")
    preferences += [supporters, spellings["value"].cat.len_chars().to_numpy()]
    chosen = order[winners(group[order], *(preference[order] for preference in preferences))]
    return ranks(chosen)[group][row_spelling], spellings["value"].gather(np.sort(chosen))


def _with_corrections_apart(label: np.ndarray, slot: np.ndarray, is_correction: np.ndarray) -> np.ndarray:
    """Two values that a person gave for one list are two values, however alike they look."""
    corrections = np.flatnonzero(is_correction)
    _, first = np.unique((slot * len(label) + label)[corrections], return_index=True)
    later = np.delete(corrections, first)
    label = label.copy()
    label[later] = len(label) + later
    return ranks(label)


def _sorted_by_claim(rows: pl.DataFrame) -> pl.DataFrame:
    """Only the rows that share a claim, which are usually few, pay for a sort by the other columns."""
    order = np.argsort(rows["_claim"].to_numpy(), kind="stable")
    same_as_next = np.diff(rows["_claim"].to_numpy()[order]) == 0
    tied = np.flatnonzero(np.append(same_as_next, False) | np.append(False, same_as_next))
    others = [column for column in rows.columns if column not in (*_KEYS, "_claim", "_slot")]
    tied_order = rows[order[tied]].select(pl.arg_sort_by("_claim", "value", *others)).to_series()
    order[tied] = order[tied][tied_order]
    return rows[order]


def _confidence(rows: pl.DataFrame, claim: np.ndarray, first_row: np.ndarray) -> np.ndarray:
    """Each claim's highest confidence; with samples, its mean over the source's samples for that slot."""
    if "sample" not in rows.columns:
        return np.maximum.reduceat(rows["confidence"].to_numpy(), first_row)
    samples = rows.select(pl.col("sample").n_unique().over("_slot", "source"))["sample"].to_numpy()
    highest = rows.group_by("sample", claim=pl.Series(claim)).agg(pl.col("confidence").max()).sort("claim", "sample")
    return sums(highest["confidence"].to_numpy(), highest["claim"].to_numpy()) / samples[first_row]
