"""The end of a sweep: its jobs as a ranked table and a bar chart."""

import re
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

import polars as pl

from sfvjax.cli import display
from sfvjax.cli.sweep import Outcome
from sfvjax.io.folder import staged
from sfvjax.io.tables.formulas import guard_formulas

CRITERIA = {"cv_f1": "cross-validated F1", "f1": "F1"}
SHOWN_SCORES = ("cv_f1", "cv_precision", "cv_recall", "cv_brier", "f1", "precision", "recall", "brier")
LABEL_LENGTH = 90


def summarise(outcomes: Sequence[Outcome], folder: Path) -> None:
    """Print the ranking, and write it to `folder` as summary.csv and summary.svg."""
    scores = list(dict.fromkeys(name for outcome in outcomes for name in outcome.scores))
    by = next((name for name in CRITERIA if name in scores), "")
    ordered = sorted(outcomes, key=lambda o: (bool(o.error), -o.scores.get(by, -1), o.job))
    keys = dict.fromkeys(key for outcome in ordered for key in outcome.settings)
    varied = [key for key in keys if len({outcome.settings.get(key) for outcome in ordered}) > 1]
    ranked = [o.scores[by] for o in ordered if by in o.scores and not o.error]
    rows: list[dict[str, Any]] = [
        {
            "rank": ranked.index(o.scores[by]) + 1 if by in o.scores and not o.error else None,
            "job": o.job,
            **{key: o.settings.get(key) for key in varied},
            **{name: o.scores.get(name) for name in sorted(scores, key=lambda name: name != by)},
            "status": "failed" if o.error else "done",
            "error": o.error,
        }
        for o in ordered
    ]
    title = f"Ranked by {CRITERIA[by]}" if by else "Not ranked: no job has an F1"
    hidden = {"error", *scores} - set(SHOWN_SCORES)
    print(title)
    display.show_table([{name: value for name, value in row.items() if name not in hidden} for row in rows])
    for outcome in ordered:
        if outcome.error:
            print(f"Job {outcome.job} failed: {outcome.error}")
    bars = [
        (
            " ".join([f"{row['job']}:", *(f"{key}={row[key]}" for key in varied)]),
            row[by] if row["rank"] else "failed" if row["error"] else "no score",
        )
        for row in rows
    ]
    table = pl.DataFrame(rows, infer_schema_length=None).rename(lambda name: name.lstrip("+"))
    with staged(folder, replaces=()) as scratch:
        guard_formulas(table).write_csv(scratch / "summary.csv")
        (scratch / "summary.svg").write_text(_chart(title, bars), encoding="utf-8")
    print(f"The table and its plot are in {folder / 'summary.csv'} and summary.svg")


def _chart(title: str, bars: Sequence[tuple[str, float | str]]) -> str:
    """A bar on a scale of 0 to 1 for each label, or a word in its place."""
    labels = [label if len(label) <= LABEL_LENGTH else label[: LABEL_LENGTH - 1] + "…" for label, _ in bars]
    left, span, bottom = 24 + round(7.3 * max(map(len, labels))), 400, 40 + 22 * len(bars)
    width, height = left + span + 60, bottom + 28
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        f' font-family="monospace" font-size="12" role="img"><title>{title}</title>',
        '<rect width="100%" height="100%" fill="white"/>',
        _text(12, 22, title),
    ]
    for tick in (0, 0.25, 0.5, 0.75, 1):
        x = left + span * tick
        parts += [f'<path d="M{x:g} 36V{bottom}" stroke="#ddd"/>', _text(x, bottom + 16, f"{tick:g}", "middle")]
    for place, (label, (_, value)) in enumerate(zip(labels, bars, strict=True)):
        y, length = 40 + 22 * place, 0 if isinstance(value, str) else span * value
        parts += [
            _text(12, y + 12, label),
            f'<rect x="{left}" y="{y}" width="{length:.1f}" height="16" fill="#3b6ea5"/>',
            _text(left + length + 5, y + 12, display.cell(value)),
        ]
    return "\n".join([*parts, "</svg>\n"])


def _text(x: float, y: float, text: str, anchor: str = "start") -> str:
    legal = re.sub(r"[\x00-\x1f\ufffe\uffff]", " ", text)  # XML has no way to write these.
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}">{escape(legal)}</text>'
