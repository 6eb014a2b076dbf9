"""Apply the types of free text to claims: fit each slot type's style, set refusals aside, and group the replies."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Protocol, runtime_checkable

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from sfvjax._util.columns import as_enum, take
from sfvjax._util.segments import ranks
from sfvjax._util.wording import counted, quoted, setting
from sfvjax.data.claims import CORRECTOR, Claims
from sfvjax.data.layout import SLOT
from sfvjax.grouping import Grouping
from sfvjax.notes import Kind, add_note
from sfvjax.types.readings import Types, ValueType, slot_is_in
from sfvjax.types.replies.agreement import agreeing
from sfvjax.types.replies.pairs import similarities
from sfvjax.types.replies.similarity import AGREEMENT
from sfvjax.types.replies.styles import Style, fit_style
from sfvjax.types.replies.terms import words_of

Styles = Mapping[str, Style]  # By the name of the slot.
_IS_CLAIM = (pl.col("confidence") > 0) & (pl.col("source").cast(pl.String) != CORRECTOR)


@runtime_checkable
class ComparingType(ValueType, Protocol):
    """A value type whose texts are grouped by comparing them in pairs, and not by their readings."""

    @property
    def are_versions(self) -> bool | None:
        """Whether a slot's texts are versions of one text, and not answers. None leaves that to be judged."""

    def compare(self, pairs: pl.DataFrame, /) -> ArrayLike:
        """As a `Similarity`."""


def comparing(types: Types) -> dict[str, ComparingType]:
    return {slot: value_type for slot, value_type in sorted(types.items()) if isinstance(value_type, ComparingType)}


def fit_styles(claims: Claims, types: Types, fitted: Styles) -> dict[str, Style]:
    """The `fitted` styles, and one for each other slot type of free text. The claims have their readings."""
    styles = dict(fitted)
    for slot, value_type in comparing(types).items():
        if slot not in fitted:
            replies = _replies(claims, slot).filter(pl.col("sources").list.len() > 0)
            styles[slot] = fit_style(replies, value_type.are_versions)
            if styles[slot].are_versions and value_type.are_versions is None:
                add_note(
                    f"Took the values of {quoted(slot)} for versions of one text, such as transcripts or translations. "
                    f"If they answer questions, give {setting('data.types.' + slot, 'text:answers')}.",
                    Kind.ASSUMED,
                )
    return styles


def without_refusals(claims: Claims, styles: Styles) -> Claims:
    """The claims, where a refusal has the confidence 0. In a transcript or a correction, such words are the value."""
    versions = [slot for slot, style in styles.items() if style.are_versions]
    is_refusal = pl.col("refusal").fill_null(False) & ~slot_is_in(versions)
    rows = claims.rows.with_columns(refusal=is_refusal & (pl.col("source").cast(pl.String) != CORRECTOR))
    refusals = rows.filter("refusal", _IS_CLAIM)["value"].cast(pl.String)
    if len(refusals):
        add_note(
            f"Took {counted(len(refusals), 'refusal')} for no answer, such as {quoted(refusals.mode().min())}.",
            Kind.SET_ASIDE,
        )
    return replace(claims, rows=rows.with_columns(confidence=pl.col("confidence") * ~pl.col("refusal")))


def with_agreement(claims: Claims, types: Types, styles: Styles, grouping: Grouping) -> Claims:
    """The claims with the `meaning` and `off_centre` of each reply in free text, as `tabulate` takes them."""
    rows = claims.rows
    for slot, value_type in comparing(types).items():
        replies = _replies(claims, slot)
        if replies.is_empty():
            continue
        spellings = replies.select("slot_id", as_enum(replies["value"]), is_list=slot in claims.list_slots)
        spellings = spellings.with_columns(supporters=replies["sources"].list.len().cast(int).clip(1))
        spelling = ranks(replies.select("slot_id", label=pl.Series(grouping(spellings))).to_struct())
        is_answer = ~replies["refusal"].to_numpy()
        meaning, rank = len(replies) + spelling, np.zeros(len(replies))
        if is_answer.any():
            answers = replies.with_columns(spelling=spelling).filter(is_answer)
            meaning[is_answer], rank[is_answer] = agreeing(answers, value_type.compare, styles[slot])
        keys = replies.select(pl.col(name).cast(rows.schema[name]) for name in (*SLOT, "value"))
        rows = rows.update(keys.with_columns(meaning=meaning, off_centre=rank), on=[*SLOT, "value"])
    return replace(claims, rows=rows)


def agree_with_truths(pairs: pl.DataFrame, value_type: ComparingType, style: Style | None, lenient: bool) -> np.ndarray:
    """bool[pairs]: whether a claimed `value` says the same as a `truth`. The pairs also have a `question`.

    If `lenient`, it also does where the similarity leaves that open, and it quotes the truth word for word.
    """
    are_versions = bool(value_type.are_versions) if style is None else style.are_versions
    ways = (
        pairs.select("question", reply="truth", other="value"),
        pairs.select("question", reply="value", other="truth"),
    )
    borne_out = similarities(pl.concat(ways).with_columns(are_versions=are_versions), value_type.compare)
    agreement = borne_out.reshape(2, -1).max(axis=0)
    agrees, undecided = agreement > AGREEMENT, np.flatnonzero(lenient & (agreement == AGREEMENT))
    value, truth = (" " + words_of(take(pairs[side], undecided)).list.join(" ") + " " for side in ("value", "truth"))
    agrees[undecided] = pl.select(pl.lit(value).str.contains(pl.lit(truth), literal=True)).to_series()
    return agrees


def _replies(claims: Claims, slot: str) -> pl.DataFrame:
    """One slot type's replies, as `Pairs` takes them but for their `spelling`."""
    rows = claims.rows.filter(slot_is_in([slot])).select(*SLOT, "value", "source", "refusal", is_claim=_IS_CLAIM)
    sources = pl.col("source").filter("is_claim").sort()
    replies = rows.cast({pl.Enum: pl.String}).group_by(*SLOT, "value").agg(pl.col("refusal").any(), sources=sources)
    replies = replies.sort("entity", "value")
    question = claims.structure.questions(replies["entity"])
    return replies.with_columns(question, slot_id=pl.col("entity").rle_id().cast(int))
