"""What the pooled model adds for records, where each source either fills a field or says that it is empty.

Sources that read one document omit the same fields, and misread the same passages. So many omissions say little more
than a few, and the sources' skills differ more than their agreement shows.
"""

from dataclasses import dataclass

import numpy as np

from sfvjax._util.segments import maxima, sums
from sfvjax.data.table import ClaimTable
from sfvjax.evidence.pooled.priors import Priors
from sfvjax.evidence.pooled.stored import check_array


@dataclass(frozen=True)
class RecordEffects:
    """The `Priors` of these names."""

    most_omissions: float
    leader: float
    leader_power: float

    @classmethod
    def fit(cls, table: ClaimTable, priors: Priors) -> "RecordEffects | None":
        return cls(priors.most_omissions, priors.leader, priors.leader_power) if table.abstentions is not None else None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_array(name, value, (), least=0)

    def reply_weight(self, table: ClaimTable) -> np.ndarray:
        """float[replies]: 1, or less for each of more than `most_omissions` empty ones in a slot."""
        is_empty = sums(table.is_abstention, table.reply) > 0
        omissions = sums(is_empty, table.reply_slot)[table.reply_slot]
        return np.where(is_empty, np.minimum(self.most_omissions / omissions.clip(1), 1), 1)

    def lead(
        self, table: ClaimTable, skill: np.ndarray, weight: np.ndarray, amount: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The log-odds that each of the [candidates], and the emptiness of the [slots], gets from its best supporter.

        That is `leader * skill ^ leader_power`, scaled by the supporter's share of the slot's greatest weight.

        Args:
            skill: float[claims], its source's accuracy over the best source's.
            weight, amount: float[claims], as in `Observations`.
        """
        greatest = maxima(weight, table.claim_slot)[table.claim_slot]
        log_odds = self.leader * skill**self.leader_power * weight / (greatest + (greatest == 0))
        return maxima(log_odds * amount, table.candidate), maxima(log_odds * table.is_abstention, table.claim_slot)
