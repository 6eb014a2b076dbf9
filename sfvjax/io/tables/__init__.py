"""Read claims, gold, values, weights and hierarchies from tables.

`reader` hands each file or frame to the module for its format (`delimited`, `excel`, `json`, `frames`), and all
of those return a `Table`. The modules for each kind of content (`claims`, `gold`, `auxiliary`) start from there.
"""

from sfvjax.io.tables.auxiliary import read_hierarchy, read_values, read_weights
from sfvjax.io.tables.claims import read_claims
from sfvjax.io.tables.gold import read_gold

__all__ = ["read_claims", "read_gold", "read_hierarchy", "read_values", "read_weights"]
