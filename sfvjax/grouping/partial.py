"""Join a partial value to the fuller one that it must mean."""

import polars as pl


def completed(rows: pl.DataFrame, links: pl.DataFrame) -> pl.Series:
    """The keys, with each that is short for exactly one fullest key of its slot replaced by that key.

    Args:
        rows: `slot, text, key`.
        links: `text, full, short`, with a row for every shorter form of a text, however much shorter.
    """
    if links.is_empty():
        return rows["key"]
    full, short, key = ["slot", "full"], ["slot", "short"], ["slot", "key"]
    pairs = rows.join(links, on="text").select("slot", "full", "short")
    pairs = pairs.join(rows, left_on=short, right_on=key, how="semi").unique()
    fullest = pairs.join(pairs, left_on=full, right_on=short, how="anti")
    sure = fullest.unique(short, keep="none").join(rows, left_on=full, right_on=key, how="semi")
    joined = rows.join(sure, left_on=key, right_on=short, how="left", maintain_order="left")
    return joined["full"].fill_null(rows["key"])
