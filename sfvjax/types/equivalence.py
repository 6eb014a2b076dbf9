"""Compare claims with gold by the rules that made the claims into candidates, for training and for scoring alike."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from sfvjax._util.columns import as_enum
from sfvjax._util.parts import name_of
from sfvjax._util.segments import ranks
from sfvjax._util.wording import counted, listed, quoted, setting
from sfvjax.data.claims import Gold
from sfvjax.data.layout import SLOT
from sfvjax.data.table import ClaimTable
from sfvjax.errors import InputError
from sfvjax.grouping import Grouping
from sfvjax.types.readings import READING_COLUMNS, Types, parse_values, slot_is_in, units_agree
from sfvjax.types.replies.slots import Styles, agree_with_truths, comparing
from sfvjax.types.scales import Scale, are_near, with_tolerances

SPELLING = [*SLOT, "value"]
_MATCH = [*SPELLING, "truth"]
# 2 for the same text, 1 for the same but for case, and otherwise 0.
_CLOSENESS = pl.sum_horizontal(
    pl.col("value") == pl.col("truth"), pl.col("value").str.to_lowercase() == pl.col("truth").str.to_lowercase()
)


@dataclass(frozen=True, eq=False)
class Equivalence:
    """When two spellings in a slot are one value: by their readings if their type parses them, or else by the grouping.

    Attributes:
        scales: Numbers within these tolerances are one value.
        styles: Those of free text, where a reply spells a value if the two say the same thing.
        lenient: Whether it may also merely quote the value. Training would otherwise learn to distrust the sources
            that come to their answers late.
    """

    grouping: Grouping
    list_slots: frozenset[str] = frozenset()
    types: Types = field(default_factory=dict)
    scales: Mapping[str, Scale] = field(default_factory=dict)
    styles: Styles = field(default_factory=dict)
    lenient: bool = False

    def matches(self, truths: pl.DataFrame, claimed: pl.DataFrame) -> pl.DataFrame:
        """`entity`, `slot`, a claimed `value`, and a `truth` that it spells. A value's closest truth comes first.

        A truth that is also claimed is read as that claim was, in the light of its slot.

        Args:
            truths: `entity`, `slot` and `value`.
            claimed: The same, and any of the other columns of `claimed_spellings`.
        """
        truths = parse_values(truths.select(SPELLING).unique(), self.types)
        claimed = claimed.join(truths, on=SLOT, how="semi")
        if "reading" not in claimed.columns:
            claimed = parse_values(claimed, self.types)
        truths = truths.update(claimed.select(*SPELLING, "reading", "number", "unit").unique(SPELLING), on=SPELLING)
        is_free = slot_is_in(comparing(self.types))
        is_read, is_text = pl.col("reading").is_not_null() & ~is_free, pl.col("reading").is_null() & ~is_free
        matches = [
            self._by_reading(truths.filter(is_read), claimed.filter(is_read)),
            self._by_grouping(truths.filter(is_text), claimed.filter(is_text)),
            *self._by_agreement(truths.filter(is_free), claimed.filter(is_free)),
        ]
        return pl.concat(matches).unique().sort(2 - _CLOSENESS, *_MATCH)

    def _by_agreement(self, truths: pl.DataFrame, claimed: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Each reply is judged alone, since it may agree with a true one in all but what matters."""
        yield self._by_grouping(truths, claimed.drop("id", strict=False))
        question = pl.col("question") if "question" in claimed.columns else pl.lit(None, pl.String)
        pairs = truths.select(*SLOT, truth="value").join(claimed.select(*SPELLING, question=question), on=SLOT)
        for slot, value_type in comparing(self.types).items():
            own = pairs.filter(slot=slot)
            yield own.filter(agree_with_truths(own, value_type, self.styles.get(slot), self.lenient)).select(_MATCH)

    def _by_reading(self, truths: pl.DataFrame, claimed: pl.DataFrame) -> pl.DataFrame:
        """Each number is judged alone, since a candidate's may stretch further than the tolerance."""
        pairs = truths.rename({"value": "truth"}).join(claimed, on=SLOT, suffix="_claimed")
        is_equal = pl.col("reading") == pl.col("reading_claimed")
        is_near = are_near(pl.col("number"), pl.col("number_claimed"))
        return (
            with_tolerances(pairs, self.scales).filter(is_equal | is_near, units_agree("unit_claimed")).select(_MATCH)
        )

    def _by_grouping(self, truths: pl.DataFrame, claimed: pl.DataFrame) -> pl.DataFrame:
        """The truths are grouped with the claims as if they were claimed too, but the candidates stay as they are.

        Where a group holds several candidates, as `CO` and `Co` in a list, a truth belongs to the closest.
        """
        if truths.is_empty() or claimed.is_empty():
            return pl.DataFrame(schema=dict.fromkeys(_MATCH, pl.String))
        groups = self.groups(pl.concat([claimed, truths], how="diagonal"))
        claimed = claimed.join(groups, on=SPELLING)
        claimed = claimed if "id" in claimed.columns else claimed.with_columns(id="group")
        pairs = truths.join(groups, on=SPELLING).select(*SLOT, "group", truth="value")
        pairs = pairs.join(claimed, on=[*SLOT, "group"]).with_columns(closeness=_CLOSENESS)
        closest = pairs.filter(pl.col("closeness") == pl.col("closeness").max().over(*SLOT, "truth"))
        return closest.select(*SLOT, "id", "truth").unique().join(claimed, on=[*SLOT, "id"]).select(_MATCH)

    def groups(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Each distinct spelling with the `group` that the grouping gives it."""
        supporters = pl.col("supporters").fill_null(1).max() if "supporters" in rows.columns else pl.lit(1)
        distinct = rows.group_by(SPELLING).agg(supporters=supporters.cast(pl.Int64)).sort(SPELLING)
        spellings = distinct.select(
            slot_id=pl.struct(SLOT).rle_id().cast(pl.Int64),
            value=as_enum(distinct["value"]),
            is_list=slot_is_in(self.list_slots),
            supporters="supporters",
        )
        return distinct.select(*SPELLING, group=ranks(pl.Series(self.grouping(spellings))))


def claimed_spellings(table: ClaimTable) -> pl.DataFrame:
    """Each distinct spelling in each slot, with its candidate's `id`, its `supporters`, `question` and any reading."""
    readings = [name for name in READING_COLUMNS if name in table.rows.columns]
    rows = table.rows.select(*SPELLING, *readings, id=table.row_candidate)
    spellings = rows.group_by(rows.columns).len("supporters").cast({pl.Enum: pl.String})
    return spellings.with_columns(table.structure.questions(spellings["entity"]))


def true_spellings(gold: Gold, claimed: pl.DataFrame, equivalence: Equivalence) -> pl.DataFrame:
    """`Equivalence.matches` for the gold, which is refused if it does not say what is true of these claims."""
    matches = equivalence.matches(gold.rows, claimed)
    if gold.is_checked:
        return matches
    if equivalence.types:
        unmatched = gold.rows.join(matches, left_on=SPELLING, right_on=[*SLOT, "truth"], how="anti")
        _refuse_unparsed(unmatched.join(claimed, on=SLOT, how="semi"), equivalence)
    if gold.as_given is not None:
        single_valued = set(claimed["slot"].unique()) - equivalence.list_slots
        _refuse_conflicting_labels(gold.as_given.filter(slot_is_in(single_valued)), equivalence)
    return matches


def with_true_spellings(gold: Gold, claimed: pl.DataFrame, equivalence: Equivalence) -> Gold:
    """The gold, with a row like that of a true value for each claimed spelling of it."""
    matches = true_spellings(gold, claimed, equivalence)
    respelt = gold.rows.rename({"value": "truth"}).join(matches, on=[*SLOT, "truth"]).select(gold.rows.columns)
    return replace(gold, rows=pl.concat([gold.rows, respelt]).unique().sort(gold.rows.columns))


def estimate_errors(truths: pl.DataFrame, answers: pl.DataFrame, types: Types) -> dict[str, Any]:
    """For each numeric slot type: the number of `slots`, the `mean_absolute_error`, and the intervals' `coverage`."""
    true = parse_values(truths, types).drop_nulls("number").select(*SLOT, "number", "unit")
    pairs = true.join(answers.drop_nulls("estimate"), on=SLOT, suffix="_claimed")
    if "unit" in answers.columns:
        pairs = pairs.filter(units_agree("unit_claimed"))
    pairs = pairs.with_columns(error=(pl.col("estimate") - pl.col("number")).abs())
    nearest = pairs.sort(*SLOT, "error", "number").unique(SLOT, keep="first", maintain_order=True)
    scores = nearest.group_by("slot", maintain_order=True).agg(
        slots=pl.len(),
        mean_absolute_error=pl.col("error").mean(),
        coverage=pl.col("number").is_between("low", "high").mean(),
    )
    return dict(sorted(scores.rows_by_key("slot", named=True, unique=True).items()))


def _refuse_unparsed(unmatched: pl.DataFrame, equivalence: Equivalence) -> None:
    """Text that its type cannot read, and that no source gave either, would make every claim in its slot wrong."""
    typed = unmatched.select(SPELLING).filter(slot_is_in(equivalence.types))
    unparsed = parse_values(typed, equivalence.types).filter(pl.col("reading").is_null()).unique().sort(SPELLING)
    for entity, slot, value in unparsed.select(SPELLING).head(1).iter_rows():
        raise InputError(
            f"{name_of(equivalence.types[slot])} cannot read the gold's {quoted(value)} for {quoted(entity)}, "
            f"{quoted(slot)} ({counted(len(unparsed), 'such value')} in all). Write it as the claims do, or describe "
            f"its form in {setting('data.types')}, as date:dmy does. If it means no answer, leave its cell empty."
        )


def _refuse_conflicting_labels(rows: pl.DataFrame, equivalence: Equivalence) -> None:
    """Raise for the first conflict among rows like those of `Gold.as_given`, which are of single-valued slots.

    Several values in such a slot are either several people's conflicting labels, or the accepted aliases of one answer.
    Those that the run takes for one value are neither. The others conflict if the gold shows it:

    - One of the rows says that there is no answer.
    - The gold names who gave each row, and no value comes from all of them.
    - The slot's type reads them as different values.
    - The rows are votes. Aliases are listed once each, and belong to their question. Votes repeat each other, and
      choose among labels that are the whole answer to other questions. Either can happen to a few aliases by chance, so
      the slots of one name are taken for votes if at least half of those with several rows show it.
    """
    contested = rows.filter(pl.col("value").n_unique().over(SLOT) > 1)
    if contested.is_empty():
        return
    labels = contested.drop_nulls("value").unique()
    spellings = labels.select(SPELLING).unique()
    same = equivalence.matches(spellings, spellings)
    is_spelt_by_all = pl.col("value").n_unique().over(*SLOT, "truth") == pl.col("value").n_unique().over(SLOT)
    different = labels.join(same.filter(is_spelt_by_all), on=SLOT, how="anti")

    conflicts = {
        "one of them is no answer": contested.filter(pl.col("value").is_null()),
        "they come from different people or files": _with_no_common_label(different, same),
        "its type reads them as different values": different.filter(slot_is_in(_strictly_typed(equivalence.types))),
        "its rows repeat each other or are the answers to other slots, as votes are": different.filter(
            slot_is_in(_voted_slot_names(rows))
        ),
    }
    for cause, slots in conflicts.items():
        for entity, slot in slots.select(SLOT).sort(SLOT).head(1).iter_rows():
            values = contested.filter(entity=entity, slot=slot)["value"].unique().sort().fill_null("")
            raise InputError(
                f"The gold gives {listed(values.to_list())} for {quoted(entity)}, {quoted(slot)}, which is "
                f"single-valued. These are conflicting labels and not aliases, since {cause}. Keep one label for each "
                "slot, as by fusing the labels first. If they are aliases, list each once, or give them in "
                f"{setting('grouping.aliases')}. If all are answers, name the slot in {setting('data.list_slots')}."
            )


def _strictly_typed(types: Types) -> list[str]:
    return [slot for slot, value_type in types.items() if not getattr(value_type, "takes_aliases", False)]


def _with_no_common_label(labels: pl.DataFrame, same: pl.DataFrame) -> pl.DataFrame:
    """The rows of the slots in which no value has all of the slot's sources."""
    backed = labels.join(same, on=SPELLING)
    is_common = pl.col("source").n_unique().over(*SLOT, "truth") == pl.col("source").n_unique().over(SLOT)
    return labels.join(backed.filter(is_common), on=SLOT, how="anti")


def _voted_slot_names(rows: pl.DataFrame) -> list[str]:
    """The slot names whose rows are votes. A table that is all there twice repeats nothing."""
    counts = rows.drop_nulls("value").group_by(*SPELLING, "source").len("copies")
    counts = counts.with_columns(
        label=pl.col("value").str.to_lowercase(), is_repeated=pl.col("copies") > pl.col("copies").min().over("slot")
    )
    is_whole_answer = pl.col("label").n_unique().over(SLOT) == 1
    counts = counts.with_columns(is_whole_answer=is_whole_answer)
    counts = counts.with_columns(is_class=pl.col("is_whole_answer").any().over("slot", "label"))
    slots = counts.group_by(SLOT).agg(
        has_several_rows=pl.col("is_repeated").any() | (pl.col("value").n_unique() > 1),
        shows_votes=pl.col("is_repeated").any() | (pl.col("label").filter("is_class").n_unique() > 1),
    )
    names = slots.filter("has_several_rows").group_by("slot").agg(share=pl.col("shows_votes").mean())
    return names.filter(pl.col("share") >= 1 / 2)["slot"].to_list()
