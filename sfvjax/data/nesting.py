"""Values of one slot that lie within each other."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Nesting:
    """Pairs of candidates of one slot, where the first lies directly within the second, as Lyon does in France.

    Both are then true together, so they do not compete, and the more specific one may be the answer. The pairs must
    form no cycle.

    Attributes:
        child: int[pairs], a candidate's `id`.
        parent: int[pairs], likewise.
    """

    child: np.ndarray
    parent: np.ndarray

    def is_outermost(self, candidates: int) -> np.ndarray:
        """bool[candidates]: whether it lies within no other."""
        outermost = np.ones(candidates, bool)
        outermost[self.child] = False
        return outermost
