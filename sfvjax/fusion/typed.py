"""Read the claims by their slots' types, so that they are ready to be grouped. The first step settles those types."""

from dataclasses import replace

import polars as pl

from sfvjax._util.parts import name_of
from sfvjax._util.wording import ON_COMMAND_LINE, listed, setting
from sfvjax.data.claims import Claims
from sfvjax.method import Method
from sfvjax.notes import Kind, add_note
from sfvjax.types.readings import OCCASIONAL_COLUMNS, note_unparsed, parse_claimed_values
from sfvjax.types.replies.detection import free_text_types
from sfvjax.types.replies.slots import fit_styles, with_agreement, without_refusals
from sfvjax.types.scales import fit_scales, with_meanings


def looks_for_text(method: Method) -> bool:
    """Whether its grouping asks for that. A model's types are settled."""
    return not method.shape and getattr(method.grouping, "finds_text", False)


def with_free_text(method: Method, claims: Claims) -> Method:
    """The method with a type for each slot of free text, if it looks for those."""
    if not looks_for_text(method):
        return method
    found = free_text_types(claims, method.types)
    spellings_only = setting("grouping.text", False) if ON_COMMAND_LINE.get() else "grouping=Spellings(text=False)"
    for name in sorted({name_of(value_type) for value_type in found.values()}):
        slots = [slot for slot, value_type in found.items() if name_of(value_type) == name]
        add_note(
            f"The values of {listed(slots)} are free text, and were given the type {name.lower()}. "
            f"To match them only by their spelling, give {spellings_only}.",
            Kind.ASSUMED,
        )
    return replace(method, types={**found, **method.types})


def typed(method: Method, inputs: list[Claims]) -> tuple[Method, list[Claims]]:
    """The method with any missing scales and styles fitted on the first of the claims, and all the claims as read."""
    types = method.types
    if not types:
        return method, inputs
    inputs = [replace(claims, rows=parse_claimed_values(claims.rows, types)) for claims in inputs]
    styles = fit_styles(inputs[0], types, method.styles)
    inputs = [without_refusals(claims, styles) for claims in inputs]
    for claims in inputs:
        note_unparsed(claims.rows, types)
    method = replace(method, scales=fit_scales(inputs[0], types, method.scales), styles=styles)
    return method, [_with_meanings(claims, method) for claims in inputs]


def _with_meanings(claims: Claims, method: Method) -> Claims:
    claims = replace(claims, rows=with_meanings(claims.rows, method.scales))
    rows = with_agreement(claims, method.types, method.styles, method.grouping).rows
    rows = rows.with_columns(refusal=pl.when("refusal").then(True))
    return replace(claims, rows=rows.drop(name for name in OCCASIONAL_COLUMNS if not rows[name].count()))
