"""Coherence constraints. `docs/constraints.md` describes each, and `docs/extending.md` how to write one.

A constraint is a function from the candidates to a `Linear`, or to a list of them. The candidates are a Polars
frame with a row for each:

    id            its index in `x`
    entity, slot, value
    spellings     all the spellings that were grouped into it
    is_list       whether its slot is list-valued
    exclusive     whether the candidates of its slot exclude each other
    slot_id       its slot's index
    type          the slot's name, with KBP's renamed slots under their later name
    supporters    how many sources claim it
    slot_sources  how many sources claim anything in its slot

Names are imported on first use, so that `Linear` needs no Polars.
"""

from sfvjax._util.lazy import exports

__all__, __getattr__, __dir__ = exports(
    __name__,
    {
        "sfvjax.solver.linear": ["Linear"],
        "sfvjax.constraints.rows": ["implies", "sum_at_most"],
        "sfvjax.constraints.sums": ["AtMost", "ExactlyOne", "Exclusion", "ListBound"],
        "sfvjax.constraints.logic": ["Excludes", "Implies", "Inverse", "Order", "Symmetric"],
        "sfvjax.constraints.facts": ["Facts"],
        "sfvjax.constraints.hierarchy": ["Hierarchy"],
        "sfvjax.constraints.rules": ["from_yaml"],
    },
)
