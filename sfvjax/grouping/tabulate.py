"""Group input rows into claims and candidates, keeping apart the values that one source lists side by side."""

from dataclasses import replace
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np
import polars as pl

from sfvjax._util.columns import as_enum, codes, frame_of, is_in, take, with_columns
from sfvjax._util.parts import name_of
from sfvjax._util.segments import examples, ranges, ranks, run_numbers, sort_with_order, starts, sums, winners
from sfvjax._util.threads import each
from sfvjax.data.claims import CORRECTOR, Claims, Structure
from sfvjax.data.table import ClaimTable
from sfvjax.errors import SettingError
from sfvjax.grouping.markup import without_markup
from sfvjax.grouping.spellings import Grouping

_KEYS = ("source", "entity", "slot", "value")


class _DistinctSpellings(NamedTuple):
    """The distinct spellings in each slot, sorted. Each array has an element for each of them.

    Attributes:
        example_row: One of the rows that spell it so.
        row_count: How many such rows there are.
        is_correction: Whether a correction is among them. It is None if the table has no corrections.
    """

    slot: np.ndarray
    example_row: np.ndarray
    row_count: np.ndarray
    is_correction: np.ndarray | None


def encoded(claims: Claims) -> Claims:
    """The claims with their four keys as sorted enums, which take a fraction of the memory."""
    return replace(claims, rows=_as_enums(claims.rows))


def tabulate(claims: Claims, grouping: Grouping) -> ClaimTable:
    """Group the claims that give one slot the same value, or spellings of it.

    Rows of typed slots come with a `meaning`, which groups them in place of the grouping. Whatever either says, values
    that one source lists side by side stay apart.
    """
    rows, structure = _as_enums(claims.rows), claims.structure
    row_source, sources = codes(rows["source"])
    row_entity, _ = codes(rows["entity"])
    row_name, slot_names = codes(rows["slot"])

    # A pair of indices is numbered as `first * count + second`, which keeps the order of the first.
    row_slot = ranks(row_entity.astype(np.int64) * len(slot_names) + row_name)
    slot_row = examples(row_slot)
    is_list = is_in(slot_names, claims.list_slots)[row_name[slot_row]]
    entity, name = (take(rows[key], slot_row).cast(pl.String) for key in ("entity", "slot"))
    slots = frame_of(entity=entity, slot=name, type=name, is_list=is_list)

    order, spellings = _by_spelling(rows, row_slot, has_corrections=sources.first() == CORRECTOR)
    del row_slot
    spelling_candidate, chosen = _candidates(rows, order, spellings, is_list, grouping, structure)
    is_typed = "meaning" in rows.columns
    rows = rows.drop("meaning", "off_centre") if is_typed else rows
    value = take(rows["value"], spellings.example_row[chosen])

    claim_key = np.repeat(spelling_candidate * len(sources), spellings.row_count) + row_source[order]
    by_claim, claim_key = sort_with_order(claim_key)
    order = order[by_claim]
    del by_claim
    _order_within_claims(order, rows, claim_key)
    rows = take(rows, order)
    del order

    first_row = starts(claim_key)
    claim = run_numbers(claim_key)
    candidate, source = np.divmod(claim_key[first_row], len(sources))
    return ClaimTable(
        sources=sources,
        slots=slots if structure.slot_type is None else slots.with_columns(type=structure.slot_type),
        value=value.cast(pl.String),
        slot=spellings.slot[chosen],
        candidate=candidate,
        source=source,
        confidence=_confidence(rows, claim, first_row),
        rows=rows,
        claim=claim,
        layout=claims.layout,
        abstentions=sums(~rows["empty"].to_numpy(), claim) == 0 if "empty" in rows.columns else None,
        structure=structure,
        is_typed=is_typed,
    )


def _as_enums(rows: pl.DataFrame) -> pl.DataFrame:
    texts = [rows[key] for key in reversed(_KEYS) if rows[key].dtype == pl.String]  # The values take longest.
    return with_columns(rows, **{enum.name: enum for enum in each(as_enum, texts)}) if texts else rows


def _by_spelling(
    rows: pl.DataFrame, row_slot: np.ndarray, has_corrections: bool
) -> tuple[np.ndarray, _DistinctSpellings]:
    """The order of the rows by slot and spelling, and the spellings."""
    row_text, texts = codes(rows["value"])
    order, key = sort_with_order(row_slot * len(texts) + row_text)
    first = starts(key)
    example = order[first]
    is_correction = (
        np.logical_or.reduceat(is_in(rows["source"], [CORRECTOR])[order], first) if has_corrections else None
    )
    return order, _DistinctSpellings(row_slot[example], example, np.diff(first, append=len(order)), is_correction)


def _candidates(
    rows: pl.DataFrame,
    row_order: np.ndarray,
    distinct: _DistinctSpellings,
    is_list: np.ndarray,
    grouping: Grouping,
    structure: Structure,
) -> tuple[np.ndarray, np.ndarray]:
    """Each spelling's candidate, and each candidate's spelling. `is_list` is bool[slots].

    The spelling is a correction's, or else the most central, one with no markup, the commonest, the longest.
    """
    slot, example_row, supporters, is_correction = distinct
    value = take(rows["value"], example_row)
    spellings = frame_of(slot_id=slot, value=value, is_list=is_list[slot], supporters=supporters)

    label, preferences = _labels(grouping, spellings), []
    if "meaning" in rows.columns:
        typed = rows.select("meaning", "off_centre")[example_row]
        label = ranks((typed["meaning"] + len(label)).fill_null(pl.Series(label)))
        preferences.append(-typed["off_centre"].fill_null(0).to_numpy())
    if is_correction is not None:
        preferences.insert(0, is_correction)
    group_key = slot * len(label) + label
    if (group_key[1:] > group_key[:-1]).all():  # Nothing is merged.
        return np.arange(len(slot)), np.arange(len(slot))
    group = _with_listed_apart(ranks(group_key), rows, row_order, distinct, is_list[slot], structure)
    order = np.argsort(group, kind="stable")
    text, texts = codes(value)
    preferences += [(without_markup(texts) == texts).to_numpy()[text], supporters, value.cat.len_chars().to_numpy()]
    chosen = order[winners(group[order], *(preference[order] for preference in preferences))]
    return ranks(chosen)[group], np.sort(chosen)


def _labels(grouping: Grouping, spellings: pl.DataFrame) -> np.ndarray:
    """int[spellings]: what the grouping returns, numbered from 0."""
    labels = pl.Series(grouping(spellings) if len(spellings) else [])
    if len(labels) != len(spellings) or labels.has_nulls():
        raise SettingError(f"The grouping {name_of(grouping)} must return a label for each row of the spellings.")
    return ranks(labels.to_numpy() if labels.dtype == pl.Int64 else labels)  # An array may need no sorting.


def _with_listed_apart(
    group: np.ndarray,
    rows: pl.DataFrame,
    order: np.ndarray,
    distinct: _DistinctSpellings,
    is_list: np.ndarray,
    structure: Structure,
) -> np.ndarray:
    """int[spellings]: the groups, split where one list has two of their spellings. `is_list` is bool[spellings].

    A list is what a source gives for a list-valued slot in one sample, or the corrections of such a slot.
    """
    ids = np.flatnonzero(is_list & (np.bincount(group)[group] > 1))
    if not len(ids):
        return group
    end = np.cumsum(distinct.row_count)[ids]
    spelling, place = ranges(end - distinct.row_count[ids], end)
    listed = with_columns(take(rows, order[place]), id=ids[spelling])
    if "empty" in listed.columns:
        listed = listed.filter(~pl.col("empty"))
    if structure.rows_are_mentions:
        listed = listed.filter(is_in(listed["source"], [CORRECTOR]))
    listings = listed.select("id", list=pl.struct("source", "^sample$")).unique()

    group = examples(group)[group]
    written = take(rows, distinct.example_row[ids])
    number = pl.col("number") if "meaning" in rows.columns else pl.lit(None, pl.Float64)
    spellings = written.select(pl.col("value").cast(pl.String), number=number, id=ids, group=group[ids])
    group[ids] = _split_listed(spellings, listings).sort("id")["group"]
    return ranks(group)


def _split_listed(spellings: pl.DataFrame, listings: pl.DataFrame) -> pl.DataFrame:
    """`id` and `group` of the spellings, with the groups split until no list has two spellings in one.

    The members of the longest list in a group each begin a new one, and every other spelling joins the nearest of them.

    Args:
        spellings: `id`, `group`, `value` and `number`. The ids follow the order of the values, and each group is
            named by the id of one of its spellings.
        listings: `list` and `id`, with one row for each spelling in each list.
    """
    while not (seeds := _longest_lists(spellings, listings)).is_empty():
        others = spellings.join(seeds, on="id", how="anti")
        pairs = others.join(spellings.join(seeds, on="id", how="semi"), on="group", suffix="_seed")
        moves = pl.concat([seeds.with_columns(group="id"), _nearest(pairs)])
        spellings = spellings.update(moves, on="id")
    return spellings.select("id", "group")


def _longest_lists(spellings: pl.DataFrame, listings: pl.DataFrame) -> pl.DataFrame:
    """The `id`s in each group's longest list, if that has several. Of equally long ones, the commonest counts."""
    listed = listings.join(spellings.select("id", "group"), on="id").filter(pl.len().over("group", "list") > 1)
    lists = listed.group_by("group", "list").agg(pl.col("id").sort()).group_by("group", "id").len()
    ranked = lists.sort(pl.col("id").list.len(), "len", "id", descending=[True, True, False])
    return ranked.unique("group", keep="first").select("id").explode("id", empty_as_null=False)


def _nearest(pairs: pl.DataFrame) -> pl.DataFrame:
    """For each `id`, the nearest seed as its `group`: by number, or else by letters, or else by their case."""
    gap = (pl.col("number") - pl.col("number_seed")).abs()
    pairs = pairs.filter(gap.eq_missing(gap.min().over("id")))
    texts = pairs.select("value", "value_seed").unique()
    likeness = [(_likeness(text.lower(), seed.lower()), _likeness(text, seed)) for text, seed in texts.rows()]
    texts = texts.hstack(pl.DataFrame(likeness, {"letters": pl.Float64, "case": pl.Float64}, orient="row"))
    ranked = pairs.join(texts, on=["value", "value_seed"]).sort(-pl.col("letters"), -pl.col("case"), "id_seed")
    return ranked.unique("id", keep="first").select("id", group="id_seed")


def _likeness(text: str, other: str) -> float:
    return SequenceMatcher(a=text, b=other).ratio()


def _order_within_claims(order: np.ndarray, rows: pl.DataFrame, ascending: np.ndarray) -> None:
    """Complete an order by claim. Only the rows that share one, which are usually few, pay for the other columns."""
    same_as_next = ascending[1:] == ascending[:-1]
    if same_as_next.any():
        tied = np.flatnonzero(np.append(same_as_next, False) | np.append(False, same_as_next))
        others = [column for column in rows.columns if column not in _KEYS]
        tied_rows = with_columns(take(rows, order[tied]), _claim=ascending[tied])
        order[tied] = order[tied][tied_rows.select(pl.arg_sort_by("_claim", "value", *others)).to_series()]


def _confidence(rows: pl.DataFrame, claim: np.ndarray, first_row: np.ndarray) -> np.ndarray:
    """Each claim's highest confidence; with samples, its mean over the source's samples for that slot."""
    if len(first_row) == len(rows) and "sample" not in rows.columns:
        return rows["confidence"].to_numpy()
    if "sample" not in rows.columns:
        return np.maximum.reduceat(rows["confidence"].to_numpy(), first_row)
    samples = rows.select(pl.col("sample").n_unique().over("entity", "slot", "source"))["sample"].to_numpy()
    highest = rows.group_by("sample", claim=pl.Series(claim)).agg(pl.col("confidence").max()).sort("claim", "sample")
    return sums(highest["confidence"].to_numpy(), highest["claim"].to_numpy()) / samples[first_row]
