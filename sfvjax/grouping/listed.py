"""Keep apart the values that one source lists side by side, however alike they look."""

from difflib import SequenceMatcher

import polars as pl


def split_listed(spellings: pl.DataFrame, listings: pl.DataFrame) -> pl.DataFrame:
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
    likeness = [(_ratio(text.lower(), seed.lower()), _ratio(text, seed)) for text, seed in texts.rows()]
    texts = texts.hstack(pl.DataFrame(likeness, {"letters": pl.Float64, "case": pl.Float64}, orient="row"))
    ranked = pairs.join(texts, on=["value", "value_seed"]).sort(-pl.col("letters"), -pl.col("case"), "id_seed")
    return ranked.unique("id", keep="first").select("id", group="id_seed")


def _ratio(text: str, other: str) -> float:
    return SequenceMatcher(a=text, b=other).ratio()
