"""The report's first screen: what was fused, how much was answered, and how well, in plain words."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from sfvjax._util.segments import starts, sums
from sfvjax._util.wording import counted
from sfvjax.fusion.fused import Fused
from sfvjax.shapes.protocol import View

_SHOWN_DECIMALS = 3


def summary(fused: Fused, view: View, scores: Mapping[str, Any]) -> dict[str, str]:
    """A short paragraph under each heading. `scores` is what `Result.score` returns, or is empty."""
    has_scores = "comparison" in scores
    paragraphs = {
        "What was fused": _fused(fused, view),
        "How much was answered": _answered(fused, view),
        "How well": _measured(scores["comparison"]) if has_scores else _expected(fused),
    }
    return {heading: " ".join(sentences) for heading, sentences in paragraphs.items()}


def _fused(fused: Fused, view: View) -> Iterator[str]:
    totals, table = fused.totals, fused.table
    entities = table.slots["entity"].gather(starts(table.entity))
    units = counted(table.structure.sampling_unit(entities).n_unique(), view.entity)
    subject = counted(totals.slots, view.slot)
    if view.offsets:
        subject = units
    elif len(entities) < totals.slots or table.structure.units:
        subject += f", across {units}"
    yield f"{counted(len(totals.by_source), 'source')} made {counted(totals.rows, 'claim')} about {subject}."
    if corrected := len(np.unique(table.slot[fused.inference.beliefs.is_settled])):
        yield f"Corrections were applied to {counted(corrected, view.slot)}."


def _answered(fused: Fused, view: View) -> Iterator[str]:
    totals = fused.totals
    if view.offsets:
        yield f"Accepted: {totals.accepted:,} of the {counted(totals.candidates, 'different span')} that were marked."
        return
    answered = np.count_nonzero(sums(fused.verdicts.accepted, fused.table.slot))
    yield f"{answered:,} of the {counted(totals.slots, view.slot)} got an answer."
    if unanswered := totals.slots - answered:
        yield f"{unanswered:,} {'has' if unanswered == 1 else 'have'} no answer, since no value was accepted there."


def _measured(comparison: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """The simple baselines are named also where they win."""
    rows = {row["system"]: row for row in comparison}
    ours = rows["sfvjax"]
    yield f"The gold judges {counted(ours['responses'], 'answer')}, and finds {ours['correct']:,} right."
    if ours["f1"] is None:
        return
    yield f"With {counted(ours['answers'], 'true answer')} to find, that is an F1 of {ours['f1']:.3f}."
    for system, name in (("vote", "A plain vote"), ("best source", "The best source, picked with the gold,")):
        if (f1 := rows.get(system, {}).get("f1")) is not None:
            lead = round(f1, _SHOWN_DECIMALS) - round(ours["f1"], _SHOWN_DECIMALS)
            verdict = "better" if lead > 0 else "worse" if lead < 0 else "the same"
            yield f"{name} gets {rows[system]['correct']:,} right, and scores {verdict}, with {f1:.3f}."


def _expected(fused: Fused) -> Iterator[str]:
    yield "No gold was given for scoring, so this is not measured."
    if fused.totals.accepted:
        share = fused.x[fused.verdicts.accepted].mean()
        yield f"By their own probabilities, about {share:.0%} of the answers are right."
        yield "That can be far off where the sources share their errors."
