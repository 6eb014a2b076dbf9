"""Combine what the partitions report."""

import warnings
from collections.abc import Sequence

import polars as pl

from sfvjax.distributed.tasks import Written
from sfvjax.errors import SfvjaxWarning
from sfvjax.io.tables.table import counted

_ABSENCES = ("A rule names the slot", "No ")  # Warnings that are true only if every partition gives them.


def sources(parts: Sequence[Written]) -> pl.DataFrame:
    """As `Result.sources`. The weights and estimates come from the model, so all partitions agree on them."""

    def mean(column: str, weight: str) -> pl.Expr:
        return ((pl.col(column) * pl.col(weight)).sum() / pl.col(weight).sum()).fill_nan(None)

    rows = pl.concat([part.sources for part in parts], how="vertical_relaxed")
    reduced = {
        "claims": pl.col("claims").sum(),
        "mean_confidence": mean("mean_confidence", "claims"),
        "agreement": mean("agreement", "responses"),
    }
    columns = [reduced.get(name, pl.col(name).first()) for name in rows.drop("source", "responses").columns]
    return rows.group_by("source").agg(columns).sort("source")


def headline(parts: Sequence[Written], claims: int, source_count: int) -> str:
    return (
        f"{counted(claims, 'claim')} from {counted(source_count, 'source')} on "
        f"{counted(sum(part.slots for part in parts), 'slot')}, in {counted(len(parts), 'partition')}: "
        f"accepted {sum(part.accepted for part in parts):,} of "
        f"{counted(sum(part.candidates for part in parts), 'candidate')}."
    )


def warn(parts: Sequence[Written]) -> None:
    """Give each of the workers' warnings once, with the number of partitions that it came from."""
    found: dict[str, dict[int, str]] = {}
    for number, part in enumerate(parts):
        for message in part.warnings:
            found.setdefault(message.partition(" The claims have:")[0], {})[number] = message
    for gist, messages in found.items():
        if not gist.startswith(_ABSENCES):
            warnings.warn(f"In {len(messages)} of {counted(len(parts), 'partition')}: {gist}", SfvjaxWarning, 3)
        elif len(messages) == len(parts):
            warnings.warn(messages[0], SfvjaxWarning, 3)
