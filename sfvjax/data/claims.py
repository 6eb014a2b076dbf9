"""Claims and gold, as the readers return them whatever the format."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from sfvjax.data.layout import ColumnNames, TableLayout
from sfvjax.data.reading import PLAIN, Reading
from sfvjax.errors import InputError, SettingError
from sfvjax.notes import Note

CORRECTOR = ""  # The source of a correction's row. No real one has this name.


class Translation(Protocol):
    """How data of another shape became claims."""

    @property
    def slots(self) -> frozenset[str]:
        """The names of its slots, including those that no source filled."""

    def gold(self, source: Any, columns: ColumnNames | None) -> "Gold | None":
        """Gold that has the same shape, or None if the source is a table."""

    def fitting(self, corrections: "Gold") -> "Gold":
        """The corrections as that shape spells them. One that has no place in it is an error."""

    def wholes(self, entities: pl.Series) -> pl.Series:
        """For each entity, the name of what it is a part of, such as an item's record."""


@dataclass(frozen=True)
class Origin:
    """How claims were read. Their gold is read in the same way, and must not be the claims themselves.

    Attributes:
        tables: The file and the sheet of each table.
        value_columns: The columns or paths that held the values, in lower case.
        numbered_rows: How many rows a matrix had, if their positions are the entities.
        sources: The names of the sources, once the claims are encoded.
        translation: For claims that were no table.
        reading: What a model must remember of it.
        passed_over: Our columns that every table had under our name, and not under the one in `layout`.
    """

    layout: TableLayout = field(default_factory=TableLayout)
    tables: frozenset[tuple[Path | None, str]] = frozenset()
    value_columns: frozenset[str] = frozenset()
    numbered_rows: int | None = None
    sources: frozenset[str] = frozenset()
    translation: Translation | None = None
    reading: Reading = PLAIN
    passed_over: frozenset[str] = frozenset()

    def units(self, entities: pl.Series) -> pl.Series:
        """For each entity, what is drawn as one in a sample: itself, unless it is part of a whole."""
        return entities if self.translation is None else self.translation.wholes(entities)


@dataclass(frozen=True, eq=False)
class Structure:
    """What holds among some claims, beyond what each row says.

    Attributes:
        units: For each entity that is part of a whole, such as an item of a record, the whole's name. A sample or a
            fold takes the slots of a whole together.
        slot_type: A slot's type, from its name in the column `slot`. Default: that name.
        rows_are_mentions: Each row reports one mention of a value, so two rows of a source may spell the same one.
            Otherwise the values that a source lists side by side are different values.
        rival_slots: An entity's slots are labels that compete for each value, as PER and ORG do for a span.
        near_misses: Fractional claims among rival slots: rows of `entity`, `slot`, `value`, `other` and `share`. A
            claim for the value is also that share of a claim for the other value.
    """

    units: Mapping[str, str] = field(default_factory=dict)
    slot_type: pl.Expr | None = None
    rows_are_mentions: bool = False
    rival_slots: bool = False
    near_misses: pl.DataFrame | None = None

    def __post_init__(self) -> None:
        if self.near_misses is not None and not self.rival_slots:
            raise SettingError("`near_misses` act only among `rival_slots`. Elsewhere, give a row a lower confidence.")

    def sampling_unit(self, entities: pl.Series) -> pl.Series:
        """For each entity, what is drawn as one in a sample: itself, unless it is part of a whole."""
        return entities.replace(dict(self.units)) if self.units else entities


@dataclass(frozen=True, eq=False)
class Claims:
    """Input claims, a row for each.

    Attributes:
        rows: `source`, `entity`, `slot` and `value` as trimmed text, and `confidence` as a float, none of
            them null. Optional text columns: `sample`, `group`, `provenance`, and for KBP `document`,
            `claim_id` and `line` (the run's own line). Records and spans add the boolean `empty`, which marks a
            confidence of 0 that stands for a source's silence. Spans also add their `start` and `end`.
        list_slots: Names of the list-valued slots. All others are single-valued.
        layout: The KBP layout that the runs came in, or None for a table.
        notes: What the reader assumed or set aside, a sentence each, for the run's summary.
        origin: How a table was read.
        types: The value types that the input itself declares.
        structure: What holds among the claims.
    """

    rows: pl.DataFrame
    list_slots: frozenset[str] = frozenset()
    layout: str | None = None
    notes: tuple[Note, ...] = ()
    origin: Origin = field(default_factory=Origin)
    types: Mapping[str, Any] = field(default_factory=dict)
    structure: Structure = field(default_factory=Structure)


@dataclass(frozen=True, eq=False)
class Gold:
    """True values.

    Attributes:
        rows: `entity`, `slot` and `value` of each true value. A KBP key adds `provenance`, written as in
            `Claims`, and has a row for each provenance under which the value was judged true.
        covered: What the labels speak of: `entity` and `slot` for a table, and `entity` alone for a KBP
            key, which covers whole queries. There, a value that is not in `rows` is false.
        notes: As in `Claims`.
        as_given: A gold table's own rows, with their repeats and empty values, and the `source` that gave each.
        gap: For an audit whose filled rows are not a random sample, the cause and its remedy.
        is_checked: Whether it was found sound for a whole set of claims, and now serves for a part of them.
        name: What messages call it.
    """

    rows: pl.DataFrame
    covered: pl.DataFrame
    notes: tuple[Note, ...] = ()
    as_given: pl.DataFrame | None = None
    gap: str | None = None
    is_checked: bool = False
    name: str = "the gold table"

    def without(self, entities: pl.Series) -> "Gold":
        """The labels of the other entities, as for one fold."""
        is_kept = ~pl.col("entity").is_in(entities.implode())
        return replace(self, rows=self.rows.filter(is_kept), covered=self.covered.filter(is_kept))

    def require_sample(self, purpose: str) -> None:
        """Refuse labels that are known not to be a random sample. `purpose` names what needs one."""
        if self.gap is not None:
            raise InputError(f"{purpose} needs a random sample, but {self.gap}")

    @property
    def table(self) -> pl.DataFrame:
        """As a gold table, in which a slot with no answer has a row with no value."""
        return self.covered.join(self.rows, on=self.covered.columns, how="left")


@dataclass(frozen=True)
class ListSlots:
    """The names of the list-valued slots.

    Attributes:
        named: Those that the caller gave.
        remembered: Those that a model was fitted with, or None for a model that did not record them.
    """

    named: frozenset[str]
    remembered: frozenset[str] | None = frozenset()

    @property
    def all(self) -> frozenset[str]:
        return self.named | (self.remembered or frozenset())

    @property
    def unconfirmed(self) -> frozenset[str]:
        """Those that may be mistyped, and so must occur in the claims. A model's own need not occur."""
        return frozenset() if self.remembered is None else self.named - self.remembered
