"""Read the values of typed slots."""

from collections.abc import Mapping
from dataclasses import is_dataclass, replace
from typing import Any

import polars as pl

from sfvjax._util.parts import name_of
from sfvjax._util.wording import counted, listed, quoted, setting
from sfvjax.data.claims import Claims
from sfvjax.data.layout import SLOT
from sfvjax.errors import SettingError
from sfvjax.notes import Kind, add_note
from sfvjax.types.decimals import DOUBTFUL
from sfvjax.types.protocol import READING_COLUMNS, ValueType

_EXAMPLES = 3
_SETTLING = ("currency", "decimal", "order", "language")


def with_readings(claims: Claims, types: Mapping[str, ValueType]) -> Claims:
    """The claims with the columns that their types give, and with a note on the values that do not parse."""
    rows = read_claimed(claims.rows, types)
    is_typed = pl.col("slot").cast(pl.String).is_in(list(types))
    unparsed = rows.filter(is_typed, pl.col("reading").is_null(), pl.col("confidence") > 0)
    for slot, values in unparsed.cast({pl.Enum: pl.String}).group_by("slot").agg("value").sort("slot").rows():
        add_note(
            f"{name_of(types[slot])} cannot read {counted(len(values), 'value')} of {quoted(slot)}: "
            f"{listed(sorted(set(values)), _EXAMPLES)}. Such a value competes as plain text. "
            f"If it means no answer, list it in {setting('data.no_answer')}.{_open_settings(types[slot])}",
            Kind.UNPARSED,
        )
    return replace(claims, rows=rows if rows["rank"].count() else rows.drop("rank"))


def read_claimed(rows: pl.DataFrame, types: Mapping[str, ValueType]) -> pl.DataFrame:
    """As `read_values`, with what a value leaves open taken from the others of its slot.

    The rows also have an `entity` and a `confidence`.
    """
    return _with_slot_units(_with_slot_decimals(read_values(rows, types), types))


def read_values(rows: pl.DataFrame, types: Mapping[str, ValueType]) -> pl.DataFrame:
    """Rows with a `slot` and a `value`, in their order, and all the columns of a `ValueType`."""
    spellings = rows.select("slot", "value").unique().sort("slot", "value")
    distinct_types: list[ValueType] = []
    for value_type in types.values():
        if value_type not in distinct_types:
            distinct_types.append(value_type)
    read = []
    for value_type in distinct_types:
        slots = [slot for slot in types if types[slot] == value_type]
        own = spellings.filter(pl.col("slot").cast(pl.String).is_in(slots))
        read.append(own.hstack(_checked_readings(value_type, own["value"].cast(pl.String))))
    return rows.join(pl.concat(read), on=["slot", "value"], how="left", maintain_order="left")


def _checked_readings(value_type: ValueType, texts: pl.Series) -> pl.DataFrame:
    none = pl.DataFrame(schema=READING_COLUMNS)
    read = value_type(texts) if len(texts) else none
    if not isinstance(read, pl.DataFrame) or len(read) != len(texts) or "reading" not in read.columns:
        raise SettingError(
            f"The type {name_of(value_type)} must return a Polars frame with a `reading` for each of the texts."
        )
    read = pl.concat([none, read], how="diagonal_relaxed").select(list(READING_COLUMNS)).cast(READING_COLUMNS)
    is_parsed, sizes = pl.col("reading").is_not_null(), pl.col("number", "rank")
    return read.with_columns(pl.when(is_parsed & sizes.is_finite()).then(sizes), pl.when(is_parsed).then("unit"))


def _open_settings(value_type: ValueType) -> str:
    """Advice on the settings that would settle an ambiguous text."""
    names = [f"`{name}`" for name in _SETTLING if _leaves_open(value_type, name)]
    return f" If it is ambiguous, give the type its {' or '.join(names)}." if names else ""


def _leaves_open(value_type: ValueType, name: str) -> bool:
    return is_dataclass(value_type) and getattr(value_type, name, "") is None


def _with_slot_decimals(rows: pl.DataFrame, types: Mapping[str, ValueType]) -> pl.DataFrame:
    """Where a type has no `decimal`, a value such as `2.400` is read as another value of its slot shows it to be.

    If it does not parse alone, any equal amount shows that. If it does, only the same digits do, as in `2.400,00`.
    """
    undecided: dict[str, Any] = {slot: each for slot, each in types.items() if _leaves_open(each, "decimal")}
    own = rows.with_row_index().filter(pl.col("slot").cast(pl.String).is_in(list(undecided)))
    text = pl.col("value").cast(pl.String)
    doubtful = own.select("index", *SLOT, "value", digits=text.str.extract(DOUBTFUL), alone="reading")
    if (doubtful := doubtful.drop_nulls("digits")).is_empty():
        return rows
    shown = own.select(*SLOT, "reading", other=text).unique()
    is_unread, has_same_digits = pl.col("alone").is_null(), pl.col("other").str.contains(pl.col("digits"), literal=True)
    settled = []
    for mark, is_shown in ((".", is_unread), (",", is_unread | has_same_digits)):
        read = read_values(doubtful, {slot: replace(each, decimal=mark) for slot, each in undecided.items()})
        settled.append(read.join(shown, on=[*SLOT, "reading"]).filter(is_shown).select("index", *READING_COLUMNS))
    readings = pl.concat(settled).unique().unique("index", keep="none")
    return rows.with_row_index().update(readings, on="index").drop("index")


def _with_slot_units(rows: pl.DataFrame) -> pl.DataFrame:
    """A reading with no unit takes the commonest of that reading in its slot, or else the slot's commonest."""
    stated = rows.filter(pl.col("unit").is_not_null(), pl.col("confidence") > 0)
    if stated.is_empty():
        return rows
    for keys in ([*SLOT, "reading"], [*SLOT]):
        counts = stated.group_by(*keys, "unit").len().sort("len", "unit", descending=[True, False])
        commonest = counts.unique(keys, keep="first").select(*keys, commonest="unit")
        rows = rows.join(commonest, on=keys, how="left", maintain_order="left")
        unit = pl.when(pl.col("reading").is_not_null()).then(pl.coalesce("unit", "commonest"))
        rows = rows.with_columns(unit=unit).drop("commonest")
    return rows
