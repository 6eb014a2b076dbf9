"""Any convex loss under one bound on each slot's sum, as two nested root searches.

With a multiplier `lam >= 0` on a slot's bound, each of its candidates solves `f'(x) + lam = 0` on [0, 1],
and the sum of these `x(lam)` falls as `lam` rises. The inner search finds `x(lam)`; the outer one finds the
`lam` at which the sum meets the bound. Both take Newton steps inside a bracket and fall back on bisection,
so they also end for losses with kinks or flat stretches.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from sfvjax.solver.objective import ROUNDING_UNITS, Objective
from sfvjax.solver.separate.newton import Iterate
from sfvjax.solver.tracing import segment_sums

MAX_STEPS = 400
# After so many steps, every third step bisects whatever Newton's method proposes, which guarantees progress.
_PATIENCE, _BISECT_EVERY = 15, 3
_NARROWEST_BRACKET = 4  # In machine epsilons, relative to its upper end.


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


def search(f: Objective, slot: jax.Array, bound: jax.Array, start: Iterate) -> Iterate:
    """Find the least `lam >= 0` with `sum(x(lam)) <= bound`, in the slots that `start` has not solved."""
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
    return state.unsolved.any() & (state.step < MAX_STEPS)


def _must_bisect(step: int) -> jax.Array:
    return jnp.logical_and(step >= _PATIENCE, step % _BISECT_EVERY == 0)
