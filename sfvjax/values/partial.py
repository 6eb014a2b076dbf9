"""Join a partial value to the fuller one that it must mean."""

import polars as pl


def completed(slots: pl.Series, keys: pl.Series, links: pl.DataFrame) -> pl.Series:
    """The keys, with each that is short for exactly one fullest key of its slot replaced by that key.

    Args:
        slots: The slot of each row.
        keys: The key of each row.
        links: `full, short`, with a row for every shorter form of a key, however much shorter.
    """
    if links.is_empty():
        return keys
    rows = pl.DataFrame({"slot": slots, "short": keys})
    pairs = rows.rename({"short": "full"}).join(links, on="full").unique().join(rows, on=["slot", "short"], how="semi")
    fullest = pairs.join(pairs, left_on=["slot", "full"], right_on=["slot", "short"], how="anti")
    sure = fullest.unique(["slot", "short"], keep="none")
    joined = rows.join(sure, on=["slot", "short"], how="left", maintain_order="left")
    return joined["full"].fill_null(keys)
