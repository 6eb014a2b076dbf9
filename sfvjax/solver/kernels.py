"""The three methods for slots that have only their own bounds. They are pure JAX.

The quadratic loss is a weighted projection onto the sub-simplex. Any other loss takes damped Newton steps, and the
slots that those leave unsolved go to a bracketed search.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from sfvjax.solver.arrays import Array, segment_sum, segment_sums
from sfvjax.solver.objective import ROUNDING_UNITS, TRUST_RADIUS, Objective, StagedLoss, step_range
from sfvjax.solver.solution import Status

_SHORT_VECTOR = 16  # Up to this length, XLA runs one joint reduction three times as fast as two plain ones.
_MAX_NEWTON_STEPS, _MAX_SEARCH_STEPS = 32, 400
_RADIUS_DECAY = 0.8  # In the second half of Newton's steps the trust radius shrinks at this rate, which breaks cycles.
# After so many steps, every third step of a search bisects whatever Newton's method proposes, which ensures progress.
_PATIENCE, _BISECT_EVERY = 15, 3
_NARROWEST_BRACKET = 4  # In machine epsilons, relative to its upper end.


@jax.jit
def project_tile(mean: jax.Array, total: jax.Array, bound: jax.Array) -> tuple[jax.Array, Status]:
    """Project slots of one width, whose candidates lie end to end. The search always ends, and ends exactly."""
    rows = len(bound)
    x, error, steps = jax.vmap(_project_slot)(mean.reshape(rows, -1), total.reshape(rows, -1), bound)
    return x.ravel(), Status(converged=jnp.isfinite(x.sum()), residual=error.max(), iterations=steps.max())


@jax.jit
def solve_block(
    loss: StagedLoss, confidence: Array, weight: Array, candidate: Array, slot: Array, bound: Array
) -> tuple[jax.Array, Status]:
    """The minimiser under each slot's bound, float[candidates]. All the arguments may be traced."""
    f = Objective.of(loss, confidence, weight, candidate, len(slot))
    near = damped_newton(f, slot, bound)
    end = jax.lax.cond(near.unsolved.any(), lambda: bracketed_search(f, slot, bound, near), lambda: near)

    slope_error = f.stationarity_error(end.x, end.lam[slot], ROUNDING_UNITS * jnp.finfo(bound.dtype).eps)
    slope_error = jnp.where(bound[slot] > 0, slope_error, 0)  # A bound of 0 needs no multiplier.
    excess = segment_sum(end.x, slot, len(bound)) - bound
    residual = jnp.maximum(slope_error.max(), jnp.where(end.lam > 0, abs(excess), excess).max())
    return end.x, Status(~end.unsolved.any() & jnp.isfinite(slope_error).all(), residual, end.step)


class _Multiplier(NamedTuple):
    lam: jax.Array
    rising: jax.Array
    steps: jax.Array


def _project_slot(mean: jax.Array, total: jax.Array, bound: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """`x = max(mean - lam / total, 0)` for the least `lam >= 0` at which `sum(x) <= bound`.

    The sum is convex, decreasing and piecewise linear in `lam`, so Newton's method from 0 never overshoots,
    drops a candidate at each step but the last, and ends at the exact root.

    Returns:
        `x`, the rounding error in its sum, and the number of steps.
    """
    inverse_weight = jnp.where(total > 0, 1 / total, 0)

    def step(state: _Multiplier) -> _Multiplier:
        lam = state.lam
        active = mean > lam * inverse_weight
        mass, rate = _sums(jnp.where(active, mean, 0), jnp.where(active, inverse_weight, 0))
        root = (mass - bound) / rate
        rising = (root > lam) & jnp.isfinite(root)
        return _Multiplier(jnp.where(rising, root, lam), rising, state.steps + rising)

    start = _Multiplier(lam=jnp.zeros_like(bound), rising=jnp.array(True), steps=jnp.int32(0))
    lam, _, steps = jax.lax.while_loop(lambda state: state.rising, step, start)
    x = jnp.maximum(mean - lam * inverse_weight, 0)
    # Rounding in the subtraction adds up over a wide slot; scaling puts the sum back on its bound.
    mass, _ = _sums(x, x)
    x = jnp.minimum(x * jnp.where((lam > 0) & (mass > 0), bound / mass, 1), 1)
    return x, jnp.where(lam > 0, abs(mass - bound), 0), steps


def _sums(a: jax.Array, b: jax.Array) -> tuple[jax.Array, jax.Array]:
    """`a.sum()` and `b.sum()`."""
    if len(a) > _SHORT_VECTOR:
        return a.sum(), b.sum()
    zero = jnp.zeros((), a.dtype)
    return jax.lax.reduce((a, b), (zero, zero), lambda p, q: (p[0] + q[0], p[1] + q[1]), (0,))


class Iterate(NamedTuple):
    """A point, its multipliers, the slots in which it is not the minimiser, and how many steps led to it."""

    x: jax.Array  # float[candidates]
    lam: jax.Array  # float[slots], the multiplier of each bound
    unsolved: jax.Array  # bool[slots]
    step: Array


def damped_newton(f: Objective, slot: jax.Array, bound: jax.Array) -> Iterate:
    """Seek the KKT point: `f'(x) + lam[slot] = 0` inside (0, 1), and `sum(x) = bound` wherever `lam > 0`.

    A step costs one pass over the claims. Twenty settle nearly every slot, but nothing guarantees that, so the result
    says which slots do not yet meet the conditions.
    """
    tolerance = ROUNDING_UNITS * jnp.finfo(bound.dtype).eps
    poles = f.poles()

    def advance(state: Iterate) -> Iterate:
        x, lam = state.x, state.lam
        slope, curvature = f.slope_and_curvature(x)
        residual = slope + lam[slot]
        free = ((x > 0) | (residual < 0)) & ((x < 1) | (residual > 0)) & (f.total > 0)
        radius = TRUST_RADIUS * _RADIUS_DECAY ** jnp.maximum(state.step - _MAX_NEWTON_STEPS // 2, 0)
        inverse_curvature = jnp.where(free, 1 / jnp.maximum(curvature, abs(residual) / radius), 0)

        violates = free & ~f.is_stationary(x, lam[slot], slope, curvature)
        total, violations = segment_sums(x, violates.astype(x.dtype), slot, len(bound))
        excess = total - bound
        bound_error = jnp.where(lam > 0, abs(excess), excess)
        unsolved = state.unsolved & ((violations > 0) | (bound_error > tolerance * total))

        # The step lowers a slot's sum by `descent + rate * dlam`. Choose the `dlam` that removes the excess.
        descent, rate = segment_sums(inverse_curvature * residual, inverse_curvature, slot, len(bound))
        dlam = jnp.where(rate > 0, jnp.maximum((excess - descent) / rate, -lam), -lam / 2)
        moved = (x - inverse_curvature * (residual + dlam[slot])).clip(*step_range(x, poles))
        x, lam = jnp.where(unsolved[slot], moved, x), jnp.where(unsolved, lam + dlam, lam)
        return Iterate(x=x, lam=lam, unsolved=unsolved, step=state.step + unsolved.any())

    total = segment_sum(f.mean, slot, len(bound))
    feasible_mean = f.mean * jnp.where(total > bound, bound / total, 1)[slot]
    start = Iterate(x=feasible_mean, lam=jnp.zeros_like(bound), unsolved=bound > 0, step=jnp.int32(0))
    return jax.lax.while_loop(lambda state: state.unsolved.any() & (state.step < _MAX_NEWTON_STEPS), advance, start)


class _Inner(NamedTuple):
    """The search for `x(lam)`. Each array is [candidates]."""

    x: jax.Array
    low: jax.Array
    high: jax.Array
    sensitivity: jax.Array  # -dx/dlam: the inverse curvature, or 0 where x sits on a bound or a kink
    unsolved: jax.Array
    step: int


class _Point(NamedTuple):
    """A multiplier for each slot, its `x(lam)`, and by how much each slot's sum then exceeds the bound."""

    lam: jax.Array
    x: jax.Array
    excess: jax.Array


class _Outer(NamedTuple):
    """The search for `lam`. The points `over` and `under` the bound are the ends of its bracket."""

    last: _Point
    sensitivity: jax.Array  # float[candidates], at the last point
    newton_step: jax.Array  # float[slots], in lam from the last point
    over: _Point
    under: _Point
    unsolved: jax.Array
    step: int


def bracketed_search(f: Objective, slot: jax.Array, bound: jax.Array, start: Iterate) -> Iterate:
    """Find the least `lam >= 0` with `sum(x(lam)) <= bound`, in the slots that `start` has not solved.

    With a multiplier `lam` on a slot's bound, each of its candidates solves `f'(x) + lam = 0` on [0, 1], and the sum of
    these `x(lam)` falls as `lam` rises. An inner search finds `x(lam)`, and an outer one the `lam` at which the sum
    meets the bound. Both take Newton steps inside a bracket and fall back on bisection, so they also end for losses
    with kinks or flat stretches.
    """
    wanted = start.unsolved
    tolerance = ROUNDING_UNITS * jnp.finfo(bound.dtype).eps
    zeros, ones = jnp.zeros_like(f.mean), jnp.ones_like(f.mean)
    end_slopes = f.slope(zeros), f.slope(ones)

    def slot_maxima(values: jax.Array) -> jax.Array:
        return jax.ops.segment_max(values, slot, len(bound))

    def interpolate(state: _Outer) -> jax.Array:
        """The point between the ends of the bracket whose sum is the bound."""
        over, under = state.over, state.under
        share = jnp.where(under.excess < 0, under.excess / (under.excess - over.excess), 0)
        return under.x + share[slot] * (over.x - under.x)

    def propose(state: _Outer) -> tuple[jax.Array, jax.Array]:
        """The next multiplier, and a guess at its `x`."""
        low, high = state.over.lam, state.under.lam
        newton = state.last.lam + state.newton_step
        newton_fits = (newton >= low) & (newton < high)
        # A loss that is flat somewhere makes the sum jump. The candidate with the widest bracket is the
        # likeliest to lie on such a stretch, and its slope there is the multiplier of the jump.
        between = interpolate(state)
        width = state.over.x - state.under.x
        jump = slot_maxima(jnp.where(width >= slot_maxima(width)[slot], -f.slope(between), -jnp.inf))
        jump_fits = (jump >= low) & (jump <= high)
        geometric_middle = jnp.sqrt(jnp.maximum(low, tolerance * high)) * jnp.sqrt(high)
        bisect = _must_bisect(state.step) | ~(newton_fits | jump_fits)
        lam = jnp.where(bisect, geometric_middle, jnp.where(newton_fits, newton, jump))
        extrapolated = state.last.x - state.newton_step[slot] * state.sensitivity
        return lam, jnp.where((newton_fits & ~bisect)[slot], extrapolated, between)

    def evaluate(lam: jax.Array, roots: _Inner) -> tuple[_Point, jax.Array]:
        """The point at `lam`, and Newton's step from it."""
        total, rate = segment_sums(roots.x, roots.sensitivity, slot, len(bound))
        return _Point(lam, roots.x, total - bound), (total - bound) / rate

    def where(condition: jax.Array, a: _Point, b: _Point) -> _Point:
        return _Point(
            lam=jnp.where(condition, a.lam, b.lam),
            x=jnp.where(condition[slot], a.x, b.x),
            excess=jnp.where(condition, a.excess, b.excess),
        )

    def advance(state: _Outer) -> _Outer:
        lam, guess = propose(state)
        roots = _roots(f, end_slopes, lam[slot], guess, state.under.x, state.over.x, state.unsolved[slot])
        point, newton_step = evaluate(lam, roots)
        over = where(state.unsolved & (point.excess > 0), point, state.over)
        under = where(state.unsolved & (point.excess <= 0), point, state.under)
        misses_bound = abs(point.excess) > tolerance * bound
        bracket_is_open = under.lam - over.lam > tolerance * under.lam
        return _Outer(
            last=point,
            sensitivity=roots.sensitivity,
            newton_step=newton_step,
            over=over,
            under=under,
            unsolved=state.unsolved & misses_bound & bracket_is_open,
            step=state.step + 1,
        )

    roots = _roots(f, end_slopes, zeros, f.mean, zeros, ones, wanted[slot])
    unconstrained, newton_step = evaluate(jnp.zeros_like(bound), roots)
    binds = unconstrained.excess > 0
    first = _Outer(
        last=unconstrained,
        sensitivity=roots.sensitivity,
        newton_step=newton_step,
        over=unconstrained,
        under=_Point(lam=slot_maxima(-end_slopes[0]), x=zeros, excess=-bound),  # Here every candidate is at 0.
        unsolved=wanted & binds,
        step=0,
    )
    end = jax.lax.while_loop(_continues, advance, first)
    x = jnp.where(binds[slot], interpolate(end), unconstrained.x)
    lam = jnp.where(end.over.excess < -end.under.excess, end.over.lam, end.under.lam)
    return Iterate(
        x=jnp.where(wanted[slot], x, start.x),
        lam=jnp.where(wanted, jnp.where(binds, lam, 0), start.lam),
        unsolved=end.unsolved,
        step=start.step + end.step,
    )


def _roots(
    f: Objective,
    end_slopes: tuple[jax.Array, jax.Array],
    lam: jax.Array,
    guess: jax.Array,
    low: jax.Array,
    high: jax.Array,
    wanted: jax.Array,
) -> _Inner:
    """Solve `f'(x) + lam = 0` for `x` in [low, high]. `end_slopes` holds `f'(0)` and `f'(1)`."""
    eps = jnp.finfo(guess.dtype).eps
    at_zero = end_slopes[0] + lam >= 0
    at_one = end_slopes[1] + lam <= 0
    inside = ~at_zero & ~at_one

    def advance(state: _Inner) -> _Inner:
        slope, curvature = f.slope_and_curvature(state.x)
        residual = slope + lam
        solved = f.is_stationary(state.x, lam, slope, curvature)
        new_low = jnp.where(residual < 0, state.x, state.low)
        new_high = jnp.where(residual < 0, state.high, state.x)
        left, right = jnp.maximum(new_low, low), jnp.minimum(new_high, high)
        unsolved = state.unsolved & ~solved & (right - left > eps * (_NARROWEST_BRACKET * right + eps))
        # An overshoot may land once on each end of the first bracket, since the root is often next to it.
        newton = jnp.clip(state.x - residual / curvature, low, high)
        newton_fits = (newton > new_low) & (newton < new_high) & ~_must_bisect(state.step)
        return _Inner(
            x=jnp.where(unsolved, jnp.where(newton_fits, newton, (left + right) / 2), state.x),
            low=new_low,
            high=new_high,
            sensitivity=jnp.where(solved & inside, 1 / curvature, 0),
            unsolved=unsolved,
            step=state.step + 1,
        )

    x = jnp.where(at_zero, 0, jnp.where(at_one, 1, jnp.clip(guess, low, high)))
    zeros = jnp.zeros_like(x)
    start = _Inner(x=x, low=zeros, high=jnp.ones_like(x), sensitivity=zeros, unsolved=wanted & inside, step=0)
    return jax.lax.while_loop(_continues, advance, start)


def _continues(state: _Inner | _Outer) -> jax.Array:
    return state.unsolved.any() & (state.step < _MAX_SEARCH_STEPS)


def _must_bisect(step: int) -> jax.Array:
    return jnp.logical_and(step >= _PATIENCE, step % _BISECT_EVERY == 0)
