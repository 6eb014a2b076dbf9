"""Read the values of typed slots."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from sfvjax._util.parts import name_of
from sfvjax._util.wording import counted, listed, quoted, setting
from sfvjax.data.claims import Claims
from sfvjax.data.layout import SLOT
from sfvjax.errors import SettingError
from sfvjax.notes import Kind, add_note
from sfvjax.types.protocol import READING_COLUMNS, ValueType

_EXAMPLES = 3


def with_readings(claims: Claims, types: Mapping[str, ValueType]) -> Claims:
    """The claims with the columns that their types give, and with a note on the values that do not parse."""
    rows = _with_slot_units(read_values(claims.rows, types))
    is_typed = pl.col("slot").cast(pl.String).is_in(list(types))
    unparsed = rows.filter(is_typed, pl.col("reading").is_null(), pl.col("confidence") > 0)
    for slot, values in unparsed.cast({pl.Enum: pl.String}).group_by("slot").agg("value").sort("slot").rows():
        add_note(
            f"{name_of(types[slot])} cannot read {counted(len(values), 'value')} of {quoted(slot)}: "
            f"{listed(sorted(set(values)), _EXAMPLES)}. Such a value competes as plain text. "
            f"If it means no answer, list it in {setting('data.no_answer')}.",
            Kind.UNPARSED,
        )
    return replace(claims, rows=rows if rows["rank"].count() else rows.drop("rank"))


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
