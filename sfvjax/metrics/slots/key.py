"""A KBP key or a gold table, in the one form that responses are scored against."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import polars as pl

from sfvjax._util import catalogue
from sfvjax._util.checks import check_flag
from sfvjax.data.claims import Gold, Origin
from sfvjax.data.layout import SLOT, ColumnNames
from sfvjax.data.spelling import normal_texts
from sfvjax.errors import InputError
from sfvjax.io.inputs import holds_kbp, read_gold
from sfvjax.io.kbp import provenance, read_slot_list
from sfvjax.io.kbp.inventory import is_single
from sfvjax.io.kbp.keys import read_assessments
from sfvjax.io.kbp.layouts import BLANKS
from sfvjax.io.paths import Paths, is_paths
from sfvjax.io.tables.claims import slot_names
from sfvjax.metrics.slots import nist
from sfvjax.notes import Note
from sfvjax.types.equivalence import SPELLING, Equivalence
from sfvjax.types.gold import true_spellings
from sfvjax.types.scales import declared_tolerance

if TYPE_CHECKING:
    from sfvjax.method import Method


@dataclass(frozen=True)
class Matching:
    """When a response is the same as a row of the key. `score_slots` describes the flags."""

    anydoc: bool = False
    ignoreoffsets: bool = False
    nocase: bool = False
    answerable: bool = False

    def __post_init__(self) -> None:
        for name, flag in asdict(self).items():
            check_flag(f"scoring.{name}", flag)

    def needs_provenance(self, layout: str | None) -> bool:
        return layout is not None and not (self.anydoc or self.answerable)

    def lookup(self, rows: pl.DataFrame, layout: str | None) -> pl.DataFrame:
        """The columns in which two rows must agree, a row for each of `rows`. NIST's scorer only trims a value."""
        value = pl.col("value").cast(pl.String).str.strip_chars(BLANKS)
        if layout is None:
            rows = rows.with_columns(normal_texts(rows[name].cast(pl.String)) for name in (*SLOT, "value"))
            value = pl.col("value").str.strip_chars()
        columns = [pl.col(SLOT).cast(pl.String)]
        columns.append(value.str.to_lowercase() if self.nocase or self.answerable else value)
        if layout is not None and self.needs_provenance(layout):
            cited = pl.col("provenance").cast(pl.String)
            columns.append(provenance.without_offsets(cited, layout) if self.ignoreoffsets else cited)
        return rows.select(columns)


@dataclass(frozen=True, eq=False)
class Key:
    """What responses are scored against.

    Attributes:
        name: The key's file, for messages.
        layout: A KBP key's year, or None for a gold table.
        matching: How responses are looked up.
        truths: A row for each response that is correct: the columns of `Matching.lookup`, and a `class`
            that is the same for all the responses in a slot that give one answer.
        answers: `entity`, `slot` and the number of `answers`, for each slot that has any.
        entities: The `entity` of everything that the key speaks of.
        slots: `entity` and `slot` of the slots to score, or None for a KBP key with no slot list.
        list_slots: A gold table's list-valued slots. KBP slots know their kind.
        notes: What the reader of a gold table assumed or set aside.
        merged: Further rows like those of `truths`: the responses' other spellings of the true values.
        gold: A gold table, as it was read.
        equivalence: What says which spellings are its values.
    """

    name: str
    layout: str | None
    matching: Matching
    truths: pl.DataFrame
    answers: pl.DataFrame
    entities: pl.DataFrame
    slots: pl.DataFrame | None
    list_slots: frozenset[str] = frozenset()
    notes: tuple[Note, ...] = ()
    merged: pl.DataFrame | None = None
    gold: Gold | None = None
    equivalence: Equivalence | None = None

    def with_merged(self, values: pl.DataFrame) -> "Key":
        """As `with_matches` for these responses, whose `spellings` are right if one is. A KBP key stays strict."""
        return self if self.layout or self.merged is not None else self.with_matches(_spellings(values))

    def with_matches(self, claimed: pl.DataFrame) -> "Key":
        """The key, with those spellings true that say a true value. `claimed` is as for `Equivalence.matches`."""
        if self.gold is None or self.equivalence is None:
            return self
        matches = true_spellings(self.gold, claimed, self.equivalence)
        matched = self.matching.lookup(matches.with_columns(value="truth"), None)
        classes = matched.join(self.truths, on=SPELLING, how="left", maintain_order="left")["class"]
        merged = self.matching.lookup(matches, None).with_columns(classes).unique(SPELLING, keep="first")
        return replace(self, merged=merged.join(self.truths, on=SPELLING, how="anti"))

    def kind(self) -> pl.Expr:
        """The kind of a `slot` column: single or list."""
        slot = pl.col("slot")
        single = is_single(slot) if self.layout else ~slot.is_in(sorted(self.list_slots))
        return pl.when(single).then(pl.lit("single")).otherwise(pl.lit("list"))


def load_key(
    key: Any,
    *,
    slots: Paths | pl.DataFrame | None = None,
    anydoc: bool = False,
    ignoreoffsets: bool = False,
    nocase: bool = False,
    answerable: bool = False,
    list_slots: Iterable[str] = (),
    columns: ColumnNames | None = None,
    origin: Origin | None = None,
    method: "Method | None" = None,
) -> Key:
    """Read a KBP key or a gold table once, to score many responses.

    A gold table is matched by the grouping and types of `method`, such as a `Result.model`, or else of the default one.
    `columns` and `origin` are as for `sfvjax.io.tables.read_gold`, and the other arguments as in `score_slots`.

    >>> load_key(pl.DataFrame({"entity": ["Ada"], "slot": ["born_in"], "value": ["London"]})).answers.rows()
    [('Ada', 'born_in', 1)]
    """
    matching = Matching(anydoc, ignoreoffsets, nocase, answerable)
    if holds_kbp(key):
        return _from_assessments(key, slots, matching)
    gold = read_gold(key, columns, origin)
    equivalence = _equivalence(method, slot_names(list_slots))
    return _from_gold(gold, describe(key, "the gold table"), slots, matching, equivalence)


def describe(source: Any, table: str) -> str:
    """What a message calls an argument: its paths, or else `table`."""
    if not is_paths(source):
        return table
    return ", ".join(map(str, source)) if isinstance(source, list | tuple) else str(source)


def slot_frame(slots: Paths | pl.DataFrame, layout: str | None = None) -> pl.DataFrame:
    """The distinct `entity` and `slot` of a frame, a slot list or query XML."""
    if is_paths(slots):
        return read_slot_list(slots, layout)
    if not isinstance(slots, pl.DataFrame) or not set(SLOT) <= set(slots.columns):
        raise InputError("slots cannot be read. Give a file, or a Polars frame with columns entity and slot.")
    return slots.select(pl.col(SLOT).cast(pl.String)).unique()


def _spellings(values: pl.DataFrame) -> pl.DataFrame:
    """Each spelling of some responses. Those of a run, which lists its `spellings`, have their candidate's `id`."""
    rows = Matching().lookup(values, None)
    if "spellings" not in values.columns:
        return rows.drop_nulls().unique()
    try:
        listed = values["spellings"].cast(pl.String).str.json_decode(pl.List(pl.String))
    except pl.exceptions.PolarsError:
        raise InputError("The 'spellings' of the values are not lists in JSON. Remove that column.") from None
    rows = rows.with_row_index("id")
    others = rows.with_columns(value=listed).explode("value", empty_as_null=False)
    return pl.concat([rows, others]).drop_nulls().unique()


def _from_assessments(path: Paths, slots: Paths | pl.DataFrame | None, matching: Matching) -> Key:
    name = describe(path, "the key")
    assessments = read_assessments(path)
    year = assessments.layout
    if year not in nist.YEARS:
        raise InputError(
            f"{name}: this is a cold start key, which has scoring rules of its own. Use it as training "
            f"labels, or score with a slot filling key of {', '.join(nist.YEARS)}."
        )
    rows = nist.number_classes(assessments.rows)
    lookup = matching.lookup(rows, year)
    rows = rows.with_columns(lookup)
    if not matching.answerable:
        rows = nist.resolve(rows, lookup.columns, year, matching.anydoc)
    credited = rows.filter(nist.earns_credit(year))
    truths = credited.unique(lookup.columns, keep="first").select(*lookup.columns, "class")

    entities = rows.select("entity").unique()
    listed = None if slots is None else slot_frame(slots, year)
    if listed is not None and listed.join(entities, on="entity").is_empty():
        raise _unrelated_slots(slots, name)
    return Key(name, year, matching, truths, nist.count_answers(credited, year), entities, listed)


def _equivalence(method: "Method | None", list_slots: frozenset[str]) -> Equivalence:
    """A tolerance that was estimated from the claims must not widen what counts as correct."""
    from sfvjax.method import preset  # Only a gold table pays for importing the parts of a method.

    method = method or preset(catalogue.default_preset({}))
    declared = {slot: scale for slot, scale in method.scales.items() if declared_tolerance(method.types[slot])}
    return Equivalence(method.grouping, list_slots | (method.list_slots or frozenset()), method.types, declared)


def _from_gold(
    gold: Gold, name: str, slots: Paths | pl.DataFrame | None, matching: Matching, equivalence: Equivalence
) -> Key:
    covered, list_slots = gold.covered.select(SLOT), equivalence.list_slots
    if slots is not None:
        covered = covered.join(slot_frame(slots), on=SLOT, how="semi")
        if covered.is_empty():
            raise _unrelated_slots(slots, name)
    # In a single-valued slot every row spells the one answer.
    answer = pl.when(pl.col("slot").is_in(sorted(list_slots))).then(pl.int_range(pl.len())).otherwise(0)
    truths = matching.lookup(gold.rows, None).unique().sort(*SLOT, "value").with_columns(answer.alias("class"))
    answers = truths.group_by(SLOT).agg(answers=pl.col("class").n_unique().cast(pl.Int64))
    entities = covered.select("entity").unique()
    return Key(
        name, None, matching, truths, answers, entities, covered, list_slots, gold.notes, None, gold, equivalence
    )


def _unrelated_slots(slots: Paths | pl.DataFrame | None, key_name: str) -> InputError:
    return InputError(
        f"{describe(slots, 'The slot list')} and {key_name} have no slot in common. "
        "Give the slot list that belongs to this key; they may be of different years."
    )
