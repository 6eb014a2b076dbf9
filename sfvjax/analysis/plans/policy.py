"""A policy: steps of calls in a fixed order, which end as soon as the answer's lead is wide enough.

The *margin* of a slot is the probability of its likeliest value less that of the next. It is `NO_ANSWER` while no
source has given any.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sfvjax._util.segments import maxima, winners
from sfvjax.decide.accept import Beliefs
from sfvjax.errors import InputError

NO_ANSWER = -1.0
# As thresholds: every margin reaches the first, that of any answer the second, and none the third.
STOP, STOP_IF_ANSWERED, GO_ON = NO_ANSWER, 0.0, 2.0
_DECIMALS = 9  # The digits beyond these depend on which other slots are in the batch.


@dataclass(frozen=True)
class Route:
    """Whom a policy may ask.

    Attributes:
        steps: The calls of each, by their sources. Only at the end of a step is the margin looked at.
        reserve: Asked one by one after the last step, but only until there is an answer.
    """

    steps: tuple[tuple[str, ...], ...]
    reserve: tuple[str, ...] = ()

    @property
    def asked(self) -> list[tuple[str, ...]]:
        """All the calls up to the end of each step."""
        return [sum(self.steps[: count + 1], ()) for count in range(len(self.steps))]


@dataclass(frozen=True)
class Policy:
    """A route, and for each of its steps the least margin at which the asking ends there."""

    route: Route
    thresholds: tuple[float, ...]

    def __post_init__(self) -> None:
        steps = self.route.steps
        if not steps or not all(steps) or len(steps) != len(self.thresholds):
            raise InputError("A policy must have steps, each with some calls and a threshold")
        if not np.isfinite(self.thresholds).all() or self.thresholds[-1] > STOP_IF_ANSWERED:
            raise InputError("A policy's thresholds must be numbers, and the last must let it stop")

    @classmethod
    def always(cls, calls: Sequence[str]) -> "Policy":
        """The policy that makes just these calls, whatever comes of them."""
        return cls(Route((tuple(calls),)), (STOP,))

    @cached_property
    def sources(self) -> list[str]:
        """Those of the `usual_calls`, in order."""
        return list(dict.fromkeys(self.usual_calls))

    @property
    def usual_calls(self) -> tuple[str, ...]:
        """The most that it makes while the sources answer."""
        return self.route.asked[next(k for k, least in enumerate(self.thresholds) if least <= STOP_IF_ANSWERED)]

    def next_source(self, calls: Mapping[str, int], margin: Callable[[], float]) -> str | None:
        """Whom to ask, given how often each source has been asked. The margin is computed only if it matters."""
        wanted: Counter[str] = Counter()
        threshold = GO_ON
        for step, at_its_end in zip(self.route.steps, self.thresholds, strict=True):
            for source in step:
                wanted[source] += 1
                if calls.get(source, 0) < wanted[source]:
                    return source if threshold >= GO_ON or margin() < threshold else None
                threshold = GO_ON
            threshold = at_its_end
        unasked = next((source for source in self.route.reserve if not calls.get(source)), None)
        return unasked if unasked is not None and margin() < threshold else None


def margins(beliefs: Beliefs) -> np.ndarray:
    """float[slots]."""
    table = beliefs.table
    is_given = (table.supporters > 0) & ~table.is_refusal
    others = beliefs.x * ~table.is_refusal
    best = winners(table.slot, others)
    lead, others[best] = others[best], 0
    margin = (lead - maxima(others, table.slot)).round(_DECIMALS)
    return np.where(maxima(is_given.astype(float), table.slot) > 0, margin, NO_ANSWER)
