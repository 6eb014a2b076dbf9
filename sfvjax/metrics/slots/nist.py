"""How NIST's SFScore reads a key: version 1.3 for 2012, 1.4.1 for 2013 and 1.5.1 for 2014."""

from collections.abc import Sequence

import polars as pl

from sfvjax.io.kbp.inventory import is_single
from sfvjax.io.kbp.lines import reject

YEARS = ("2012", "2013", "2014")
_STRONGEST_FIRST = "CRIXW"
_FIRST_MADE_CLASS = 10**15  # Above any class number in a key.


def earns_credit(year: str) -> pl.Expr:
    """Whether a verdict counts as correct. An answer already in the knowledge base does from 2013."""
    return pl.col("verdict").is_in(["C"] if year == "2012" else ["C", "R"])


def number_classes(rows: pl.DataFrame) -> pl.DataFrame:
    """Make `class` an integer, null for none. A correct filler with no class is a class of its own."""
    given = pl.col("class").cast(pl.Int64)
    own = _FIRST_MADE_CLASS + pl.col("value").rank("dense").cast(pl.Int64)
    number = pl.when(given != 0).then(given).when(pl.col("verdict").is_in(["C", "R"])).then(own)
    return rows.with_columns(number.alias("class"))


def resolve(rows: pl.DataFrame, lookup: Sequence[str], year: str, anydoc: bool) -> pl.DataFrame:
    """One `verdict` and `class` for the key's rows that agree in the `lookup` columns."""
    return _resolve_2012(rows, lookup, anydoc) if year == "2012" else _merge(rows, lookup)


def _resolve_2012(rows: pl.DataFrame, lookup: Sequence[str], anydoc: bool) -> pl.DataFrame:
    verdict = pl.col("verdict")
    if not anydoc:
        reject(
            rows.with_columns(earlier=pl.col("number").first().over(lookup)),
            verdict != verdict.first().over(lookup),
            lambda row: (
                f"{row['value']!r} has another verdict on line {row['earlier']}, for the same slot and "
                "document. NIST's 2012 scorer stops here too. Remove one of the lines, or score with anydoc."
            ),
        )
    firsts = rows.unique(lookup, keep="first", maintain_order=True)
    if not anydoc:
        return firsts
    return pl.concat([firsts, rows.filter(verdict == "C")]).unique(lookup, keep="last")


def _merge(rows: pl.DataFrame, lookup: Sequence[str]) -> pl.DataFrame:
    """The strongest verdict wins, and the classes merge into the smallest: in one pass, not transitively."""
    strongest = pl.col("verdict").cast(pl.Enum(list(_STRONGEST_FIRST))).min().cast(pl.String)
    smallest = pl.col("smallest").min().over("entity", "slot", "class")
    return (
        rows.with_columns(smallest=pl.col("class").min().over(lookup))
        .with_columns(pl.when(pl.col("class").is_not_null()).then(smallest).alias("class"))
        .group_by(lookup)
        .agg(strongest, pl.col("class").min())
    )


def count_answers(credited: pl.DataFrame, year: str) -> pl.DataFrame:
    """Each slot's share of the recall denominator, from the rows that earn credit.

    A list has an answer for each class and verdict. A single-valued slot has one, but the 2013 scorer counts
    two if the slot has both a C and an R.
    """
    single = pl.col("verdict").n_unique() if year == "2013" else pl.lit(1)
    counts = credited.group_by("entity", "slot").agg(single=single, list=pl.struct("verdict", "class").n_unique())
    answers = pl.when(is_single(pl.col("slot"))).then("single").otherwise("list")
    return counts.select("entity", "slot", answers=answers.cast(pl.Int64))
