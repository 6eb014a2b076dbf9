"""Judge the answers that a part of the pool gives, by the whole pool and by any gold.

An answer is *right* if the gold has it, or with no gold at all, if it is the whole pool's. That alone is too noisy to
choose among thousands of policies by. So what the search maximises is

    worth = (right + the whole pool's probability of the answer) / 2

Where the gold is silent, it is that probability alone.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from sfvjax._util.columns import take, with_columns
from sfvjax._util.segments import maxima
from sfvjax.analysis.influence import ByGold
from sfvjax.data.claims import Gold
from sfvjax.data.closed_sets import ClosedSets
from sfvjax.data.layout import SLOT
from sfvjax.decide.thresholds import TIE_DECIMALS
from sfvjax.pipeline.result import Result

_ANSWER = ("slot_id", "value")


@dataclass(frozen=True, eq=False)
class Verdicts:
    """What each possible answer is worth.

    Attributes:
        answers: `slot_id`, `value`, `worth` and `right`. The value is null for no answer. Any other answer is wrong.
        is_scored: bool[slots], whether `right` is known.
    """

    answers: pl.DataFrame
    is_scored: np.ndarray

    @classmethod
    def of(cls, whole: Result, slots: pl.DataFrame, gold: Gold | None) -> "Verdicts":
        """`whole` is from all the replies to the `slots`, which have their `slot_id`."""
        spellings = _spellings(whole).join(slots, on=SLOT)
        if gold is None:
            spellings, scored = spellings.with_columns(right="is_likeliest"), slots
            unanswerable = slots.join(spellings.filter("right"), on="slot_id", how="anti")
        else:
            judge = ByGold(whole.evaluate(gold))
            credited = judge.credited(spellings.select(*SLOT, "value").unique())
            spellings = spellings.join(credited.rename({"correct": "right"}), on=[*SLOT, "value"], how="left")
            scored = slots.join(judge.answers, on=SLOT)
            unanswerable = scored.filter(answers=0)
        worth = pl.mean_horizontal("right", "probability")
        answers = spellings.select("slot_id", value="spelling", worth=worth, right=pl.col("right").cast(float))
        abstentions = unanswerable.select("slot_id", value=pl.lit(None, pl.String), worth=1.0, right=1.0)
        return cls(pl.concat([answers, abstentions]), np.isin(slots["slot_id"], scored["slot_id"]))

    def __call__(self, slot: np.ndarray, value: pl.Series) -> tuple[np.ndarray, np.ndarray]:
        """The worth of each value in its slot, and whether it is right: 1, 0, or NaN where that is not known."""
        given = pl.DataFrame([slot, value], _ANSWER)
        judged = given.join(self.answers, on=_ANSWER, how="left", nulls_equal=True, maintain_order="left").fill_null(0)
        return judged["worth"].to_numpy(), np.where(self.is_scored[slot], judged["right"], np.nan)


def _spellings(whole: Result) -> pl.DataFrame:
    """Each `spelling` that an answer may have, with the `value` that it is judged as, and its candidate's standing.

    Where a part of the pool does not give a value of a closed set, the model spells it as the set does.
    """
    table = whole.inference.beliefs.table
    closed_sets = ClosedSets(getattr(whole.model.evidence, "closed_sets", {}))
    own_class = closed_sets.of_candidates(table)
    in_sets = table.candidates.select(*SLOT, "value", "id").filter(own_class >= 0)
    in_sets = with_columns(in_sets, spelling=take(closed_sets.value, own_class[own_class >= 0]))
    claimed = table.spelled().with_columns(spelling="value")
    spellings = pl.concat([claimed, in_sets], how="vertical_relaxed").unique([*SLOT, "spelling"], keep="first")

    probability = (whole.inference.beliefs.x * ~table.is_refusal).round(TIE_DECIMALS)
    is_likeliest = (probability > 0) & (probability == maxima(probability, table.slot)[table.slot])
    candidate = spellings["id"].to_numpy()
    return with_columns(spellings, probability=probability[candidate], is_likeliest=is_likeliest[candidate])
