"""Train the scoring model on labels, with optax's L-BFGS.

The parameters are `start + spread * theta`, for the `theta` that minimises

    sum over the labelled values of weight * loss(x, label) + |theta|^2 / 2

`x` is the scoring model's probability after the projection onto its slot's bound. Every array is padded to one of a few
sizes and passed as an argument, so a further fit compiles nothing, and JAX's cache on disk holds none of the data.
This module imports JAX, so it is imported only to train.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from sfvjax._util.parts import name_of, promises
from sfvjax._util.segments import copy_numbers, ranks, sums
from sfvjax.errors import SettingError
from sfvjax.factors.options import Options
from sfvjax.factors.parameters import Features, Parameters
from sfvjax.factors.protocol import Factor
from sfvjax.losses import Log, Loss
from sfvjax.notes import Kind, add_note
from sfvjax.solver.arrays import Array, segment_softmax, segment_sum
from sfvjax.solver.layer import project_staged
from sfvjax.solver.objective import StagedLoss, stage

_MARGIN = 1e-12  # Keeps the log loss finite where a probability rounds to 0 or 1, or a bound forces it there.
_PROBES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])  # The probabilities at which a loss is tested for being proper.
_FLAT_SLOPE = 1e-9  # Relative to the curvature, a smaller slope than this is rounding error.
_LOG_CURVATURE = 4.0  # That of the log loss at even odds. Scaled to it, any loss gives the prior the same strength.
_LEAST_PADDED = 2048  # All smaller arrays share one compilation, which costs more than their padding does.
_LEAST_PADDED_SIDE = 16  # The same, for each side of the matrix of the slots that are projected.
_DECIMALS = 6  # Training does not settle the digits beyond these.

MOST_STEPS = 1000  # Bounds the time of a fit. One that needs more says that it did not converge.
# The projection puts kinks in the objective, where the gradient need not vanish. So training has converged when a
# few steps together gain less than this share of the objective.
_TOLERANCE, _PATIENCE = 1e-8, 5


@dataclass(frozen=True, eq=False)
class Examples:
    """Options to train on.

    Attributes:
        label: float[options], from 0 to 1.
        weight: float[options]. It is 0 for "none of them", which is no value.
        term_weight: float[candidates], their weights in the projection.
        bound: float[slots], on the sum of each one's candidates, or `inf`.
    """

    options: Options
    label: np.ndarray
    weight: np.ndarray
    term_weight: np.ndarray
    bound: np.ndarray


class _Rows(NamedTuple):
    """One factor's features. `places` says where each row's value of each parameter is, among all the values."""

    option: Array
    columns: Mapping[str, Array]
    places: Mapping[str, Array]


class _Bounded(NamedTuple):
    """The slots whose bound the softmax does not meet by itself. `option` and `weight` are [slots, candidates]."""

    option: Array
    weight: Array
    bound: Array


class _Batch(NamedTuple):
    """`Examples` as a padded pytree. The last option and the last question take all the padding, and weigh nothing."""

    rows: list[_Rows]
    question: Array
    label: Array
    weight: Array
    bounded: _Bounded | None


def train(
    factors: Sequence[Factor], start: Parameters, examples: Sequence[Examples], loss: Loss, shrinkage: float
) -> tuple[Parameters, bool]:
    """The parameters with the least loss, under priors around those of `start`; and whether training converged.

    The first of the examples decide which sources, types and labels get values of their own.
    """
    features = [[Features.of(factor, each.options) for factor in factors] for each in examples]
    vector = Vector(factors, start, features[0])
    batches = [vector.batch(*pair) for pair in zip(examples, features, strict=True)]
    spread = vector.spread() / np.sqrt(shrinkage)
    with jax.enable_x64():
        staged, scale = _proper_loss(loss)
    theta, converged = minimise(Objective(tuple(factors)), len(spread), vector.centre, spread, batches, staged, scale)
    if not np.isfinite(theta).all():
        raise SettingError("A factor's score or its gradient is not finite. Try yours with `testing.check_factor`.")
    return vector.parameters(vector.centre + spread * theta), converged


class Vector:
    """All the parameters' `array`s end to end, and padded. Each has a value for every cell that the features have."""

    def __init__(self, factors: Sequence[Factor], start: Parameters, features: Sequence[Features]) -> None:
        self._factors = factors
        self._parameters = {
            (factor, name): parameter.covering(rows)
            for factor, rows in zip(factors, features, strict=True)
            for name, parameter in start[name_of(factor)].items()
        }
        arrays = [parameter.array for parameter in self._parameters.values()]
        first = np.cumsum([0, *map(len, arrays)])
        self._first = dict(zip(self._parameters, first[:-1], strict=True))
        self.centre = _padded(np.concatenate(arrays), _padded_size(int(first[-1])), 0)

    def spread(self) -> np.ndarray:
        """It is 0 for the last element of each array, which stands for the cells that were not seen."""
        spread = np.zeros(len(self.centre))
        for factor, name in self._parameters:
            spread[self._cells(factor, name)] = factor.priors[name].spread
        return spread

    def parameters(self, values: np.ndarray) -> Parameters:
        values = values.round(_DECIMALS) + 0.0  # Adding 0 drops the sign of -0.
        parameters: Parameters = {name_of(factor): {} for factor in self._factors}
        for (factor, name), own in self._parameters.items():
            parameters[name_of(factor)][name] = replace(own, values=values[self._cells(factor, name)].tolist())
        return parameters

    def batch(self, examples: Examples, features: Sequence[Features]) -> _Batch:
        size = _padded_size(len(examples.options))
        return _Batch(
            rows=[self._rows(*pair, padding=size - 1) for pair in zip(self._factors, features, strict=True)],
            question=_padded(examples.options.questions.of_option, size, size - 1),
            label=_padded(examples.label, size, 0),
            weight=_padded(examples.weight, size, 0),
            bounded=_bounded(examples, padding=size - 1),
        )

    def _cells(self, factor: Factor, name: str) -> slice:
        first = self._first[factor, name]
        return slice(first, first + len(self._parameters[factor, name].cells))

    def _rows(self, factor: Factor, features: Features, padding: int) -> _Rows:
        """The padding repeats the last row's numbers, whose score is surely finite, in a group of its own."""
        size, columns, places = _padded_size(len(features)), {}, {}
        for name, column in features.numbers.items():
            if not np.isfinite(column).all():
                raise SettingError(f"The feature {name!r} of {name_of(factor)} must be a finite number in every row.")
            if column.dtype.kind in "iu":
                columns[name] = _padded(column.astype(np.int64), size, size - 1)
            else:
                columns[name] = _padded(column, size, column[-1] if len(column) else 1)
        for name in factor.priors:
            places[name] = _padded(self._first[factor, name] + self._parameters[factor, name].places(features), size, 0)
        return _Rows(_padded(features.option.astype(np.int64), size, padding), columns, places)


def minimise(objective: Callable[..., jax.Array], size: int, *data: Any) -> tuple[np.ndarray, bool]:
    """The `theta` of that size that minimises `objective(theta, *data)`, from 0; and whether the search converged."""
    with jax.enable_x64():
        theta, converged = _lbfgs(objective, np.zeros(size), MOST_STEPS, *data)
        return np.asarray(theta), bool(converged)


@partial(jax.jit, static_argnums=0)
def _lbfgs(objective: Callable[..., jax.Array], theta: jax.Array, most_steps: int, *data: Any) -> tuple[Array, Array]:
    optimiser = optax.lbfgs()

    def value_of(theta: jax.Array) -> jax.Array:
        return objective(theta, *data)

    def has_settled(recent: jax.Array) -> jax.Array:
        return recent[0] - recent[-1] <= _TOLERANCE * abs(recent[-1])

    def goes_on(carry: tuple[Any, ...]) -> jax.Array:
        _, state, recent = carry
        return ~has_settled(recent) & (optax.tree.get(state, "count") < most_steps)

    def step(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        theta, state, recent = carry
        # The line search leaves these in the state. The first step has a gradient of 0, and so only evaluates them.
        known = {name: optax.tree.get(state, name) for name in ("value", "grad")}
        update, state = optimiser.update(known["grad"], state, theta, **known, value_fn=value_of)
        return optax.apply_updates(theta, update), state, jnp.append(recent[1:], optax.tree.get(state, "value"))

    recent = jnp.full(_PATIENCE + 1, jnp.inf)
    theta, _, recent = jax.lax.while_loop(goes_on, step, (theta, optimiser.init(theta), recent))
    return theta, has_settled(recent)


@dataclass(frozen=True)
class Objective:
    """It is equal for equal factors, which so share their compiled code."""

    factors: tuple[Factor, ...]

    def __call__(
        self, theta: Array, centre: Array, spread: Array, batches: list[_Batch], loss: StagedLoss, scale: Array
    ) -> Array:
        values = centre + spread * theta
        losses = [batch.weight @ loss.value(self.probability(values, batch, loss), batch.label) for batch in batches]
        return scale * sum(losses) + theta @ theta / 2

    def probability(self, values: Array, batch: _Batch, loss: StagedLoss) -> Array:
        total = jnp.zeros(len(batch.question))
        for factor, rows in zip(self.factors, batch.rows, strict=True):
            parameters = {name: values[place] for name, place in rows.places.items()}
            scores = jnp.broadcast_to(factor.score(parameters, rows.columns), rows.option.shape)
            total += segment_sum(scores, rows.option, len(total))
        x = segment_softmax(total, batch.question).clip(_MARGIN, 1 - _MARGIN)
        if batch.bounded is None:
            return x
        option, weight, bound = batch.bounded
        confidence, weight = x[option][:, None], weight[:, None]
        projected = project_staged(loss, confidence, weight, weight > 0, bound, confidence.shape, x.dtype).x
        return x.at[option].set(projected).clip(_MARGIN, 1 - _MARGIN)


def _bounded(examples: Examples, padding: int) -> _Bounded | None:
    """A question's probabilities sum to 1, so they are their own projection unless their slot's bound is lower."""
    questions = examples.options.questions
    can_bind = examples.bound < sums(np.ones(len(questions.slot)), questions.slot)
    candidate = np.flatnonzero(can_bind[questions.table.slot])
    if not len(candidate):
        return None
    row = ranks(questions.table.slot[candidate])
    column = copy_numbers(row)
    shape = tuple(_padded_size(int(side.max()), _LEAST_PADDED_SIDE) for side in (row, column))
    option, weight = np.full(shape, padding), np.zeros(shape)
    option[row, column], weight[row, column] = candidate, examples.term_weight[candidate]
    return _Bounded(option, weight, _padded(examples.bound[can_bind], shape[0], 1))


def _padded_size(count: int, least: int = _LEAST_PADDED) -> int:
    """A power of two above the count."""
    return max(least, 2 ** count.bit_length())


def _padded(array: np.ndarray, size: int, fill: Any) -> np.ndarray:
    return np.append(array, np.full(size - len(array), fill, array.dtype))


def _proper_loss(loss: Loss) -> tuple[StagedLoss, float]:
    """The loss and its scale, if labels of 0 and 1 can teach it probabilities: if the mean of its targets minimises it.

    A convex loss does that if its derivative is affine in the target `c`, and is 0 at `x = c`.
    """
    staged = stage(loss, np.dtype(float))
    slope, curvature = staged.derivatives(_PROBES, _PROBES)
    at_even_odds = float(curvature[len(_PROBES) // 2])
    if promises(loss, "pools_claims") and abs(slope).max() < _FLAT_SLOPE * at_even_odds:
        return staged, _LOG_CURVATURE / at_even_odds
    add_note(
        f"{name_of(loss)} is not known to be a proper score, so the evidence is trained under the log loss instead.",
        Kind.FALLBACK,
    )
    return _proper_loss(Log())
