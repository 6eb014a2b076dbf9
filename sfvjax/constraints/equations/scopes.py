"""Where an equation applies, and which items each of its sums runs over."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sfvjax._util.wording import listed, quoted
from sfvjax.constraints.equations.constraint import Equality
from sfvjax.constraints.equations.grammar import Operation, Sum, fields_in, sums_in
from sfvjax.constraints.items import NO_HOLDER, Forest
from sfvjax.errors import SettingError


@dataclass(frozen=True, eq=False)
class Scope:
    """An equality in a forest.

    It applies to the innermost places that have any of its fields outside the sums, or with no such field to the
    records. Within those, a sum runs over the innermost places that have any of its own fields. A place takes a field
    that it lacks from the nearest holder that has it.

    Attributes:
        applies: bool[places].
        summed: For each sum, bool[places]: those that add their summand.
    """

    equality: Equality
    applies: np.ndarray
    summed: Mapping[Sum, np.ndarray]

    @classmethod
    def of(cls, equality: Equality, forest: Forest, has: Mapping[str, np.ndarray]) -> "Scope":
        """`has` gives for each field bool[places], those that have it."""
        sides = equality.sides

        def with_any(fields: Sequence[str]) -> np.ndarray:
            return np.any([has[field] for field in fields], axis=0)

        if outer := fields_in(sides, within_sums=False):
            applies = forest.innermost(with_any(outer))
        else:
            applies = forest.with_holders(with_any(fields_in(sides))) & (forest.holder == NO_HOLDER)
        summed = {}
        for own in sums_in(sides):
            terms = forest.innermost(with_any(fields_in(own)))
            # A place with one value in place of a list is its own item. One that only lends a field to items is not.
            is_whole = np.all([forest.with_items(has[field]) for field in fields_in(own)], axis=0)
            if not own.is_position:
                _check_sum(equality, own, forest.depth[applies], forest.depth[terms & (is_whole | ~applies)])
            summed[own] = terms & (forest.items_of(applies) | (applies & is_whole))
        return cls(equality, applies, summed)

    @property
    def sides(self) -> Operation:
        return self.equality.sides

    def readers(self, field: str) -> np.ndarray:
        """bool[places]: those at which the field is read."""
        readers = self.applies & (field in fields_in(self.sides, within_sums=False))
        for own, summed in self.summed.items():
            readers = readers | (summed & (field in fields_in(own)))
        return readers


def _check_sum(equality: Equality, term: Sum, depths: np.ndarray, summed_depths: np.ndarray) -> None:
    """An equation among the fields of items can sum only what lies deeper than they do."""
    if len(depths) and len(summed_depths) and depths.min() > 0 and summed_depths.max() <= depths.min():
        raise SettingError(
            f"The equation {quoted(equality.formula)} holds within each item of a list, but no such item has a list "
            f"with {listed(fields_in(term))} to sum over. In place of the sum, name a field of the record that has it."
        )
