"""The end of a sweep: its jobs as a ranked table and a bar chart."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from sfvjax.cli import display
from sfvjax.cli.sweep import Outcome
from sfvjax.io.folder import staged
from sfvjax.io.paths import without_folders
from sfvjax.io.tables.delimited import guard_formulas
from sfvjax.report.page import bar_chart

CRITERIA = {"cv_f1": "cross-validated F1", "f1": "F1"}
SHOWN_SCORES = ("cv_f1", "cv_precision", "cv_recall", "cv_brier", "f1", "precision", "recall", "brier")


def summarise(outcomes: Sequence[Outcome], folder: Path) -> None:
    """Print the ranking, and write it to `folder` as summary.csv and summary.svg."""
    scores = list(dict.fromkeys(name for outcome in outcomes for name in outcome.scores))
    criterion = next((name for name in CRITERIA if name in scores), "")
    scores.sort(key=lambda name: name != criterion)
    ordered = sorted(
        outcomes, key=lambda outcome: (bool(outcome.error), -outcome.scores.get(criterion, -1), outcome.job)
    )
    keys = dict.fromkeys(key for outcome in ordered for key in outcome.settings)
    varied = [key for key in keys if len({outcome.settings.get(key) for outcome in ordered}) > 1]
    rows = [
        {
            "rank": rank,
            "job": outcome.job,
            **{key: outcome.settings.get(key) for key in varied},
            **{name: outcome.scores.get(name) for name in scores},
            "status": "failed" if outcome.error else "done",
            "error": outcome.error and without_folders(outcome.error),
        }
        for outcome, rank in zip(ordered, _ranks(ordered, criterion), strict=True)
    ]

    title = f"Ranked by {CRITERIA[criterion]}" if criterion else "Not ranked: no job has an F1"
    hidden = {"error", *scores} - set(SHOWN_SCORES)
    display.show(title)
    display.show_table([{name: value for name, value in row.items() if name not in hidden} for row in rows])
    for outcome in ordered:
        if outcome.error:
            display.show(f"Job {outcome.job} failed: {outcome.error}")

    table = pl.DataFrame(rows, infer_schema_length=None).rename(lambda name: name.lstrip("+"))
    chart = bar_chart(title, [_bar(row, varied, criterion) for row in rows])
    with staged(folder, writer="sweep") as scratch:
        guard_formulas(table).write_csv(scratch / "summary.csv")
        (scratch / "summary.svg").write_text(chart, encoding="utf-8")
    display.show(f"The table and its plot are in {folder / 'summary.csv'} and summary.svg")


def _ranks(ordered: Sequence[Outcome], criterion: str) -> list[int | None]:
    """Equal scores share a rank, and a job that failed or has no score gets none."""
    scores = [None if outcome.error else outcome.scores.get(criterion) for outcome in ordered]
    return [None if score is None else scores.index(score) + 1 for score in scores]


def _bar(row: Mapping[str, Any], varied: Sequence[str], criterion: str) -> tuple[str, float | str]:
    label = " ".join([f"{row['job']}:", *(f"{key}={row[key]}" for key in varied)])
    if row["rank"]:
        return label, row[criterion]
    return label, "failed" if row["error"] else "no score"
