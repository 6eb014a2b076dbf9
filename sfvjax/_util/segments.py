"""Reductions over groups of array elements, in NumPy. `group` holds each element's group, from 0."""

from typing import Any

import numpy as np


def sums(values: np.ndarray, group: np.ndarray, count: int = 0) -> np.ndarray:
    return np.bincount(group, values, count).astype(float, copy=False)


def maxima(values: np.ndarray, group: np.ndarray, count: int = 0) -> np.ndarray:
    """The greatest value in each group; minus infinity in an empty one."""
    result = np.full(max(group.max(initial=-1) + 1, count), -np.inf)
    np.maximum.at(result, group, values.astype(float, copy=False))
    return result


def starts(group: np.ndarray) -> np.ndarray:
    """Where each run of equal elements begins."""
    return np.flatnonzero(np.concatenate([np.ones(min(len(group), 1), bool), group[1:] != group[:-1]]))


def winners(group: np.ndarray, *scores: np.ndarray) -> np.ndarray:
    """The index of the best element of each run of a sorted `group`.

    Later scores break the ties of earlier ones, and the first element breaks the rest. Scores that differ
    only by rounding error tie.
    """
    index = np.arange(len(group))
    for score in scores:
        values, groups = score[index], group[index]
        best = maxima(values, groups)[groups]
        index = index[values >= best - 1e-11 * abs(best)]
    return index[starts(group[index])]


def ranks(key: Any) -> np.ndarray:
    """Number the distinct keys from 0, in ascending order."""
    if isinstance(key, np.ndarray) and len(key) and key.min() >= 0 and key.max() < 6 * len(key):
        used = np.zeros(key.max() + 1, bool)  # Keys this dense need no sort.
        used[key] = True
        return np.cumsum(used, dtype=np.int32)[key].astype(np.int64) - 1
    import polars as pl  # The solver uses this module too, and must not need Polars.

    return pl.Series(key).rank("dense").to_numpy().astype(np.int64) - 1
