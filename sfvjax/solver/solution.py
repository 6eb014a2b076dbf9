"""What the solver returns: the minimiser, and how well it was found."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import jax

from sfvjax.solver.arrays import Array, namespace


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Solution:
    """The result of `solve` and of `project`. It unpacks as `x, converged`, and may be returned from `jax.jit`.

    Attributes:
        x: The probabilities.
        converged: Whether every slot met the solver's tolerance.
        residual: The largest error left in the KKT conditions: a constraint's violation, the slack of one that has a
            multiplier, or the Lagrangian's slope relative to the size of its terms.
        iterations: The Newton steps of the slowest slot or component.

    >>> import sfvjax
    >>> solution = sfvjax.solve([0.9, 0.7, 0.1], candidate=[0, 1, 2], slot=[0, 0, 0])
    >>> solution.converged, solution.residual < 1e-12, solution.iterations
    (True, True, 2)
    """

    x: Array
    converged: Array
    residual: Array = field(default=None, repr=False)
    iterations: Array = field(default=None, repr=False)

    def __iter__(self) -> Iterator[Array]:
        return iter((self.x, self.converged))


class Status(NamedTuple):
    """How a method fared. The fields are those of `Solution`."""

    converged: Array
    residual: Array
    iterations: Array

    def overall(self) -> "Status":
        """The worst of each field, where the fields are arrays over independent problems."""
        return Status(self.converged.all(), self.residual.max(), self.iterations.max())


def worst_status(statuses: Sequence[Status], like: Array) -> Status:
    """The status of several independent problems together: on the host if `like` is there, and otherwise in JAX."""
    xp = namespace(like)
    stacked = (xp.stack([xp.asarray(value) for value in values]) for values in zip(*statuses, strict=True))
    return Status(*stacked).overall()
