"""The sentences that say why each slot got its answer. `explain` prints them, and the report shows them."""

from typing import NamedTuple

import polars as pl

from sfvjax.report.doubts import SORT_DECIMALS
from sfvjax.types.replies.sentences import are_prose
from sfvjax.types.scales import COVERAGE

# The `reason` column's words, each with what an explanation says.
REASONS = {
    "corrected": "accepted, because a correction gives it",
    "refuted": "not accepted, because a correction rules it out",
    "runner_up": "accepted, because a constraint rules out a likelier value, and it is probable among the rest",
    "required": "accepted, because a constraint requires it, though its slot alone would not have chosen it",
    "chosen": "accepted, because it has the strongest case",
    "ancestor": "true, but a more specific value was accepted",
    "overruled": "not accepted, because a constraint forbids it together with other decisions",
    "respelling": "not accepted, because it looks like another spelling of a more probable value",
    "refusal": "not accepted, because a refusal is no answer",
    "unlikely": "not accepted, because it does not exceed the threshold",
    "denied": "not accepted, because the sources that name it only deny it",
    "tied": "not accepted, though it ties with the accepted value",
    "outranked": "not accepted, because the slot takes one value and another has the stronger case",
}
_CHOSEN_IN_A_LIST = "accepted, because it exceeds the threshold"
# The columns that only some runs have.
_VALUE_TEXTS = ("final", "conflicts")
_VALUE_NUMBERS = ("base_rate", "estimate", "disagreement_low", "disagreement_high", "low", "high")
_FIGURES = 6  # Of a number that a source gave.


class Account(NamedTuple):
    """Three frames, each in the order of telling. A row's `remarks` have a line for each sentence, or are null.

    Attributes:
        slots: `slot_id`, `rule` (its kind and its threshold), `remarks`, and how many sources left it `empty`.
        values: Their own columns, with a `verdict` and `remarks`.
        claims: Their own columns, with a `verb`. Abstentions are in the remarks instead.
    """

    slots: pl.DataFrame
    values: pl.DataFrame
    claims: pl.DataFrame


def account(values: pl.DataFrame, claims: pl.DataFrame) -> Account:
    """For the rows of `Result.values` and `Result.claims` in some slots.

    Both also have a `slot_id`, and the `id` of the candidate.
    """
    values = _with_defaults(values, dict.fromkeys(_VALUE_TEXTS, pl.String) | dict.fromkeys(_VALUE_NUMBERS, pl.Float64))
    claims = _with_defaults(claims, {"empty": pl.Boolean, "refusal": pl.Boolean, "provenance": pl.String})
    is_empty = pl.col("empty").fill_null(False)
    silent_in_slot, silent_on_value = _silences(claims.filter(is_empty), claims)

    verb = pl.when("refusal").then(pl.lit("refused with")).when(pl.col("confidence") > 0).then(pl.lit("claimed"))
    claims = claims.filter(~is_empty).with_columns(verb=verb.otherwise(pl.lit("denied")))
    claims = claims.sort("id", -pl.col("weight").round(SORT_DECIMALS), -pl.col("confidence"), maintain_order=True)

    values = values.sort("slot_id", ~pl.col("accepted"), -pl.col("probability").round(SORT_DECIMALS), "id")
    values = values.with_columns(is_claimed=pl.col("id").is_in(claims["id"].implode()))
    values = values.join(_merges(claims), on="id", how="left", maintain_order="left")
    values = values.join(silent_on_value, on="id", how="left", maintain_order="left")
    verdict = pl.when(reason="chosen", kind="list").then(pl.lit(_CHOSEN_IN_A_LIST))
    values = values.with_columns(
        verdict=verdict.otherwise(pl.col("reason").replace_strict(REASONS)), remarks=_on_a_value()
    )
    return Account(_slots(values, silent_in_slot), values, claims)


def _with_defaults(rows: pl.DataFrame, schema: dict[str, type[pl.DataType]]) -> pl.DataFrame:
    return rows.with_columns(pl.lit(None, dtype).alias(name) for name, dtype in schema.items() if name not in rows)


def _silences(abstentions: pl.DataFrame, claims: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The `silent` sources: by `slot_id` those that abstain from all its candidates, and by `id` the others."""
    sizes = claims.group_by("slot_id").agg(size=pl.col("id").n_unique())
    # A source abstains once for each spelling, so it may have several rows for one candidate.
    abstentions = abstentions.select("slot_id", "id", "source").unique().join(sizes, on="slot_id")
    abstentions = abstentions.with_columns(is_whole=pl.len().over("slot_id", "source") == pl.col("size")).sort("source")
    names = _quoted(pl.col("source")).alias("silent")
    whole = abstentions.filter("is_whole").select("slot_id", names).unique(maintain_order=True)
    partial = abstentions.filter(~pl.col("is_whole")).select("id", names)
    return whole.group_by("slot_id").agg("silent"), partial.group_by("id").agg("silent")


def _merges(claims: pl.DataFrame) -> pl.DataFrame:
    """For the `id` of each candidate with several spellings, a sentence that says they were `merged`."""
    respelt = claims.filter(pl.col("value") != pl.col("candidate"))["id"]
    spellings = claims.filter(pl.col("id").is_in(respelt.implode())).select("id", "value").unique().sort("value")
    spellings = spellings.with_columns(is_prose=are_prose(spellings["value"]), text=_quoted(pl.col("value")))
    merges = spellings.group_by("id").agg(pl.col("is_prose").any(), "text").filter(pl.col("text").list.len() > 1)
    listed = pl.format("Merged spellings: {}", pl.col("text").list.join(", "))
    return merges.select(
        "id", merged=pl.when("is_prose").then(pl.lit("These replies were taken to agree:")).otherwise(listed)
    )


def _on_a_value() -> pl.Expr:
    is_claimed, is_corrected = pl.col("is_claimed"), pl.col("reason").is_in(["corrected", "refuted"])
    moved = pl.format("The evidence alone gave {}; it was moved by {}.", _probability("evidence"), "constraints")
    numbers = map(_number, ("estimate", "disagreement_low", "disagreement_high"))
    estimate = pl.format("Its numbers give the estimate {}, and disagree from {} to {}.", *numbers)
    base_rate = pl.format(
        "Before any claim it had {}, by how often it is true in such slots.", _probability("base_rate")
    )
    return _sentences(
        pl.when(~is_claimed).then(pl.lit("No source claimed it.")),
        pl.when(~is_claimed & ~is_corrected).then(pl.lit("The labels show how often it is true after such replies.")),
        pl.format("It cannot be true together with what was accepted: {}.", _one_line(pl.col("conflicts"))),
        pl.when(is_claimed).then(moved),
        pl.when(is_claimed & (pl.col("disagreement_low") < pl.col("disagreement_high"))).then(estimate),
        pl.when(is_claimed).then(base_rate),
        pl.format("Not marked by {}.", pl.col("silent").list.join(", ")),
        pl.col("merged"),
    )


def _slots(values: pl.DataFrame, silent: pl.DataFrame) -> pl.DataFrame:
    slots = values.group_by("slot_id", maintain_order=True).agg(
        pl.col("kind", "threshold", "low", "high").first(),
        is_answered=pl.col("accepted").any(),
        ties=(pl.col("reason") == "tied").sum(),
    )
    slots = slots.join(silent, on="slot_id", how="left", maintain_order="left")
    cut = pl.format("threshold {}", _probability("threshold")).fill_null("no threshold")
    tie = pl.format(
        "A tie: the evidence is equal for {} values, so the choice among them is arbitrary.", pl.col("ties") + 1
    )
    interval = f"The {COVERAGE:.0%} interval of its number is from {{}} to {{}}."
    remarks = _sentences(
        pl.when(~pl.col("is_answered")).then(pl.lit("There is no answer, since no value was accepted.")),
        pl.format(interval, _number("low"), _number("high")),
        pl.when(pl.col("ties") > 0).then(tie),
        pl.format("Left empty by {}.", pl.col("silent").list.join(", ")),
    )
    empty = pl.col("silent").list.len().fill_null(0)
    return slots.select("slot_id", rule=pl.format("{}-valued, {}", "kind", cut), remarks=remarks, empty=empty)


def _sentences(*sentences: pl.Expr) -> pl.Expr:
    """One with a missing part is null, and is left out."""
    return pl.concat_str(sentences, separator="\n", ignore_nulls=True).replace("", None)


def _quoted(text: pl.Expr) -> pl.Expr:
    return pl.format("'{}'", _one_line(text))


def _one_line(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all("\n", r"\n", literal=True)


def _probability(column: str) -> pl.Expr:
    """With three decimals."""
    thousandths = (pl.col(column).clip(0) * 1000).round().cast(pl.Int64, strict=False)
    return pl.format("{}.{}", thousandths // 1000, (thousandths % 1000).cast(pl.String).str.zfill(3))


def _number(column: str) -> pl.Expr:
    return pl.col(column).round_sig_figs(_FIGURES).cast(pl.String).str.strip_suffix(".0")
