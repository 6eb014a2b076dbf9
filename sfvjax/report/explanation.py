"""Tell the story of one slot as text, from the rows of `values`, `claims` and the context."""

import difflib
from collections.abc import Iterator
from typing import Any

import polars as pl

from sfvjax.data.spelling import normal_name
from sfvjax.errors import InputError
from sfvjax.report.reasons import account

_NAMES_SEARCHED = 100_000  # For the names that are close to a mistyped one.


def explain(
    values: pl.LazyFrame, claims: pl.LazyFrame, facts: pl.LazyFrame | None, entity: str, slot: str | None
) -> str:
    """`slot` may be None for an entity that has only one. `facts` has a row for each entity, if there is a context."""
    rows = _of_slot(_of_entity(values, entity), slot).with_row_index("id").with_columns(slot_id=0)
    if "low" in rows.columns and "disagreement_low" not in rows.columns:  # So it was named up to release 0.2.
        rows = rows.rename({"low": "disagreement_low", "high": "disagreement_high"})
    entity, slot = rows.select("entity", "slot").row(0)
    own_claims = claims.filter(entity=entity, slot=slot).collect()
    own_claims = own_claims.join(rows.select("id", "slot_id", candidate="value"), on="candidate", maintain_order="left")
    told = account(rows, own_claims)

    lines = [f"{entity!r}, {slot!r}: {told.slots['rule'].item()}"]
    for known in () if facts is None else facts.filter(entity=entity).drop("entity").collect().to_dicts():
        lines += [f"{name}: {fact!r}" for name, fact in known.items() if fact is not None]
    lines += _lines(told.slots["remarks"].item())
    claims_of = told.claims.rows_by_key("id", named=True)
    for value in told.values.iter_rows(named=True):
        lines += ["", *_candidate(value, claims_of.get(value["id"], []))]
    return "\n".join(lines)


def _of_entity(values: pl.LazyFrame, entity: str) -> pl.DataFrame:
    """A stored run may have names that are not in their normal form, so the name as it is given comes first."""
    for name in (entity, normal_name(entity)):
        if len(rows := values.filter(entity=name).collect()):
            return rows
    names = values.select(pl.col("entity").unique().head(_NAMES_SEARCHED)).collect()["entity"]
    close = difflib.get_close_matches(name, names.to_list())
    suggestion = f" Did you mean {' or '.join(map(repr, close))}?" if close else ""
    raise InputError(f"No claim is about {name!r}.{suggestion}")


def _of_slot(rows: pl.DataFrame, slot: str | None) -> pl.DataFrame:
    slots = rows["slot"].unique().sort().to_list()
    slot = slots[0] if slot is None and len(slots) == 1 else slot
    slot = slot if slot in slots else normal_name(slot)
    if slot not in slots:
        raise InputError(f"Name one of the slots of {rows['entity'][0]!r}: {', '.join(slots)}.")
    return rows.filter(slot=slot)


def _candidate(value: dict[str, Any], claims: list[dict[str, Any]]) -> Iterator[str]:
    yield f"{value['final'] or value['value']!r} has probability {value['probability']:z.3f}: {value['verdict']}."
    for line in (*_lines(value["remarks"]), *map(_claim, claims)):
        yield f"  {line}"


def _claim(claim: dict[str, Any]) -> str:
    said = f"{claim['source']!r} {claim['verb']} {claim['value']!r}"
    if claim["refusal"]:
        return said
    cited = "" if claim["provenance"] is None else f", citing {claim['provenance']!r}"
    return f"{said}: confidence {claim['confidence']:.3g}, weight {claim['weight']:.3g}{cited}"


def _lines(remarks: str | None) -> list[str]:
    return remarks.split("\n") if remarks else []
