"""Three traits of a whole pool of sources that hint at how many errors they share."""

from dataclasses import dataclass

import numpy as np

from sfvjax._util.segments import sums
from sfvjax.evidence.pooled.observations import Observations
from sfvjax.evidence.pooled.priors import Priors
from sfvjax.evidence.pooled.stored import check_array


@dataclass(frozen=True)
class Traits:
    """Each lies between 0 and 1.

    Attributes:
        density: The share of all pairs of a source and a slot that have a reply.
        consensus: Of the uncertainty in the mean stated probability, the share that each source states itself. It is 1
            if all state the same probabilities, and then ten of them know no more than one. It is 0 for votes.
        shared_errors: The chance that two wrong answers to one open, single-valued slot are the same.
    """

    density: float
    consensus: float
    shared_errors: float

    @classmethod
    def measure(cls, seen: Observations, belief: np.ndarray, priors: Priors) -> "Traits":
        """`belief` is float[candidates], the posterior."""
        density = len(seen.table.reply_slot) / (len(np.unique(seen.table.reply_source)) * len(seen.is_list))
        return cls(density, _consensus(seen), _shared_errors(seen, belief, priors))

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_array(name, value, (), least=0, most=1)
        check_array("shared_errors", self.shared_errors, (), least=np.finfo(float).tiny)  # Its logarithm is taken.


def _consensus(seen: Observations) -> float:
    table = seen.table
    is_rated = seen.panel.confidences.is_rated(table)
    own = (seen.vote * (1 - seen.amount)) @ is_rated[table.claim_slot]
    pooled = (seen.votes * (1 - seen.vote_share)) @ is_rated[table.slot]
    return float(np.clip(own / pooled, 0, 1)) if pooled > 0 else 0.0


def _shared_errors(seen: Observations, belief: np.ndarray, priors: Priors) -> float:
    """It counts ordered pairs of wrong answers, those for one candidate and those for two."""
    table = seen.table
    is_wrong = (1 - belief) * ~seen.in_list * (seen.column == seen.panel.classes.other)
    same = is_wrong @ (seen.votes**2 - sums(seen.vote**2, table.candidate)).clip(0)
    wrong_votes = is_wrong * seen.votes
    different = (sums(wrong_votes, table.slot) ** 2 - sums(wrong_votes**2, table.slot)).clip(0).sum()
    return float(np.clip((same + priors.answers * priors.coincidence) / (same + different + priors.answers), 0, 1))
