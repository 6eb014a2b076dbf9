"""Tell several people's conflicting labels from the accepted aliases of one answer.

Both are several values in a single-valued slot. Those that the run takes for one value are neither. The others conflict
if the gold shows it:

- One of the rows says that there is no answer.
- The gold names who gave each row, and no value comes from all of them.
- The slot's type reads them as different values.
- The rows are votes. Aliases are listed once each, and belong to their question. Votes repeat each other, and choose
  among labels that are the whole answer to other questions. Either can happen to a few aliases by chance, so the slots
  of one name are taken for votes if at least half of those with several rows show it.
"""

import polars as pl

from sfvjax._util.wording import listed, quoted, setting
from sfvjax.data.layout import SLOT
from sfvjax.errors import InputError
from sfvjax.types.equivalence import SPELLING, Equivalence


def refuse_conflicting_labels(rows: pl.DataFrame, equivalence: Equivalence) -> None:
    """Raise for the first conflict among rows like those of `Gold.as_given`, which are of single-valued slots."""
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
        "its type reads them as different values": different.filter(pl.col("slot").is_in(list(equivalence.types))),
        "its rows repeat each other or are the answers to other slots, as votes are": different.filter(
            pl.col("slot").is_in(_voted_slot_names(rows))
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
