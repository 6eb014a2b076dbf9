"""Read claims, gold, values, weights and hierarchies from tables.

`reader` hands each file or frame to the module for its format (`delimited`, `excel`, `json`, `frames`), and all
of those return a `Table`. The modules for each kind of content start from there.
"""

from sfvjax.io.tables.aliases import read_aliases
from sfvjax.io.tables.claims import read_claims
from sfvjax.io.tables.facts import read_facts
from sfvjax.io.tables.formulas import guard_formulas
from sfvjax.io.tables.gold import read_corrections, read_gold
from sfvjax.io.tables.hierarchy import read_hierarchy
from sfvjax.io.tables.reader import TableLike
from sfvjax.io.tables.values import read_values
from sfvjax.io.tables.weights import read_weights

__all__ = [
    "TableLike",
    "guard_formulas",
    "read_aliases",
    "read_claims",
    "read_corrections",
    "read_facts",
    "read_gold",
    "read_hierarchy",
    "read_values",
    "read_weights",
]
