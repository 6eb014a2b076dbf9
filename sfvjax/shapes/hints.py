"""Notes on claims that were read without fault, but may not say what the user meant."""

from collections.abc import Collection, Iterator

import numpy as np
import polars as pl

from sfvjax._util.columns import categories
from sfvjax._util.segments import evenly_spaced, winners
from sfvjax._util.wording import counted, listed, quoted, setting
from sfvjax.data.spelling import as_numbers, likeness, look_alikes
from sfvjax.data.table import ClaimTable
from sfvjax.fusion.fused import Fused
from sfvjax.notes import Kind, Note
from sfvjax.types import Number

# What labelling tools, evaluation harnesses and people write in place of an answer.
_NO_ANSWERS = [
    *("-1", "-", "?", "n/a", "na", "nan", "nil", "none", "null", "unknown", "no answer"),
    *("abstain", "ignore", "skip", "skipped", "error", "invalid", "[invalid]"),
]
_LONGEST_NO_ANSWER = max(map(len, _NO_ANSWERS))
_OFTEN = 0.02  # A token that wins this share of the slots moves a score visibly.
_MOST_LOOKED_AT = 10_000  # Candidates, in the search for numbers.
_NEARLY_ALL = 0.8
# Labels, years, codes and phone numbers look like this. Equal ones are equal as text, and near ones need not be alike.
_BARE_DIGITS = r"^[-+() 0-9]+(?:\.0)?$"
_NAMES_SHOWN = 5
_JSON = r"""^(?s:\{\s*["'].*\}|\[\s*(?:["'\[{].*|[-0-9.]+\s*,.*)?\])$"""  # Or Python's way to write the same.


def on_names(table: ClaimTable) -> Iterator[Note]:
    """Names that differ only in case, or as `1` and `1.0` do."""
    for column in ("source", "entity", "slot"):
        if example := look_alikes(categories(table.rows[column])):
            text = f"The {column} names {example} are kept apart. If such names mean the same, spell them alike."
            yield Note(text, Kind.ASSUMED)


def on_json(table: ClaimTable) -> Iterator[Note]:
    """Cells that hold a whole object or list."""
    values = categories(table.rows["value"])
    if len(nested := values.filter(values.str.contains(_JSON))):
        yield Note(
            f"Took {counted(len(nested), 'value')} in JSON as plain text, such as {quoted(nested[0])}. To look inside, "
            f"end {setting('data.columns.value')} with a dot and a field's name, or with .* for each item of a list.",
            Kind.ASSUMED,
        )


def on_values(fused: Fused) -> Iterator[Note]:
    """Numbers that were compared as text, and answers that may mean that there is none."""
    values = categories(fused.table.rows["value"])
    yield from _untyped_numbers(fused.table, fused.model.types)
    yield from _rival_numbers(fused.table, values)
    yield from _winning_tokens(fused.table, fused.x, values)


def _untyped_numbers(table: ClaimTable, typed: Collection[str]) -> Iterator[Note]:
    """Slot types whose values compete, are nearly all numbers, and are mostly written as quantities."""
    sample = evenly_spaced(len(table.slot), _MOST_LOOKED_AT)
    is_contested = np.bincount(table.slot)[table.slot[sample]] > 1
    candidates = table.slots[table.slot[sample]].with_columns(
        value=table.value.gather(sample), is_contested=is_contested
    )
    candidates = candidates.filter(~pl.col("is_list"), ~pl.col("slot").is_in(list(typed)))
    has_digits = pl.col("value").str.contains("[0-9]").mean().over("slot") >= _NEARLY_ALL
    if (candidates := candidates.filter(has_digits, pl.col("is_contested").any().over("slot"))).is_empty():
        return
    by_slot = candidates.hstack(Number()(candidates["value"])).group_by("slot")
    are_codes = pl.col("value").str.contains(_BARE_DIGITS).mean() > 1 / 2
    looks_numeric = (pl.col("reading").is_not_null().mean() >= _NEARLY_ALL) & ~are_codes
    numeric = by_slot.agg(is_money=pl.col("unit").count() > 0, numeric=looks_numeric).filter("numeric").sort("slot")
    for first, is_money, _ in numeric.head(1).iter_rows():
        option = setting("data.types." + first, "money" if is_money else "number")
        yield Note(
            f"The values of {listed(numeric['slot'].to_list(), _NAMES_SHOWN)} look like numbers, but were compared as "
            f"text. To compare them as numbers, give each such slot a type, as in {option}.",
            Kind.ASSUMED,
        )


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
