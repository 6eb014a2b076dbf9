"""Notes on claims that were read without fault, but may not say what the user meant."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from sfvjax._util.segments import winners
from sfvjax._util.wording import counted, quoted, setting
from sfvjax.data.spelling import as_numbers, likeness, look_alikes
from sfvjax.data.table import ClaimTable, categories
from sfvjax.notes import Kind, Note

# What labelling tools, evaluation harnesses and people write in place of an answer.
_NO_ANSWERS = [
    *("-1", "-", "?", "n/a", "na", "nan", "nil", "none", "null", "unknown", "no answer"),
    *("abstain", "ignore", "skip", "skipped", "error", "invalid", "[invalid]"),
]
_LONGEST_NO_ANSWER = max(map(len, _NO_ANSWERS))
_OFTEN = 0.02  # A token that wins this share of the slots moves a score visibly.
_JSON = r"""^(?s:\{\s*["'].*\}|\[\s*(?:["'\[{].*|[-0-9.]+\s*,.*)?\])$"""  # Or Python's way to write the same.


def hints(table: ClaimTable, x: np.ndarray) -> Iterator[Note]:
    """`x` is float[candidates], their probabilities."""
    for column in ("source", "entity", "slot"):
        if example := look_alikes(categories(table.rows[column])):
            text = f"The {column} names {example} are kept apart. If such names mean the same, spell them alike."
            yield Note(text, Kind.ASSUMED)
    values = categories(table.rows["value"])
    if len(nested := values.filter(values.str.contains(_JSON))):
        yield Note(
            f"Took {counted(len(nested), 'value')} in JSON as plain text, such as {quoted(nested[0])}. To look inside, "
            f"end {setting('data.columns.value')} with a dot and a field's name, or with .* for each item of a list.",
            Kind.ASSUMED,
        )
    if table.layout is None:
        yield from _rival_numbers(table, values)
        yield from _winning_tokens(table, x, values)


def _rival_numbers(table: ClaimTable, values: pl.Series) -> Iterator[Note]:
    number = as_numbers(pl.col("value"))
    if values.filter(values.str.ends_with("0")).to_frame().filter(number != pl.col("value")).is_empty():
        return
    candidates = pl.DataFrame({"slot": table.slot, "value": table.value}).with_columns(number=number)
    rivals = candidates.filter(pl.struct("slot", "number").is_duplicated()).sort("slot", "number", "value")
    if len(rivals):
        text = f"The values {' and '.join(map(quoted, rivals['value'].head(2)))} compete in one slot."
        yield Note(f"{text} If they are one, spell them alike, or group them: see {setting('grouping')}.", Kind.ASSUMED)


def _winning_tokens(table: ClaimTable, x: np.ndarray, values: pl.Series) -> Iterator[Note]:
    short = values.filter(values.str.len_bytes() <= _LONGEST_NO_ANSWER).to_frame()
    tokens = short.filter(likeness(pl.col("value")).is_in(_NO_ANSWERS))["value"]
    if tokens.is_empty():
        return
    best = table.value.gather(winners(table.slot, x))
    for token, wins in best.filter(best.is_in(tokens.implode())).value_counts().sort("value").iter_rows():
        if wins >= _OFTEN * len(table.slots):
            yield Note(
                f"{quoted(token)} is the likeliest value in {wins:,} of {counted(len(table.slots), 'slot')}. "
                f"If it means that a source gave no answer, list it in {setting('data.no_answer')}.",
                Kind.ASSUMED,
            )
