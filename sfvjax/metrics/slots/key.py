"""A KBP key or a gold table, in the one form that responses are scored against.

A KBP key is read as NIST's SFScore reads it: version 1.3 for 2012, 1.4.1 for 2013 and 1.5.1 for 2014.
"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import polars as pl

from sfvjax._util import catalogue
from sfvjax._util.checks import check_encoding, check_flag
from sfvjax.data.claims import Gold, Origin
from sfvjax.data.layout import SLOT, ColumnNames
from sfvjax.data.spelling import normal_texts
from sfvjax.errors import InputError
from sfvjax.io import tables
from sfvjax.io.kbp import provenance, read_slot_list
from sfvjax.io.kbp.keys import read_assessments
from sfvjax.io.kbp.layouts import BLANKS, holds_kbp, reject
from sfvjax.io.kbp.slots import is_single
from sfvjax.io.paths import Paths, is_paths
from sfvjax.io.tables.claims import slot_names
from sfvjax.method import Method, preset
from sfvjax.types.equivalence import SPELLING, Equivalence, true_spellings
from sfvjax.types.scales import declared_tolerance

_NIST_YEARS = ("2012", "2013", "2014")
_STRONGEST_FIRST = "CRIXW"
_FIRST_MADE_CLASS = 10**15  # Above any class number in a key.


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
    merged: pl.DataFrame | None = None
    gold: Gold | None = None
    equivalence: Equivalence | None = None

    def with_merged(self, values: pl.DataFrame) -> "Key":
        """As `with_matches` for these responses, whose `spellings` are right if one is. A KBP key stays strict."""
        if self.layout or self.merged is not None:
            return self
        spellings = _spellings(values)
        if "question" in values.columns:
            spellings = spellings.join(values.select("entity", "question").unique("entity"), on="entity", how="left")
        return self.with_matches(spellings)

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
    method: Method | None = None,
    encoding: str | None = None,
) -> Key:
    """Read a KBP key or a gold table once, to score many responses.

    A gold table is matched by the grouping and types of `method`, such as a `Result.model`, or else of the default one.
    `columns` and `origin` are as for `sfvjax.io.tables.read_gold`, and the other arguments as in `score_slots`.
    The `encoding` is by default that of the claims in `origin`. `key` may also be a `Gold` that was read already.

    >>> load_key(pl.DataFrame({"entity": ["Ada"], "slot": ["born_in"], "value": ["London"]})).answers.rows()
    [('Ada', 'born_in', 1)]
    """
    matching = Matching(anydoc, ignoreoffsets, nocase, answerable)
    check_encoding(encoding)
    encoding = encoding or (origin or Origin()).layout.encoding
    if holds_kbp(key):
        return _from_assessments(key, slots, matching, encoding)
    if not isinstance(key, Gold):
        key = replace(tables.read_gold(key, columns, origin, encoding), name=describe(key, "the gold table"))
    equivalence = scoring_equivalence(method, slot_names(list_slots))
    return _from_gold(key, slots, matching, equivalence, encoding)


def describe(source: Any, table: str) -> str:
    """What a message calls an argument: its paths, or else `table`."""
    if not is_paths(source):
        return table
    return ", ".join(map(str, source)) if isinstance(source, list | tuple) else str(source)


def slot_frame(slots: Paths | pl.DataFrame, layout: str | None = None, encoding: str | None = None) -> pl.DataFrame:
    """The distinct `entity` and `slot` of a frame, a slot list or query XML."""
    if is_paths(slots):
        return read_slot_list(slots, layout, encoding)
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


def scoring_equivalence(method: Method | None, list_slots: frozenset[str]) -> Equivalence:
    """A tolerance that was estimated from the claims must not widen what counts as correct."""
    method = method or preset(catalogue.default_preset({}))
    declared = {slot: scale for slot, scale in method.scales.items() if declared_tolerance(method.types[slot])}
    list_slots |= method.list_slots or frozenset()
    return Equivalence(method.grouping, list_slots, method.types, declared, method.styles)


def _from_gold(
    gold: Gold, slots: Paths | pl.DataFrame | None, matching: Matching, equivalence: Equivalence, encoding: str | None
) -> Key:
    covered, list_slots = gold.covered.select(SLOT), equivalence.list_slots
    if slots is not None:
        covered = covered.join(slot_frame(slots, encoding=encoding), on=SLOT, how="semi")
        if covered.is_empty():
            raise _unrelated_slots(slots, gold.name)
    # In a single-valued slot every row spells the one answer.
    answer = pl.when(pl.col("slot").is_in(sorted(list_slots))).then(pl.int_range(pl.len())).otherwise(0)
    truths = matching.lookup(gold.rows, None).unique().sort(*SLOT, "value").with_columns(answer.alias("class"))
    answers = truths.group_by(SLOT).agg(answers=pl.col("class").n_unique().cast(pl.Int64))
    entities = covered.select("entity").unique()
    return Key(
        gold.name, None, matching, truths, answers, entities, covered, list_slots, gold=gold, equivalence=equivalence
    )


def _unrelated_slots(slots: Paths | pl.DataFrame | None, key_name: str) -> InputError:
    return InputError(
        f"{describe(slots, 'The slot list')} and {key_name} have no slot in common. "
        "Give the slot list that belongs to this key; they may be of different years."
    )


def _from_assessments(path: Paths, slots: Paths | pl.DataFrame | None, matching: Matching, encoding: str | None) -> Key:
    name = describe(path, "the key")
    assessments = read_assessments(path, encoding)
    year = assessments.layout
    if year not in _NIST_YEARS:
        raise InputError(
            f"{name}: this is a cold start key, which has scoring rules of its own. Use it as training "
            f"labels, or score with a slot filling key of {', '.join(_NIST_YEARS)}."
        )
    rows = _number_classes(assessments.rows)
    lookup = matching.lookup(rows, year)
    rows = rows.with_columns(lookup)
    if not matching.answerable:
        rows = _resolve(rows, lookup.columns, year, matching.anydoc)
    credited = rows.filter(_earns_credit(year))
    truths = credited.unique(lookup.columns, keep="first").select(*lookup.columns, "class")

    entities = rows.select("entity").unique()
    listed = None if slots is None else slot_frame(slots, year, encoding)
    if listed is not None and listed.join(entities, on="entity").is_empty():
        raise _unrelated_slots(slots, name)
    return Key(name, year, matching, truths, _count_answers(credited, year), entities, listed)


def _number_classes(rows: pl.DataFrame) -> pl.DataFrame:
    """Make `class` an integer, null for none. A correct filler with no class is a class of its own."""
    given = pl.col("class").cast(pl.Int64)
    own = _FIRST_MADE_CLASS + pl.col("value").rank("dense").cast(pl.Int64)
    number = pl.when(given != 0).then(given).when(pl.col("verdict").is_in(["C", "R"])).then(own)
    return rows.with_columns(number.alias("class"))


def _resolve(rows: pl.DataFrame, lookup: Sequence[str], year: str, anydoc: bool) -> pl.DataFrame:
    """One `verdict` and `class` for the key's rows that agree in the `lookup` columns."""
    return _resolve_2012(rows, lookup, anydoc) if year == "2012" else _resolve_from_2013(rows, lookup)


def _resolve_2012(rows: pl.DataFrame, lookup: Sequence[str], anydoc: bool) -> pl.DataFrame:
    verdict = pl.col("verdict")
    if not anydoc:
        reject(
            rows.with_columns(earlier=pl.col("number").first().over(lookup)),
            verdict != verdict.first().over(lookup),
            lambda row: (
                f"{row['value']!r} has another verdict on line {row['earlier']}, for the same slot and "
                "document. NIST's 2012 scorer stops here too. Remove one of the lines, or score with anydoc."
            ),
        )
    firsts = rows.unique(lookup, keep="first", maintain_order=True)
    if not anydoc:
        return firsts
    return pl.concat([firsts, rows.filter(verdict == "C")]).unique(lookup, keep="last")


def _resolve_from_2013(rows: pl.DataFrame, lookup: Sequence[str]) -> pl.DataFrame:
    """The strongest verdict wins, and the classes merge into the smallest: in one pass, not transitively."""
    strongest = pl.col("verdict").cast(pl.Enum(list(_STRONGEST_FIRST))).min().cast(pl.String)
    smallest = pl.col("smallest").min().over("entity", "slot", "class")
    return (
        rows.with_columns(smallest=pl.col("class").min().over(lookup))
        .with_columns(pl.when(pl.col("class").is_not_null()).then(smallest).alias("class"))
        .group_by(lookup)
        .agg(strongest, pl.col("class").min())
    )


def _earns_credit(year: str) -> pl.Expr:
    """Whether a verdict counts as correct. An answer already in the knowledge base does from 2013."""
    return pl.col("verdict").is_in(["C"] if year == "2012" else ["C", "R"])


def _count_answers(credited: pl.DataFrame, year: str) -> pl.DataFrame:
    """Each slot's share of the recall denominator, from the rows that earn credit.

    A list has an answer for each class and verdict. A single-valued slot has one, but the 2013 scorer counts
    two if the slot has both a C and an R.
    """
    single = pl.col("verdict").n_unique() if year == "2013" else pl.lit(1)
    counts = credited.group_by("entity", "slot").agg(single=single, list=pl.struct("verdict", "class").n_unique())
    answers = pl.when(is_single(pl.col("slot"))).then("single").otherwise("list")
    return counts.select("entity", "slot", answers=answers.cast(pl.Int64))
