"""`project`: the solver as a layer, on dense arrays and in pure JAX."""

import jax
import jax.numpy as jnp
import numpy as np

from sfvjax.errors import InputError
from sfvjax.losses import Loss
from sfvjax.solver.arrays import Array
from sfvjax.solver.gradients import differentiable
from sfvjax.solver.kernels import project_tile, solve_block
from sfvjax.solver.objective import NEUTRAL, StagedLoss, chosen_loss, stage
from sfvjax.solver.problem import Numbers, Problem, check_range
from sfvjax.solver.solution import Solution, Status


def project(
    confidence: Array,
    *,
    weight: Array = None,
    mask: Array = None,
    bound: Array = 1.0,
    loss: Loss | str | None = None,
) -> Solution:
    """For each slot, minimise `sum of weight * loss(x, confidence)` over `0 <= x <= 1` with `sum(x) <= bound`.

    This is `solve` for padded batches. Only the shapes are static, so one compiled step serves every batch, under
    `jit`, `vmap` and `grad`. The result is differentiable in `confidence`, `weight`, `bound` and the loss's arrays.
    A candidate with no weight gets 0.

    Values in JAX arrays are not read on the host. If one is out of range, the solution is not `converged`.

    Args:
        confidence: float[..., sources, candidates], in [0, 1]. The leading axes run over slots.
        weight: Not negative, and broadcast against `confidence`: [sources, 1] weighs the sources. Default: 1.
        mask: bool, likewise: where a source makes a claim. Other entries are ignored, even NaN. Default: everywhere.
        bound: A number or float[...], not negative. `inf` leaves a slot unbounded.
        loss: A `sfvjax.losses.Loss`, or its name. Default: "quadratic".

    Returns:
        A solution whose `x` is a JAX array, float[..., candidates].

    Raises:
        InputError: The shapes do not fit together, or a value on the host is out of range.

    One source claims both candidates of a slot, and another only the first:

    >>> x, _ = project([[0.9, 0.95], [0.7, 0.0]], mask=[[True, True], [True, False]])
    >>> print(jnp.array_str(x, precision=3))
    [0.55 0.45]
    """
    given = confidence, 1.0 if weight is None else weight, True if mask is None else mask, bound
    confidence, weight, mask, bound = (_array(values) for values in given)
    shape = _common_shape(confidence, weight, mask, bound)
    dtype = jnp.promote_types(jnp.result_type(float, confidence, weight), jnp.float32)
    _check_on_host(confidence, weight, mask, bound)
    return project_staged(stage(chosen_loss(loss), dtype), confidence, weight, mask, bound, shape, dtype)


def _array(values: Array) -> Array:
    """Numbers stay as they are, so that they do not widen the precision."""
    if isinstance(values, int | float):
        return values
    is_in_jax = any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(values))
    return jnp.asarray(values) if is_in_jax else np.asarray(values)


def _common_shape(confidence: Array, weight: Array, mask: Array, bound: Array) -> tuple[int, ...]:
    shapes = [list(np.shape(values)) for values in (confidence, weight, mask, bound)]
    if len(shapes[0]) < 2:
        raise InputError(f"`confidence` must have the axes [..., sources, candidates], not the shape {shapes[0]}.")
    try:
        return np.broadcast_shapes(*shapes[:-1], [*shapes[-1], 1, 1])
    except ValueError:
        raise InputError(
            "`weight` and `mask` must broadcast against `confidence`, and `bound` against its leading axes. "
            "The shapes are: confidence {}, weight {}, mask {}, bound {}. ".format(*shapes)
            + "A weight for each source has the shape [sources, 1]."
        ) from None


def _check_on_host(confidence: Array, weight: Array, mask: Array, bound: Array) -> None:
    if not isinstance(bound, jax.Array):
        check_range("bound", np.asarray(bound, float), np.inf)
    for name, values, most in (("confidence", confidence, 1), ("weight", weight, np.finfo(float).max)):
        if not isinstance(values, jax.Array) and not isinstance(mask, jax.Array):
            check_range(name, np.where(mask, values, 0).astype(float), most)


@jax.jit(static_argnames=("shape", "dtype"))
def project_staged(
    loss: StagedLoss, confidence: Array, weight: Array, mask: Array, bound: Array, shape: tuple[int, ...], dtype: Array
) -> Solution:
    """`project`, for a staged loss and the arguments' common shape."""
    *leading, _, candidates = shape
    mask = jnp.broadcast_to(mask, shape)
    confidence = jnp.where(mask, confidence, NEUTRAL).astype(dtype)
    weight = jnp.where(mask, weight, 0).astype(dtype)
    bound = jnp.broadcast_to(bound, leading).astype(dtype)
    if not confidence.size:
        return Solution(jnp.zeros((*leading, candidates), dtype), jnp.array(True), jnp.zeros((), dtype), jnp.array(0))
    is_valid = ((confidence >= 0) & (confidence <= 1) & (weight >= 0) & (weight < jnp.inf)).all() & (bound >= 0).all()

    if loss.formula.pools_claims:
        total = weight.sum(axis=-2, keepdims=True)
        mean = (weight * confidence).sum(axis=-2, keepdims=True) / (total + (total == 0))
        confidence, weight = mean, total
    confidence, weight = (values.reshape(bound.size, -1, candidates) for values in (confidence, weight))
    x, status = differentiable(_solve_dense, _flattened)(Numbers(loss, confidence, weight, bound.ravel()))
    return Solution(x.reshape(*leading, candidates), status.converged & is_valid, status.residual, status.iterations)


def _flattened(numbers: Numbers) -> Problem:
    """The ragged form of claims that are [slots, sources, candidates]."""
    slots, _, candidates = shape = numbers.confidence.shape
    index = jnp.arange(slots * candidates)
    return Problem(
        loss=numbers.loss,
        confidence=numbers.confidence.ravel(),
        weight=numbers.weight.ravel(),
        candidate=jnp.broadcast_to(index.reshape(slots, 1, candidates), shape).ravel(),
        slot=index // candidates,
        bound=numbers.bound,
    )


def _solve_dense(problem: Problem) -> tuple[Array, Status]:
    if problem.is_quadratic:
        return project_tile(problem.confidence, problem.weight, problem.bound)
    return solve_block(problem.loss, problem.confidence, problem.weight, problem.candidate, problem.slot, problem.bound)
