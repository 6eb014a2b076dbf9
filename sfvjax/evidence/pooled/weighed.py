"""What a pooled model of any format makes of a table, and how that becomes the solver's terms."""

from dataclasses import dataclass

import numpy as np

from sfvjax._util.segments import sums
from sfvjax.data.nesting import Nesting
from sfvjax.data.table import ClaimTable

_MOST_LOG_ODDS = 30  # Keeps their exponentials far from overflow.


@dataclass(frozen=True, eq=False)
class Weighed:
    """A table with its evidence weighed.

    Attributes:
        known: int[sources], each source's place in the fitted model, or -1 for a new one.
        probability: float[candidates].
        contribution: float[claims], what each adds to its candidate's log-odds.
        claim_weight: float[claims], its source's weight times its effective weight in its family.
        vote: float[claims], how much of an independent answer each is.
        rank: float[claims], of its confidence among its source's, from -1 to 1.
        voter: float[replies], how much of an independent source each comes from.
        trust: float[rows], as in `Terms`.
        base_rate: float[candidates], as in `Terms`.
    """

    table: ClaimTable
    known: np.ndarray
    probability: np.ndarray
    contribution: np.ndarray
    claim_weight: np.ndarray
    vote: np.ndarray
    rank: np.ndarray
    voter: np.ndarray
    trust: np.ndarray
    base_rate: np.ndarray | None = None

    @property
    def term_weight(self) -> np.ndarray:
        """float[candidates]. The constraints move a candidate less, the more independent sources claim it."""
        return 1 + sums(self.claim_weight, self.table.candidate)

    def nested(self, nesting: Nesting) -> np.ndarray:
        """float[candidates], the probabilities under a hierarchy.

        A value's probability also counts for those that it lies within. Theirs is then shared out among their
        children, by the claims for each child and for all that lies within it.
        """
        if not len(nesting.child):
            return self.probability
        child, first = np.unique(nesting.child, return_index=True)
        parent, count = nesting.parent[first], len(self.probability)

        def with_descendants(values: np.ndarray) -> np.ndarray:
            total = values
            while (values := sums(values[child], parent, count)).any():
                total = total + values
            return total

        log_odds = with_descendants(sums(self.contribution, self.table.candidate))[child]
        odds = np.exp(log_odds.clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS))
        share_of_parent = odds / (1 + sums(odds, parent, count)[parent])
        probability = with_descendants(self.probability).clip(0, 1)
        while not np.array_equal(probability[child], shared := share_of_parent * probability[parent]):
            probability[child] = shared
        return probability
