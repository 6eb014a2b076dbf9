"""Which sources' answers say nothing of the truth.

Precision cannot show that: where 87% of the slots are "no", a source that always says "no" has a precision of .87.
What does is the share of the truth's variance that its answer explains, as in an analysis of variance:

    explained = sum over its slots of |mean truth where it gives that answer - mean truth|^2 / |truth - mean truth|^2

The truth is a slot's vector of probabilities over its classes. So a source that is reliably wrong, or that gives its
one answer only where that is right, explains much.
"""

import numpy as np
import scipy.sparse as sp

from sfvjax._util.segments import sums
from sfvjax.evidence.observations import Observations

_LEAST_EXPLAINED = 0.02  # Between two equally common classes, that is an accuracy of .57.
_LEAST_ANSWERS = 30  # With fewer, a good source too often explains so little by chance.
_LEAST_VARIANCE = 0.01  # Where the truth is nearly always one class, there is nothing to explain.


def is_uninformative(observations: Observations, probability: np.ndarray) -> np.ndarray:
    """bool[sources], from float[candidates]. A source is judged if most of its answers are in slots with classes."""
    table, classes, label_set = observations.table, observations.panel.classes, observations.label_set
    if not classes.types:
        return np.zeros(len(table.sources), bool)
    shape = len(table.slots), classes.other + 1
    truth = sp.coo_array((probability, (table.slot, observations.column)), shape).toarray()
    in_set = sp.csr_array((np.ones(len(label_set)), (label_set, np.arange(len(label_set)))))
    truth -= ((in_set @ truth) / in_set.sum(axis=1).clip(1)[:, None])[label_set]

    share = table.answer_share * (label_set < classes.open_set)[table.claim_slot]
    by_cell = sp.csr_array((share, (observations.cell, table.claim_slot)), (len(observations.cells[0]), shape[0]))
    between = ((by_cell @ truth) ** 2).sum(axis=1) / by_cell.sum(axis=1).clip(np.finfo(float).eps)

    def by_source(of_claims: np.ndarray) -> np.ndarray:
        return sums(of_claims, table.source, len(table.sources))

    explained = by_source((between / np.bincount(observations.cell))[observations.cell])
    variance, answers = by_source(share * (truth**2).sum(axis=1)[table.claim_slot]), by_source(share)
    has_enough = (answers >= _LEAST_ANSWERS) & (answers > by_source(table.answer_share) / 2)
    return has_enough & (variance >= _LEAST_VARIANCE * answers) & (explained < _LEAST_EXPLAINED * variance)
