"""Items that every source treats alike, taken together. Nothing after this step is as large as the items."""

from dataclasses import dataclass

import numpy as np

from sfvjax._util.segments import pair_ranks, ranks, sums

# In place of a cluster's number: the source did not cover the document, left the item out, or put it in several.
UNCOVERED, MISSED, AMBIGUOUS = -3, -2, -1

_REFINEMENTS = 3  # Each is a pass over all the profiles, and the colours only settle ties.
_MULTIPLIER, _SHIFT = np.uint64(0x9E3779B97F4A7C15), np.uint64(29)  # Of Fibonacci hashing.


@dataclass(frozen=True, eq=False)
class Profiles:
    """A profile is an item's cluster in each source.

    Attributes:
        cluster: int[profiles, sources].
        size: int[profiles], how many items have it.
    """

    cluster: np.ndarray
    size: np.ndarray

    @classmethod
    def of(cls, cluster: np.ndarray) -> tuple["Profiles", np.ndarray]:
        """From int[items, sources], the profiles and int[items], each one's profile.

        Ties are later settled by the profiles' order. So that comes from how the clusters overlap, and from their
        numbers only among profiles which that does not tell apart.
        """
        profile = np.zeros(len(cluster), np.int64)
        for column in cluster.T:
            profile = pair_ranks(profile, column - UNCOVERED)
        _, example, size = np.unique(profile, return_index=True, return_counts=True)
        order = np.argsort(cls(cluster[example], size).colours(), kind="stable")
        return cls(cluster[example[order]], size[order]), np.argsort(order)[profile]

    def only(self, kept: np.ndarray) -> "Profiles":
        return Profiles(self.cluster[kept], self.size[kept])

    def has_singletons(self) -> bool:
        """Whether any source has a cluster of one item."""
        return any(((self.company(column - UNCOVERED) == 1) & (column >= 0)).any() for column in self.cluster.T)

    def colours(self) -> np.ndarray:
        """A hash of each one's surroundings that no name or order affects, by Weisfeiler and Leman's refinement."""
        colour = _mixed(self.size.astype(np.uint64))
        for _ in range(_REFINEMENTS):
            surroundings = colour.copy()
            for column in self.cluster.T:
                total = np.zeros(column.max() + 1 - UNCOVERED, np.uint64)
                np.add.at(total, column - UNCOVERED, colour)
                surroundings += _mixed(total)[column - UNCOVERED]
            colour = _mixed(surroundings)
        return colour

    def company(self, cluster: np.ndarray) -> np.ndarray:
        """float[profiles]: the number of items in each one's cluster, from int[profiles] that are not negative."""
        number = ranks(cluster)
        return sums(self.size, number)[number]


def _mixed(numbers: np.ndarray) -> np.ndarray:
    product = numbers * _MULTIPLIER
    return (product ^ (product >> _SHIFT)) * _MULTIPLIER
