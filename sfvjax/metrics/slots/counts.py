"""Judge responses against a loaded key, and count."""

import warnings
from dataclasses import asdict
from typing import Any

import polars as pl

from sfvjax._util.checks import check_choice
from sfvjax.data.layout import SLOT
from sfvjax.errors import InputError, SfvjaxWarning
from sfvjax.io.kbp import provenance
from sfvjax.metrics.slots.key import Key, slot_frame
from sfvjax.notes import Kind

KINDS = ("single", "list")
_COUNTS = ("correct", "responses", "answers")


def score(key: Key, responses: pl.DataFrame, *, slots: pl.DataFrame | None = None) -> dict[str, Any]:
    """Score one set of responses. The result is that of `score_slots`.

    Responses that all lie outside the scored slots get 0, as a method that abstained should. To tell that
    from a key for other data, call `check_overlap` on everything that was asked.

    Args:
        key: From `load_key`.
        responses: `entity`, `slot` and `value`; for a KBP key also `provenance`, as in `Claims.rows`.
        slots: The slots to score if the key has no slot list. With neither, the slots of the responses
            are scored, with a warning.

    >>> from sfvjax.metrics.slots import load_key
    >>> key = load_key(pl.DataFrame({"entity": ["Ada"], "slot": "born_in", "value": "London"}))
    >>> score(key, pl.DataFrame({"entity": ["Ada"], "slot": "born_in", "value": "London"}))["f1"]
    1.0
    """
    _check_responses(key, responses)
    scored = _scored_slots(key, responses, slots)
    tally = _tally(key, responses, scored, pl.lit(0))
    by_slot = (
        scored.group_by("slot", "kind")
        .agg(pl.col("answers").sum())
        .join(tally.group_by("slot").agg(pl.col("correct", "responses").sum()), on="slot", how="left")
        .fill_null(0)
        .sort("slot")
    )

    def total(rows: pl.DataFrame) -> dict[str, Any]:
        return rows.select(pl.col(_COUNTS).sum()).with_columns(rate_columns()).row(0, named=True)

    rates = by_slot.select(_COUNTS).with_columns(rate_columns()).to_dicts()
    return {
        **total(by_slot),
        **{kind: total(by_slot.filter(kind=kind)) for kind in KINDS},
        "by_slot": dict(zip(by_slot["slot"], rates, strict=True)),
        "settings": {
            "rules": key.layout or "table",
            **asdict(key.matching),
            "slot_list": key.slots is not None,
            "slots": scored.height,
        },
    }


def score_by(
    key: Key,
    responses: pl.DataFrame,
    by: str = "source",
    *,
    kind: str | None = None,
    slots: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """Score each group of responses as `score` would, all of them on the same slots.

    Args:
        by: The column that names each response's group.
        kind: "single" or "list" to score only those slots.

    Returns:
        A row for each group, sorted: `by`, `correct`, `responses`, `answers`, `precision`, `recall`, `f1`.

    >>> from sfvjax.metrics.slots import load_key
    >>> key = load_key(pl.DataFrame({"entity": ["Ada"], "slot": "born_in", "value": "London"}))
    >>> responses = pl.DataFrame({"source": ["a", "b"], "entity": "Ada", "slot": "born_in", "value": ["London", "Ely"]})
    >>> score_by(key, responses).select("source", "f1").rows()
    [('a', 1.0), ('b', 0.0)]
    """
    if kind is not None:
        check_choice("kind", kind, KINDS)
    _check_responses(key, responses, by)
    scored = _scored_slots(key, responses, slots)
    if kind is not None:
        scored = scored.filter(kind=kind)
    tally = _tally(key, responses, scored, pl.col(by))
    totals = tally.group_by("group").agg(pl.col("correct", "responses").sum())
    return (
        responses.select(group=pl.col(by).unique())
        .join(totals, on="group", how="left", nulls_equal=True)
        .with_columns(pl.col("correct", "responses").fill_null(0))
        .with_columns(answers=pl.lit(scored["answers"].sum(), pl.Int64))
        .with_columns(rate_columns())
        .sort("group")
        .rename({"group": by})
    )


def judge(key: Key, responses: pl.DataFrame, *, slots: pl.DataFrame | None = None) -> pl.DataFrame:
    """The responses that lie in scored slots, in their order, with a boolean `correct` added.

    Each is judged alone, so every spelling of a true answer is correct.

    >>> from sfvjax.metrics.slots import load_key
    >>> key = load_key(pl.DataFrame({"entity": ["Ada"], "slot": "born_in", "value": "London"}))
    >>> responses = pl.DataFrame({"source": ["a", "b"], "entity": "Ada", "slot": "born_in", "value": ["London", "Ely"]})
    >>> judge(key, responses)["correct"].to_list()
    [True, False]
    """
    _check_responses(key, responses)
    # No recall is computed here, so the responses' own slots need no warning.
    scored = _scored_slots(key, responses, responses if slots is None else slots)
    marked = _mark(key, responses, scored)
    return responses.with_columns(correct=marked["class"].is_not_null()).filter(marked["kind"].is_not_null())


def check_overlap(key: Key, asked: pl.DataFrame, name: str = "The responses") -> None:
    """Raise if `asked`, a frame with `entity` and `slot`, has rows but none that the key speaks of.

    >>> from sfvjax.metrics.slots import load_key
    >>> key = load_key(pl.DataFrame({"entity": ["Ada"], "slot": "born_in", "value": "London"}))
    >>> check_overlap(key, pl.DataFrame({"entity": ["Ada", "Bo"], "slot": "born_in"}))
    """
    known = key.entities if key.slots is None else key.slots
    theirs = slot_frame(asked)
    if theirs.is_empty() or theirs.join(known, on=known.columns, how="semi").height:
        return
    examples = [":".join(frame.sort(frame.columns).row(0)) for frame in (theirs, known)]
    raise InputError(
        f"{name} and {key.name} have no slot in common: one has {examples[0]!r}, the other {examples[1]!r}. "
        "Give the key for these entities, and check that both spell entities and slots alike."
    )


def rate_columns() -> list[pl.Expr]:
    """Precision, recall and F1, from the columns `correct`, `responses` and `answers`. Null where undefined."""
    correct, responses, answers = map(pl.col, _COUNTS)
    return [
        pl.when(responses > 0).then(correct / responses).alias("precision"),
        pl.when(answers > 0).then(correct / answers).alias("recall"),
        pl.when(responses + answers > 0).then(2 * correct / (responses + answers)).alias("f1"),
    ]


def warn_of_inflated_recall(key: Key, stacklevel: int = 3) -> None:
    message = (
        f"{key.name}: with no slot list, only the slots in the response are scored, so recall is inflated "
        "unless every unanswered slot has a NIL line. Give the slot list or the query XML as slots."
    )
    warnings.warn(SfvjaxWarning(message, kind=Kind.COVERAGE), stacklevel=stacklevel)


def _check_responses(key: Key, responses: pl.DataFrame, *also: str) -> None:
    if missing := [name for name in (*SLOT, "value", *also) if name not in responses.columns]:
        raise InputError(f"The responses have no column {missing[0]!r}. Add it, or rename the one meant.")
    if key.layout is None or not key.matching.needs_provenance(key.layout):
        return
    if "provenance" not in responses.columns:
        raise InputError(
            f"{key.name} judges each filler with its provenance, but the responses have none. "
            "Score a KBP run, such as ensemble.tsv, or set anydoc to compare fillers alone."
        )
    if responses.filter(~provenance.is_of_year(pl.col("provenance").cast(pl.String), key.layout)).height:
        raise InputError(
            f"{key.name} is a {key.layout} key, but the responses cite provenance in another year's layout. "
            "Give the key of the responses' year."
        )


def _scored_slots(key: Key, responses: pl.DataFrame, slots: pl.DataFrame | None) -> pl.DataFrame:
    """`entity`, `slot`, `answers` and `kind` of each slot that counts."""
    if key.slots is None and slots is None:
        warn_of_inflated_recall(key)
    listed = slot_frame(responses if slots is None else slots) if key.slots is None else key.slots
    scored = listed.join(key.answers, on=SLOT, how="inner" if key.matching.answerable else "left")
    return scored.with_columns(pl.col("answers").fill_null(0), kind=key.kind())


def _mark(key: Key, responses: pl.DataFrame, scored: pl.DataFrame) -> pl.DataFrame:
    """For each response in order: its `class`, null if wrong, and its slot's `kind`, null if not scored."""
    lookup = key.matching.lookup(responses, key.layout)
    key = key.with_merged(responses)
    truths = key.truths if key.merged is None else pl.concat([key.truths, key.merged])
    marked = lookup.join(truths, on=lookup.columns, how="left", maintain_order="left")
    return marked.join(scored.select(*SLOT, "kind"), on=SLOT, how="left", maintain_order="left")


def _tally(key: Key, responses: pl.DataFrame, scored: pl.DataFrame, group: pl.Expr) -> pl.DataFrame:
    """The number of `correct` responses and of all `responses`, for each `group` and `slot` name."""
    groups = responses.with_columns(group=group)["group"]
    marked = _mark(key, responses, scored).with_columns(groups).drop_nulls("kind")
    marked = _first_of_single_slots(marked) if key.layout else marked.unique(["group", *SLOT, "value"])
    hit = pl.col("class").is_not_null() & pl.struct("group", *SLOT, "class").is_first_distinct()
    return (
        marked.with_columns(hit=hit)
        .group_by("group", "slot")
        .agg(correct=pl.col("hit").sum().cast(pl.Int64), responses=pl.len().cast(pl.Int64))
    )


def _first_of_single_slots(marked: pl.DataFrame) -> pl.DataFrame:
    surplus = (pl.col("kind") == "single") & ~pl.struct("group", *SLOT).is_first_distinct()
    if (found := marked.filter(surplus)).height:
        message = (
            f"Only the first response in a single-valued slot is scored; {found.height:,} more are left "
            f"out, as in {found['entity'][0]}:{found['slot'][0]}. Give one response for each such slot."
        )
        warnings.warn(SfvjaxWarning(message, kind=Kind.SET_ASIDE), stacklevel=4)
    return marked.filter(~surplus)
