"""Coherence constraints.

A constraint is a function of the candidates. They come as a Polars frame with a row for each:

    id            its index in `x`
    entity, slot, value
    type          the slot's name, with KBP's renamed slots under their later name
    is_list       whether its slot is list-valued
    slot_id       its slot's index
    supporters    how many sources claim it
    slot_sources  how many sources claim anything in its slot
"""

from sfvjax.constraints.sums import Exclusion, ListBound

__all__ = ["Exclusion", "ListBound"]
