"""Bootstrap intervals and a paired test, for any scores that are functions of counts summed over units."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from sfvjax.metrics.clusters.totals import Counts

Statistic = Callable[[Counts], Mapping[str, np.ndarray]]

_QUANTILES = (0.025, 0.975)
_ROUNDING = 1e-12
_CELLS_AT_ONCE = 5_000_000  # Samples times units, which bounds the memory.


def intervals(counts: Counts, statistic: Statistic, samples: int, seed: int = 0) -> dict[str, list[float] | None]:
    """The 95% percentile interval of each score, over resamples of the units. `counts` are float[units, ...].

    One unit shows no variation, and so gives no interval.
    """
    rng, units = np.random.default_rng(seed), _units(counts)
    batches = []
    for size in _batch_sizes(samples, units):
        times_drawn = rng.multinomial(units, np.full(units, 1 / units), size)
        batches.append(statistic({name: times_drawn @ values for name, values in counts.items()}))
    resampled = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    return {
        name: None if units < 2 or np.isnan(scores).all() else np.nanquantile(scores, _QUANTILES).tolist()
        for name, scores in resampled.items()
    }


def p_values(a: Counts, b: Counts, statistic: Statistic, samples: int, seed: int = 0) -> dict[str, float]:
    """Approximate randomisation: how often swapping the two systems' units at random gives as large a gap.

    The p-value is `(1 + times as large) / (1 + samples)`, which counts the observed assignment too.
    """
    rng, units = np.random.default_rng(seed), _units(a)

    def gaps(swapped: np.ndarray) -> dict[str, np.ndarray]:
        moved = {name: swapped @ (b[name] - a[name]) for name in a}
        first = statistic({name: a[name].sum(axis=0) + moved[name] for name in a})
        second = statistic({name: b[name].sum(axis=0) - moved[name] for name in a})
        return {name: abs(np.nan_to_num(first[name]) - np.nan_to_num(second[name])) for name in first}

    observed = gaps(np.zeros((1, units)))
    times_as_large = dict.fromkeys(observed, 0)
    for size in _batch_sizes(samples, units):
        for name, gap in gaps(rng.integers(0, 2, (size, units))).items():
            times_as_large[name] += int((gap >= observed[name] - _ROUNDING).sum())
    return {name: (1 + times) / (1 + samples) for name, times in times_as_large.items()}


def _units(counts: Counts) -> int:
    return len(next(iter(counts.values())))


def _batch_sizes(samples: int, units: int) -> Iterator[int]:
    size = max(_CELLS_AT_ONCE // units, 1)
    return (min(size, samples - start) for start in range(0, samples, size))
