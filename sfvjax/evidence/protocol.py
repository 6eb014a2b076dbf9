"""What the evidence stage hands to the solver."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Terms:
    """The terms of the objective, and what they were made from.

    Attributes:
        target, weight, candidate: [terms].
        say: float[claims], how much each claim counted: its weight, or its log-odds when pooled.
        trust: float[rows], higher for a row whose provenance is likelier to be right.
    """

    target: np.ndarray
    weight: np.ndarray
    candidate: np.ndarray
    say: np.ndarray
    trust: np.ndarray
