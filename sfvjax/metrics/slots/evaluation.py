"""Values beside their key: what a metric is computed from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from sfvjax.metrics.slots.counts import check_overlap, judge, warn_of_gaps, warn_of_inflated_recall, warn_of_look_alikes
from sfvjax.metrics.slots.key import Key


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Values beside the key that they are scored on.

    Attributes:
        key: From `sfvjax.metrics.slots.load_key`.
        values: `entity`, `slot`, `value`, `accepted` and `probability`; perhaps `spellings`; for KBP `provenance`.
        asked: `entity` and `slot` of the slots to score if the key has no list of its own.
        spell: Computes `spellings`.
    """

    key: Key
    values: pl.DataFrame
    asked: pl.DataFrame
    spell: Callable[[], pl.DataFrame | None] = lambda: None

    @cached_property
    def spellings(self) -> pl.DataFrame | None:
        """`entity`, `slot`, `value` and candidate `id` of each claimed spelling, if the values come from a run."""
        return self.spell()

    @cached_property
    def judged(self) -> pl.DataFrame:
        """The values in the scored slots, accepted or not, with a boolean `correct`."""
        return judge(self.key, self.values, slots=self.asked)


def checked(evaluation: Evaluation, name: str) -> Evaluation:
    """Refuse a key for other data, and credit other spellings. `name` is what messages call the values."""
    check_overlap(evaluation.key, evaluation.asked, name)
    warn_of_look_alikes(evaluation.key, evaluation.asked)
    warn_of_gaps(evaluation.key)
    if evaluation.key.slots is None:
        warn_of_inflated_recall(evaluation.key, stacklevel=5)
    return replace(evaluation, key=evaluation.key.with_merged(evaluation.values))
