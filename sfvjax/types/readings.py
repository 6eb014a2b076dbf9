"""What a value type is, how a user names one, and how the values of typed slots are read with it."""

from collections.abc import Collection, Mapping
from dataclasses import is_dataclass, replace
from types import MappingProxyType
from typing import Any, Protocol

import polars as pl

from sfvjax._util import catalogue
from sfvjax._util.parts import name_of
from sfvjax._util.wording import counted, listed, quoted, setting
from sfvjax.data.layout import SLOT
from sfvjax.data.spelling import normal_name
from sfvjax.errors import SettingError
from sfvjax.grouping.markup import without_markup
from sfvjax.grouping.numerals import AMBIGUOUS_DIGITS
from sfvjax.notes import Kind, add_note

READING_COLUMNS = pl.Schema(
    {
        "reading": pl.String,
        "number": pl.Float64,
        "unit": pl.String,
        "rank": pl.Float64,
        "final": pl.String,
        "refusal": pl.Boolean,
    }
)
OCCASIONAL_COLUMNS = ("rank", "final", "refusal")  # A table has these only if some row has a value in them.

_EXAMPLES = 3  # Of the values that do not parse, in a note.
_DISAMBIGUATING_SETTINGS = ("currency", "decimal", "order", "language")


class ValueType(Protocol):
    """A function from a series of texts to a Polars frame with a row for each. Only the first column is required:

        reading  the value in one standard form, or null if the text does not parse
        number   how much it is. Near numbers then support each other, and the answer has an estimate.
        unit     values in different units stay apart, and one with no unit takes that of its slot
        rank     its place on an ordered scale. The answer is then a weighted median.
        final    the short answer that a long text comes to, which the results show beside it
        refusal  true if the text only declines to answer. It then supports nothing, and is never accepted.

    Attributes:
        tolerance: Optional, for a type with numbers, as in `Number`.
        is_exact: Optional. If true, its numbers are never measurements, so no tolerance is estimated.
        reads_markup: Optional. If true, it gets the texts with their Markdown emphasis, code ticks and LaTeX boxes.
        takes_aliases: Optional. If true, a slot's true values may have several readings, which all count as right.
    """

    def __call__(self, texts: pl.Series, /) -> pl.DataFrame: ...


Types = Mapping[str, ValueType]  # By the name of the slot.
NO_TYPES: Types = MappingProxyType({})


def resolved_types(given: Any, within: str = "") -> dict[str, ValueType]:
    """A type for each slot's name. The keys of nested dicts join into a dotted path."""
    if not isinstance(given, Mapping):
        example = setting("data.types.total", "money")
        raise SettingError(f"{setting('data.types')} must map slots to types, as in {example}, not {quoted(given)}.")
    types: dict[str, ValueType] = {}
    for name, value_type in given.items():
        slot = within + normal_name(name)
        if isinstance(value_type, Mapping):
            types |= resolved_types(value_type, f"{slot}.")
        else:
            types[slot] = _value_type(slot, value_type)
    return types


def note_unparsed(rows: pl.DataFrame, types: Types) -> None:
    """Name the claimed values that do not parse, among rows that have their readings."""
    unparsed = rows.filter(slot_is_in(types), pl.col("reading").is_null(), pl.col("confidence") > 0)
    for slot, values in unparsed.cast({pl.Enum: pl.String}).group_by("slot").agg("value").sort("slot").rows():
        add_note(
            f"{name_of(types[slot])} cannot read {counted(len(values), 'value')} of {quoted(slot)}: "
            f"{listed(sorted(set(values)), _EXAMPLES)}. Such a value competes as plain text. "
            f"If it means no answer, list it in {setting('data.no_answer')}.{_advice_on_settings(types[slot])}",
            Kind.UNPARSED,
        )


def parse_claimed_values(rows: pl.DataFrame, types: Types) -> pl.DataFrame:
    """As `parse_values`, with what a value leaves open taken from the others of its slot.

    The rows also have an `entity` and a `confidence`.
    """
    rows = parse_values(rows, types)
    return _with_slot_units(_with_slot_decimals(rows, types)) if types else rows


def parse_values(rows: pl.DataFrame, types: Types) -> pl.DataFrame:
    """Rows with a `slot` and a `value`, in their order, and all the columns of a `ValueType`.

    Those are null where the slot has no type, or the value does not parse.
    """
    if not types:
        return rows.hstack(pl.DataFrame(schema=READING_COLUMNS).clear(len(rows)))
    spellings = rows.select("slot", "value").unique().sort("slot", "value")
    distinct_types: list[ValueType] = []
    for value_type in types.values():
        if value_type not in distinct_types:
            distinct_types.append(value_type)
    read = []
    for value_type in distinct_types:
        slots = [slot for slot in types if types[slot] == value_type]
        own = spellings.filter(slot_is_in(slots))
        texts = own["value"].cast(pl.String)
        texts = texts if getattr(value_type, "reads_markup", False) else without_markup(texts)
        read.append(own.hstack(_checked_readings(value_type, texts)))
    return rows.join(pl.concat(read), on=["slot", "value"], how="left", maintain_order="left")


def slot_is_in(names: Collection[str]) -> pl.Expr:
    """Whether a row's `slot`, which may be text or an enum, has one of these names."""
    return pl.col("slot").cast(pl.String).is_in(list(names))


def units_agree(other: str) -> pl.Expr:
    """Whether a row's `unit` and that in the column `other` can be the same. A missing unit agrees with any."""
    return (pl.col("unit") == pl.col(other)).fill_null(True)


def _value_type(slot: str, given: Any) -> ValueType:
    """In a name such as "date:mdy", what follows the colon is the type's first setting."""
    if callable(given) and not isinstance(given, type):
        return given
    classes = catalogue.targets("types")
    name, colon, argument = str(given).partition(":")
    if name not in classes:
        raise SettingError(
            f"The type of {slot!r} cannot be {given!r}. Choose from {', '.join(classes)}, "
            "or give an instance such as sfvjax.types.Number()."
        )
    return classes[name](argument) if colon else classes[name]()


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


def _advice_on_settings(value_type: ValueType) -> str:
    """Advice on the settings that would settle an ambiguous text."""
    names = [f"`{name}`" for name in _DISAMBIGUATING_SETTINGS if _is_unset(value_type, name)]
    return f" If it is ambiguous, give the type its {' or '.join(names)}." if names else ""


def _is_unset(value_type: ValueType, name: str) -> bool:
    return is_dataclass(value_type) and getattr(value_type, name, "") is None


def _with_slot_decimals(rows: pl.DataFrame, types: Types) -> pl.DataFrame:
    """Where a type has no `decimal`, a value such as `2.400` is read as another value of its slot shows it to be.

    If it does not parse alone, any equal amount shows that. If it does, only the same digits do, as in `2.400,00`.
    """
    undecided: dict[str, Any] = {slot: each for slot, each in types.items() if _is_unset(each, "decimal")}
    own = rows.with_row_index().filter(slot_is_in(undecided))
    text = pl.col("value").cast(pl.String)
    doubtful = own.select("index", *SLOT, "value", digits=text.str.extract(AMBIGUOUS_DIGITS), alone="reading")
    if (doubtful := doubtful.drop_nulls("digits")).is_empty():
        return rows
    shown = own.select(*SLOT, "reading", other=text).unique()
    is_unread, has_same_digits = pl.col("alone").is_null(), pl.col("other").str.contains(pl.col("digits"), literal=True)
    settled = []
    for mark, is_shown in ((".", is_unread), (",", is_unread | has_same_digits)):
        read = parse_values(doubtful, {slot: replace(each, decimal=mark) for slot, each in undecided.items()})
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
