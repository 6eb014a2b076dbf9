"""Tell the story of one slot, from the rows of `values`, `claims` and the context."""

import difflib
from typing import Any

import polars as pl

from sfvjax._util.wording import listed, quoted
from sfvjax.data.spelling import normal_name
from sfvjax.errors import InputError
from sfvjax.types.replies.sentences import are_prose
from sfvjax.types.scales import COVERAGE

MAX_VALUES, MAX_CLAIMS = 20, 15
_LONGEST_TEXT = 500  # Of a reply or a fact. The output files have them whole.
_NAMES_SEARCHED = 100_000  # For the names that are close to a mistyped one.

# The `reason` column's words, each with what an explanation says.
REASONS = {
    "corrected": "accepted, because a correction gives it",
    "refuted": "not accepted, because a correction of the slot does not give it",
    "runner_up": "accepted, because a constraint rules out a likelier value, and it is probable among the rest",
    "required": "accepted, because a constraint requires it, though its slot alone would not have chosen it",
    "chosen": "accepted",
    "ancestor": "true, but a more specific value was accepted",
    "overruled": "not accepted, because a constraint forbids it together with other decisions",
    "respelling": "not accepted, because it looks like another spelling of a more probable value",
    "refusal": "not accepted, because a refusal is no answer",
    "unlikely": "not accepted, because it does not exceed the threshold",
    "denied": "not accepted, because the sources that name it only deny it",
    "tied": "not accepted, though it ties with the accepted value",
    "outranked": "not accepted, because the slot takes one value and another has the stronger case",
}


def explain(
    values: pl.LazyFrame, claims: pl.LazyFrame, facts: pl.LazyFrame | None, entity: str, slot: str | None
) -> str:
    """`slot` may be None for an entity that has only one. `facts` has a row for each entity, if there is a context."""
    own = values.filter(entity=entity).collect()
    if own.is_empty():  # A stored run may have names that are not in their normal form, so those come first.
        entity = normal_name(entity)
        own = values.filter(entity=entity).collect()
    if own.is_empty():
        names = values.select(pl.col("entity").unique().head(_NAMES_SEARCHED)).collect()["entity"]
        close = difflib.get_close_matches(entity, names.to_list())
        suggestion = f" Did you mean {' or '.join(map(repr, close))}?" if close else ""
        raise InputError(f"No claim is about {entity!r}.{suggestion}")
    slots = own["slot"].unique().sort().to_list()
    slot = slots[0] if slot is None and len(slots) == 1 else slot
    slot = slot if slot in slots else normal_name(slot)
    if slot not in slots:
        raise InputError(f"Name one of the slots of {entity!r}: {', '.join(slots)}.")
    if "low" in own.columns and "disagreement_low" not in own.columns:  # So it was named up to release 0.2.
        own = own.rename({"low": "disagreement_low", "high": "disagreement_high"})
    rows = own.filter(slot=slot).sort("accepted", "probability", descending=True, maintain_order=True).to_dicts()
    slot_claims = (
        claims.filter(entity=entity, slot=slot)
        .collect()
        .sort("weight", "confidence", descending=True, maintain_order=True)
    )
    cut = "no threshold" if rows[0]["threshold"] is None else f"threshold {rows[0]['threshold']:.3f}"
    lines = [f"{quoted(entity)}, {quoted(slot)}: {rows[0]['kind']}-valued, {cut}"]
    for known in () if facts is None else facts.filter(entity=entity).drop("entity").collect().to_dicts():
        lines += [f"{name}: {_text(fact)}" for name, fact in known.items() if fact is not None]
    if rows[0].get("low") is not None:
        lines.append(f"The {COVERAGE:.0%} interval of its number is from {rows[0]['low']:g} to {rows[0]['high']:g}.")
    if tied := sum(row["reason"] == "tied" for row in rows):
        lines.append(f"A tie: the evidence is equal for {tied + 1} values, so the choice among them is arbitrary.")
    if "empty" not in slot_claims.columns:
        slot_claims = slot_claims.with_columns(empty=False)
    # A source abstains once for each spelling, so it may have several rows for one candidate.
    abstained = pl.col("candidate").filter("empty").n_unique().over("source")
    abstains_from_all = pl.col("empty") & (abstained == slot_claims["candidate"].n_unique())
    if silent := slot_claims.filter(abstains_from_all)["source"].unique().sort().to_list():
        lines.append(f"Left empty by {listed(silent, MAX_CLAIMS)}.")
    slot_claims = slot_claims.filter(~abstains_from_all)
    for row in rows[:MAX_VALUES]:
        lines += ["", *_candidate(row, slot_claims.filter(candidate=row["value"]))]
    return "\n".join([*lines, *_more(len(rows) - MAX_VALUES, "\n", "less probable values")])


def _candidate(row: dict[str, Any], claims: pl.DataFrame) -> list[str]:
    lines = [
        f"{_text(row.get('final') or row['value'])} has probability {row['probability']:.3f}: {REASONS[row['reason']]}."
    ]
    if claims.is_empty():
        basis = "" if row["reason"] == "corrected" else " The labels show how often it is true after such replies."
        return [*lines, f"  No source claimed it.{basis}"]
    silent, claims = claims.filter("empty")["source"].unique().sort().to_list(), claims.filter(~pl.col("empty"))
    if row["constraints"]:
        lines.append(f"  The evidence alone gave {row['evidence']:.3f}; it was moved by {row['constraints']}.")
    if row.get("estimate") is not None and (low := row["disagreement_low"]) < (high := row["disagreement_high"]):
        lines.append(f"  Its numbers give the estimate {row['estimate']:g}, and disagree from {low:g} to {high:g}.")
    if row.get("base_rate") is not None:
        lines.append(f"  Before any claim it had {row['base_rate']:.3f}, by how often it is true in such slots.")
    if len(spellings := claims["value"].unique().sort()) > 1:
        merged = f"Merged spellings: {', '.join(map(quoted, spellings.head(MAX_CLAIMS)))}"
        lines.append(f"  {'These replies were taken to agree:' if are_prose(spellings).any() else merged}")
    lines += map(_claim, claims.head(MAX_CLAIMS).to_dicts())
    lines += _more(len(claims) - MAX_CLAIMS, "  ", "lighter claims")
    return [*lines, f"  Not marked by {listed(silent, MAX_CLAIMS)}."] if silent else lines


def _claim(claim: dict[str, Any]) -> str:
    source, value = quoted(claim["source"]), _text(claim["value"])
    if claim.get("refusal") is True:
        return f"  {source} refused with {value}"
    verb = "claimed" if claim["confidence"] else "denied"
    cited = "" if claim.get("provenance") is None else f", citing {_text(claim['provenance'])}"
    return f"  {source} {verb} {value}: confidence {claim['confidence']:.3g}, weight {claim['weight']:.3g}{cited}"


def _text(text: str) -> str:
    return quoted(text, _LONGEST_TEXT)


def _more(count: int, indent: str, what: str) -> list[str]:
    return [f"{indent}and {count:,} {what}"] if count > 0 else []
