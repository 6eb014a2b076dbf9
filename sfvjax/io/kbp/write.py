"""Write the merged run, and the verdicts on the input runs."""

from pathlib import Path

import polars as pl

from sfvjax.errors import InputError, SettingError
from sfvjax.io.kbp.inventory import is_single
from sfvjax.io.kbp.layouts import RUN_LAYOUTS
from sfvjax.io.kbp.lines import field
from sfvjax.io.paths import PathLike

RUN_ID = "sfvjax"
_ROUNDING = 1e-6


def write_ensemble(path: PathLike, chosen: pl.DataFrame, layout: str | None, slots: pl.DataFrame | None = None) -> None:
    """Write accepted values as a run, sorted by query, slot and falling probability.

    Args:
        path: The file to write.
        chosen: A row of `Claims.rows` for each accepted value, with its `probability`. The filler and the
            provenance are those of the claim's own `line`.
        layout: The layout that the claims came in.
        slots: `entity` and `slot` of the slots that get a NIL line if they have no answer.
    """
    columns = {known.name: known.names for known in RUN_LAYOUTS}
    if layout is None or layout not in columns:
        raise SettingError(f"{layout!r} is not a KBP run layout. Choose from {', '.join(columns)}.")
    _check_chosen(chosen)
    rounded = pl.col("probability").cast(pl.Float64).clip(0, 1).abs().round(6)
    ours = {"run_id": pl.lit(RUN_ID), "confidence": _fixed_point(rounded)}
    fields = [ours.get(name, field(index)) for index, name in enumerate(columns[layout])]
    slot = pl.col("entity", "slot").cast(pl.String)
    lines = chosen.with_columns(fields=pl.col("line").str.split("\t")).select(
        slot, probability=rounded, line=pl.concat_str(fields, separator="\t")
    )
    if slots is not None:
        unanswered = slots.select(slot).unique().join(lines, on=["entity", "slot"], how="anti")
        nil = pl.concat_str("entity", "slot", pl.lit(RUN_ID), pl.lit("NIL"), separator="\t")
        lines = pl.concat([lines, unanswered.with_columns(line=nil)], how="diagonal")
    _write_lines(path, lines.sort("entity", "slot", -pl.col("probability"), "line")["line"])


def write_filter(path: PathLike, claims: pl.DataFrame) -> None:
    """Write `claim_id<TAB>1` or `claim_id<TAB>-1` for each claim, sorted by source and id.

    Args:
        path: The file to write.
        claims: `Claims.rows` with a boolean `accepted`.
    """
    claim_id = pl.col("claim_id")
    if undecided := claims["accepted"].null_count():
        raise InputError(f"{undecided:,} claims have no verdict. Set `accepted` to true or false on each.")
    verdict = pl.when("accepted").then(pl.lit("1")).otherwise(pl.lit("-1"))
    # Sorting by length first puts ..._9 before ..._10.
    ordered = claims.sort("source", claim_id.str.len_bytes(), claim_id)
    _write_lines(path, ordered.select(pl.concat_str(claim_id, verdict, separator="\t")).to_series())


def _check_chosen(chosen: pl.DataFrame) -> None:
    valid = pl.col("probability").is_between(-_ROUNDING, 1 + _ROUNDING).fill_null(False)
    if (bad := chosen.filter(~valid)).height:
        row = bad.row(0, named=True)
        raise InputError(
            f"{row['entity']}:{row['slot']}: the probability of {row['value']!r} is {row['probability']}. "
            "A run needs a number from 0 to 1."
        )
    crowded = is_single(pl.col("slot").cast(pl.String)) & (pl.len().over("entity", "slot") > 1)
    if (bad := chosen.filter(crowded)).height:
        raise InputError(
            f"{bad['entity'][0]}:{bad['slot'][0]} is single-valued, but several values are chosen. Choose at most one."
        )


def _fixed_point(probability: pl.Expr) -> pl.Expr:
    """Six decimals and never an exponent, which a plain cast gives to small numbers."""
    millionths = (probability * 10**6).round().cast(pl.Int64)
    return pl.format("{}.{}", millionths // 10**6, (millionths % 10**6).cast(pl.String).str.zfill(6))


def _write_lines(path: PathLike, lines: pl.Series) -> None:
    Path(path).write_text((lines + "\n").str.join("").item(), encoding="utf-8", newline="\n")
