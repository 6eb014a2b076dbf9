"""Find the candidates that a rule speaks of."""

import warnings
from collections.abc import Mapping, Sequence
from types import MappingProxyType

import polars as pl

from sfvjax._util.wording import first_few
from sfvjax.data.layout import SLOT
from sfvjax.data.spelling import normal_name
from sfvjax.errors import SettingError, SfvjaxWarning
from sfvjax.grouping.symbols import symbols
from sfvjax.notes import Kind
from sfvjax.types import ValueType
from sfvjax.types.protocol import READING_COLUMNS
from sfvjax.types.readings import read_claimed

Types = Mapping[str, ValueType]
NO_TYPES: Types = MappingProxyType({})
_SLOTS_NAMED = 10


def check_slots(*slots: object) -> None:
    for slot in slots:
        if not isinstance(slot, str):
            raise SettingError(f"A rule's slot must be a name, not {slot!r}. Put it in quotes.")


def in_slot(candidates: pl.DataFrame, slot: str) -> pl.DataFrame:
    """The candidates of one slot name, with a warning if there are none, since the name may be mistyped."""
    slot = normal_name(slot)
    found = candidates.filter((pl.col("slot") == slot) | (pl.col("type") == slot))
    if found.is_empty():
        known = first_few(candidates["slot"].unique().sort().to_list(), _SLOTS_NAMED)
        message = f"A rule names the slot {slot!r}, which no claim has. The claims have: {known}."
        warnings.warn(SfvjaxWarning(message, kind=Kind.NO_MATCH, subject=slot), stacklevel=2)
    return found


def shared_types(types: Types, slot: str, other: str) -> Types:
    """The types of two slots whose values are compared. One that has none is read as the other is."""
    own = {name: types[name] for name in map(normal_name, (slot, other)) if name in types}
    return {normal_name(name): value_type for value_type in own.values() for name in (slot, other)} | own


def by_spelling(candidates: pl.DataFrame, types: Types = NO_TYPES) -> pl.DataFrame:
    """A row for each spelling of each candidate, with that as its `value`, and with the columns of `with_names`."""
    spellings = candidates.drop("value").explode("spellings", empty_as_null=False).rename({"spellings": "value"})
    return with_names(spellings, types)


def with_names(rows: pl.DataFrame, types: Types) -> pl.DataFrame:
    """Rows of `entity`, `slot` and `value`, with the columns of their slot's type and a `name` to compare them by.

    The name is the type's reading, or else the text, in lower case. The `unit` of a text is its cased symbols.
    """
    if types:
        read = read_claimed(rows.select(*SLOT, "value", confidence=1), types).select(list(READING_COLUMNS))
    else:
        read = pl.DataFrame(schema=READING_COLUMNS).clear(len(rows))
    cased = pl.lit(symbols(rows["value"]).replace("", None))
    return rows.hstack(read).with_columns(
        name=pl.coalesce("reading", "value").str.to_lowercase(),
        unit=pl.when(pl.col("reading").is_null()).then(cased).otherwise("unit"),
    )


def same_values(wanted: pl.DataFrame, spellings: pl.DataFrame, on: Sequence[str]) -> pl.DataFrame:
    """Join two frames that have names, where they have one value. The columns of the spellings end in `_right`.

    A pair `is_closest` unless the slot has another spelling that is the wanted one exactly.
    """
    keys = [*on, "name"]
    pairs = wanted.with_row_index().join(spellings.rename(_right), left_on=keys, right_on=list(map(_right, keys)))
    pairs = pairs.filter((pl.col("unit") == pl.col("unit_right")).fill_null(True))
    is_exact = pl.col("value") == pl.col("value_right")
    return pairs.with_columns(is_closest=is_exact | ~is_exact.any().over("index", "slot_id_right")).drop("index")


def named(candidates: pl.DataFrame, values: Sequence[object], types: Types) -> pl.DataFrame:
    """The candidates that a rule's values stand for, each with that value as its `name`, and with `is_closest`."""
    given = pl.Series("value", list(map(normal_name, values)), pl.String).to_frame()
    # Each value is its own entity, so that it is read alone.
    wanted = candidates.select("slot").unique().join(given, how="cross").with_columns(entity="value")
    pairs = same_values(with_names(wanted, types), by_spelling(candidates, types), on=["slot"])
    found = pairs.group_by(id="id_right", name="value").agg(pl.col("is_closest").any())
    return candidates.join(found, on="id", maintain_order="left")


def _right(column: str) -> str:
    return f"{column}_right"
