"""Bootstrap intervals and a paired test, for any scores that are functions of counts summed over units."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

Counts = Mapping[str, np.ndarray]  # Each is float[units, ...].
Statistic = Callable[[Counts], Mapping[str, np.ndarray]]


def intervals(counts: Counts, statistic: Statistic, samples: int, seed: int = 0) -> dict[str, list[float] | None]:
    """The 2.5th and 97.5th percentiles of each score, over resamples of the units."""
    rng, units = np.random.default_rng(seed), len(next(iter(counts.values())))
    draws = (rng.multinomial(units, np.full(units, 1 / units), size) for size in _batches(samples, units))
    parts = [statistic({name: draw @ values for name, values in counts.items()}) for draw in draws]
    scores = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return {n: None if np.isnan(s).all() else np.nanquantile(s, [0.025, 0.975]).tolist() for n, s in scores.items()}


def p_values(a: Counts, b: Counts, statistic: Statistic, samples: int, seed: int = 0) -> dict[str, float]:
    """Approximate randomisation: how often swapping the two systems' units at random gives as large a gap."""
    rng, units = np.random.default_rng(seed), len(next(iter(a.values())))

    def gaps(swap: np.ndarray) -> dict[str, np.ndarray]:
        moved = {name: swap @ (b[name] - a[name]) for name in a}
        first = statistic({name: a[name].sum(axis=0) + moved[name] for name in a})
        second = statistic({name: b[name].sum(axis=0) - moved[name] for name in a})
        return {name: abs(np.nan_to_num(first[name]) - np.nan_to_num(second[name])) for name in first}

    seen = gaps(np.zeros((1, units)))
    parts = [gaps(rng.integers(0, 2, (size, units))) for size in _batches(samples, units)]
    return {n: (1 + sum(int((part[n] >= seen[n] - 1e-12).sum()) for part in parts)) / (1 + samples) for n in seen}


def _batches(samples: int, units: int) -> Iterator[int]:
    size = max(5_000_000 // units, 1)
    return (min(size, samples - start) for start in range(0, samples, size))
