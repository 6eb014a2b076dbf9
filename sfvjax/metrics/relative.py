"""Each source beside the fused result, as in Figures 1, 2 and 4 of the paper."""

import polars as pl

from sfvjax.metrics.slots.counts import judge
from sfvjax.metrics.slots.key import SLOT, Key


def relative_to_sources(key: Key, fused: pl.DataFrame, responses: pl.DataFrame, kind: str) -> pl.DataFrame:
    """`source`, relative `precision` and relative `coverage`, over the scored slots of one kind.

    Relative precision is a source's precision over that of the fused responses, in the slots that the source
    filled. In single-valued slots that both fill, it is the ratio of their correct answers. Relative coverage
    is the ratio of the numbers of slots that they fill.
    """
    counts = pl.col("correct").sum(), pl.len().alias("given")
    ours = judge(key, fused).filter(key.kind() == kind).group_by(SLOT).agg(*counts)
    theirs = judge(key, responses).filter(key.kind() == kind).group_by("source", *SLOT).agg(*counts)

    def precision(suffix: str) -> pl.Expr:
        return pl.col("correct" + suffix).sum() / pl.col("given" + suffix).sum()

    return (
        theirs.join(ours, on=SLOT, how="left")
        .group_by("source")
        .agg(precision=precision("") / precision("_right"), coverage=pl.len() / len(ours))
        .with_columns(pl.when(pl.col(name).is_finite()).then(name) for name in ("precision", "coverage"))
        .sort("source")
    )
