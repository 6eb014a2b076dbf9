"""Tell the story of one slot, from the rows of `values` and `claims`."""

import difflib
from typing import Any

import polars as pl

from sfvjax.decide.reasons import REASONS
from sfvjax.errors import InputError
from sfvjax.io.tables.table import quoted

MAX_VALUES, MAX_CLAIMS = 20, 15


def explain(values: pl.LazyFrame, claims: pl.LazyFrame, entity: str, slot: str | None) -> str:
    """`slot` may be None for an entity that has only one."""
    own = values.filter(entity=entity).collect()
    if own.is_empty():
        names = values.select(pl.col("entity").unique().head(100_000)).collect()["entity"]
        close = difflib.get_close_matches(entity, names.to_list(), 3)
        raise InputError(
            f"No claim is about {entity!r}." + (f" Did you mean {' or '.join(map(repr, close))}?" if close else "")
        )
    slots = own["slot"].unique().sort().to_list()
    slot = slots[0] if slot is None and len(slots) == 1 else slot
    if slot not in slots:
        raise InputError(f"Name one of the slots of {entity!r}: {', '.join(slots)}.")
    rows = own.filter(slot=slot).sort("accepted", "probability", descending=True, maintain_order=True).to_dicts()
    said = (
        claims.filter(entity=entity, slot=slot)
        .collect()
        .sort("weight", "confidence", descending=True, maintain_order=True)
    )
    cut = "no threshold" if rows[0]["threshold"] is None else f"threshold {rows[0]['threshold']:.3f}"
    lines = [f"{quoted(entity)}, {quoted(slot)}: {rows[0]['kind']}-valued, {cut}"]
    for row in rows[:MAX_VALUES]:
        lines += ["", *_candidate(row, said.filter(candidate=row["value"]))]
    return "\n".join([*lines, *_more(len(rows) - MAX_VALUES, "\n", "less probable values")])


def _candidate(row: dict[str, Any], claims: pl.DataFrame) -> list[str]:
    lines = [f"{quoted(row['value'])} has probability {row['probability']:.3f}: {REASONS[row['reason']]}."]
    if row["constraints"]:
        lines.append(f"  The evidence alone gave {row['evidence']:.3f}; it was moved by {row['constraints']}.")
    if len(spellings := claims["value"].unique().sort()) > 1:
        lines.append(f"  Merged spellings: {', '.join(map(quoted, spellings.head(MAX_CLAIMS)))}")
    for claim in claims.head(MAX_CLAIMS).to_dicts():
        verb = "claimed" if claim["confidence"] else "denied"
        figures = f"confidence {claim['confidence']:.3g}, weight {claim['weight']:.3g}"
        lines.append(f"  {quoted(claim['source'])} {verb} {quoted(claim['value'])}: {figures}")
    return lines + _more(len(claims) - MAX_CLAIMS, "  ", "lighter claims")


def _more(count: int, indent: str, what: str) -> list[str]:
    return [f"{indent}and {count:,} {what}"] if count > 0 else []
