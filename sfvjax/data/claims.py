"""Claims and gold, as the readers return them whatever the format."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from sfvjax._util.columns import filled
from sfvjax.data.layout import TableLayout
from sfvjax.errors import InputError, SettingError
from sfvjax.notes import Note

CORRECTOR = ""  # The source of a correction's row. No real one has this name.
NO_VALUES = pl.DataFrame(schema=dict.fromkeys(["entity", "slot", "value"], pl.String))


class EntityFinder(Protocol):
    """Recognises entities whose names depend on the other claims, as an item's number does."""

    def describe(self, entity: str, /) -> str:
        """A short text by which to find it again, or an empty one if its name is enough. A sheet's row keeps it."""

    def find(self, entity: str, description: str, /) -> str | None:
        """The present name of what had this name and description, or None if that cannot be told."""


@dataclass(frozen=True, eq=False)
class Structure:
    """What holds among some claims, beyond what each row says.

    Attributes:
        units: For each entity that is part of a whole, such as an item of a record, the whole's name. A fold, an
            audit or a resample takes the slots of a whole together.
        owners: For each entity that is an item of a list, the record or the item that has the list.
        finder: Lets the rows of a filled-in sheet follow their entities when the claims change.
        slot_type: A slot's type, from its name in the column `slot`. Default: that name.
        rows_are_mentions: Each row reports one mention of a value, so two rows of a source may spell the same one.
            Otherwise the values that a source lists side by side are different values.
        rival_slots: An entity's slots are labels that compete for each value, as PER and ORG do for a span.
        near_misses: Fractional claims among rival slots: rows of `entity`, `slot`, `value`, `other` and `share`. A
            claim for the value is also that share of a claim for the other value.
        context: `entity` and the user's facts about it, as text. A run puts that here.
    """

    units: Mapping[str, str] = field(default_factory=dict)
    owners: Mapping[str, str] = field(default_factory=dict)
    finder: EntityFinder | None = None
    slot_type: pl.Expr | None = None
    rows_are_mentions: bool = False
    rival_slots: bool = False
    near_misses: pl.DataFrame | None = None
    context: pl.DataFrame | None = None

    def __post_init__(self) -> None:
        if self.near_misses is not None and not self.rival_slots:
            raise SettingError("`near_misses` act only among `rival_slots`. Elsewhere, give a row a lower confidence.")

    def sampling_unit(self, entities: pl.Series) -> pl.Series:
        """For each entity, what is drawn as one in a sample: itself, unless it is part of a whole."""
        return entities.replace(dict(self.units)) if self.units else entities

    def describe(self, entity: str) -> str:
        """What a sheet's row keeps to find the entity again, which is nothing if its name is enough."""
        return self.finder.describe(entity) if self.finder else ""

    def facts(self, entities: pl.Series) -> pl.DataFrame:
        """A row of `entity` and its facts for each of these. One that the context lacks has those of its whole."""
        rows = entities.cast(pl.String).to_frame("entity")
        if self.context is None:
            return rows
        return rows.hstack(facts_of(self.context, rows["entity"], self.sampling_unit(rows["entity"])).get_columns())

    def questions(self, entities: pl.Series) -> pl.Series:
        """Each one's `question`, or null."""
        unknown = filled(None, len(entities), pl.String).alias("question")
        return self.facts(entities).get_column("question", default=unknown)


def facts_of(context: pl.DataFrame, names: pl.Series, wholes: pl.Series) -> pl.DataFrame:
    """The context's facts for each name, or else for the whole that it is part of, or else nulls."""
    known = names.zip_with(names.is_in(context["entity"].implode()), wholes)
    return known.to_frame("entity").join(context, on="entity", how="left", maintain_order="left").drop("entity")


@dataclass(frozen=True)
class Origin:
    """How claims were read. Their gold is read in the same way, and must not be the claims themselves.

    Attributes:
        tables: The file and the sheet of each table.
        value_columns: The columns or paths that held the values, in lower case.
        numbered_rows: How many rows a matrix had, if their positions are the entities.
        sources: The names of the sources, once a run has taken the claims in.
        structure: That of the claims, likewise.
        passed_over: Our columns that every table had under our name, and not under the one in `layout`.
        entity_column: What the data calls its entities, if `layout` does not say. The context may do the same.
    """

    layout: TableLayout = field(default_factory=TableLayout)
    tables: frozenset[tuple[Path | None, str]] = frozenset()
    value_columns: frozenset[str] = frozenset()
    numbered_rows: int | None = None
    sources: frozenset[str] = frozenset()
    structure: Structure = field(default_factory=Structure, compare=False)
    passed_over: frozenset[str] = frozenset()
    entity_column: str | None = None


@dataclass(frozen=True, eq=False)
class Claims:
    """Input claims, a row for each.

    Attributes:
        rows: `source`, `entity`, `slot` and `value` as trimmed text, and `confidence` as a float, none of
            them null. A fractional claim has a confidence below 1. `sample`, `group` and `provenance` are
            optional, and so is the `document` that the provenance cites. So is the boolean `empty`, which marks an
            abstention: a row with the confidence 0 for each claimed value, from a source that looked and found none.
            Its optional `recall` is the share of such values that the source is seen to find, if it may find only some.
            Other columns go through to `Result.claims`, except `line`, which keeps a row's own text for its shape to
            write back. Where slots have types, the names of a `ValueType`'s columns are taken.
        list_slots: Names of the list-valued slots. All others are single-valued.
        layout: The KBP layout that the runs came in, or None for a table.
        notes: What the reader assumed or set aside, a sentence each, for the run's summary.
        origin: How they were read.
        types: The value types that the input itself declares.
        structure: What holds among the claims.
        unclaimed_slots: Names of slots that exist whether or not they have claims, so that they may have a type.
        shape: The `Shape` that made them, with whatever it keeps of the data.
        failures: `source`, `entity` and `slot` of each row of a table that had no value, or one that means no answer.
    """

    rows: pl.DataFrame
    list_slots: frozenset[str] = frozenset()
    layout: str | None = None
    notes: tuple[Note, ...] = ()
    origin: Origin = field(default_factory=Origin)
    types: Mapping[str, Any] = field(default_factory=dict)
    structure: Structure = field(default_factory=Structure)
    unclaimed_slots: frozenset[str] = frozenset()
    shape: Any = None
    failures: pl.DataFrame | None = None


@dataclass(frozen=True, eq=False)
class Gold:
    """True values.

    Attributes:
        rows: `entity`, `slot` and `value` of each true value. A KBP key adds `provenance`, written as in
            `Claims`, and has a row for each provenance under which the value was judged true.
        covered: What the labels speak of: `entity` and `slot` for a table, and `entity` alone for a KBP
            key, which covers whole queries. There, a value that is not in `rows` is false. Corrections may also have
            rows outside it. Each of those is one true value of a list, and leaves the rest of the list open.
        notes: As in `Claims`.
        as_given: A gold table's own rows, with their repeats and empty values, and the `source` that gave each.
        gap: For an audit whose filled rows are not a random sample, the cause and its remedy.
        is_checked: Whether it was found sound for a whole set of claims, and now serves for a part of them.
        is_whole: Whether it has all that is true of its entities, as a record does. Any other slot then has no answer.
        name: What messages call it.
        shape: For corrections, a copy of their `Shape` that keeps what its way back needs of them, if anything.
        refuted: For corrections, `entity`, `slot` and `value` of the values that are each ruled out of their list.
    """

    rows: pl.DataFrame
    covered: pl.DataFrame
    notes: tuple[Note, ...] = ()
    as_given: pl.DataFrame | None = None
    gap: str | None = None
    is_checked: bool = False
    name: str = "the gold table"
    shape: Any = None
    is_whole: bool = False
    refuted: pl.DataFrame = field(default_factory=lambda: NO_VALUES)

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
