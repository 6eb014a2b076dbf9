"""Read KBP keys: the assessors' verdicts on the responses of all runs."""

from dataclasses import dataclass

import polars as pl

from sfvjax.data.claims import Gold
from sfvjax.errors import InputError
from sfvjax.io.kbp import provenance
from sfvjax.io.kbp.layouts import (
    KEY_LAYOUTS,
    SLOT_NAME,
    detect_layout,
    field,
    parse,
    read_lines,
    reject,
    split_query_slot,
)
from sfvjax.io.paths import Paths, expand

_VERDICTS_2012 = {"1": "C", "2": "R", "3": "X", "-1": "W"}


@dataclass(frozen=True, eq=False)
class Assessments:
    """A key as it was written.

    Attributes:
        rows: In the key's order: `entity`, `slot`, `value`, `provenance` (as in `Claims`), `verdict`,
            `class` (text), `file` and `number`. The verdict is C (correct), R (correct, and already in the
            knowledge base), X (inexact), W (wrong) or I (ignored).
        layout: The key's layout.
    """

    rows: pl.DataFrame
    layout: str


def read_assessments(path: Paths, encoding: str | None = None) -> Assessments:
    """Read a key, from one file or several. Its layout is detected."""
    files = expand(path)
    lines = read_lines(files, encoding)
    if lines.is_empty():
        raise InputError(f"{files[0]}: the key is empty. Name the file that has the assessments.")
    reject(
        lines,
        field(1).str.contains(f"^{SLOT_NAME}$"),
        lambda _: "this is a line of a run, not of a key. Name the file that has the assessments.",
    )
    layout = detect_layout(lines, KEY_LAYOUTS, "key")
    rows = parse(lines, layout, "key").select(
        *split_query_slot(pl.col("query_slot")),
        "value",
        provenance.canonical(layout.name).alias("provenance"),
        pl.col("verdict").replace(_VERDICTS_2012),
        "class",
        "file",
        "number",
    )
    return Assessments(rows, layout.name)


def read_gold(path: Paths, encoding: str | None = None) -> Gold:
    r"""Read a key as training labels: a value is true if it was judged C or R under any provenance.

    >>> from pathlib import Path
    >>> _ = Path("key.tsv").write_text("1\tQ1:per:title\tD2:100-140\tpotter\tD2:10-15\tC\tC\t1")
    >>> read_gold("key.tsv").rows.select("entity", "slot", "value").rows()
    [('Q1', 'per:title', 'potter')]
    """
    rows = read_assessments(path, encoding).rows
    true = rows.filter(pl.col("verdict").is_in(["C", "R"])).select("entity", "slot", "value", "provenance")
    return Gold(true.unique().sort(true.columns), rows.select("entity").unique().sort("entity"))
