"""Any convex loss under one bound on each slot's sum, as two nested root searches.

With a multiplier `lam >= 0` on a slot's bound, each of its candidates solves `f'(x) + lam = 0` on [0, 1],
and the sum of these `x(lam)` falls as `lam` rises. The inner search finds `x(lam)`; the outer one finds the
`lam` at which the sum meets the bound. Both take Newton steps inside a bracket and fall back on bisection,
so they also end for losses with kinks or flat stretches.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from sfvjax.solver.arrays import segment_sums
from sfvjax.solver.objective import Objective

MAX_STEPS = 400
PATIENCE = 15  # From this step on, every third step bisects, whatever Newton's method proposes.


class _Inner(NamedTuple):
    x: jax.Array
    low: jax.Array
    high: jax.Array
    give: jax.Array  # -dx/dlam: the inverse curvature, or 0 where x sits on a bound or a kink
    todo: jax.Array
    step: int


class _Point(NamedTuple):
    """A multiplier for each slot, its `x(lam)`, and by how much each slot's sum then exceeds the bound."""

    lam: jax.Array
    x: jax.Array
    excess: jax.Array


class _Outer(NamedTuple):
    last: _Point
    give: jax.Array
    shift: jax.Array  # Newton's step in lam from the last point
    over: _Point
    under: _Point
    todo: jax.Array
    step: int


def search(f: Objective, slot: jax.Array, bound: jax.Array, todo: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The minimiser in the slots `todo`, float[candidates], and whether all of those converged."""
    tolerance = 16 * jnp.finfo(bound.dtype).eps
    zeros, ones = jnp.zeros_like(f.mean), jnp.ones_like(f.mean)
    ends = f.slope(zeros), f.slope(ones)

    def maxima(values: jax.Array) -> jax.Array:
        return jax.ops.segment_max(values, slot, len(bound))

    def between(s: _Outer) -> jax.Array:
        """The point between the ends of the bracket whose sum is the bound."""
        share = jnp.where(s.under.excess < 0, s.under.excess / (s.under.excess - s.over.excess), 0)
        return s.under.x + share[slot] * (s.over.x - s.under.x)

    def propose(s: _Outer) -> tuple[jax.Array, jax.Array]:
        """The next multiplier, and a guess at its `x`."""
        low, high, newton = s.over.lam, s.under.lam, s.last.lam + s.shift
        trusted = (newton >= low) & (newton < high)
        # A loss that is flat somewhere makes the sum jump. The candidate with the widest bracket is the
        # likeliest to lie on such a stretch, and its slope there is the multiplier of the jump.
        x, width = between(s), s.over.x - s.under.x
        jump = maxima(jnp.where(width >= maxima(width)[slot], -f.slope(x), -jnp.inf))
        middle = jnp.sqrt(jnp.maximum(low, tolerance * high)) * jnp.sqrt(high)
        bisect = _must_bisect(s.step) | ~(trusted | ((jump >= low) & (jump <= high)))
        lam = jnp.where(bisect, middle, jnp.where(trusted, newton, jump))
        return lam, jnp.where((trusted & ~bisect)[slot], s.last.x - s.shift[slot] * s.give, x)

    def evaluate(lam: jax.Array, found: _Inner) -> tuple[_Point, jax.Array, jax.Array]:
        total, give = segment_sums(found.x, found.give, slot, len(bound))
        return _Point(lam, found.x, total - bound), found.give, (total - bound) / give

    def choose(which: jax.Array, a: _Point, b: _Point) -> _Point:
        return _Point(*map(jnp.where, (which, which[slot], which), a, b))

    def advance(s: _Outer) -> _Outer:
        lam, guess = propose(s)
        point, give, shift = evaluate(lam, _roots(f, ends, lam[slot], guess, s.under.x, s.over.x, s.todo[slot]))
        over = choose(s.todo & (point.excess > 0), point, s.over)
        under = choose(s.todo & (point.excess <= 0), point, s.under)
        unsettled = (abs(point.excess) > tolerance * bound) & (under.lam - over.lam > tolerance * under.lam)
        return _Outer(point, give, shift, over, under, s.todo & unsettled, s.step + 1)

    free, give, shift = evaluate(jnp.zeros_like(bound), _roots(f, ends, zeros, f.mean, zeros, ones, todo[slot]))
    nothing = _Point(maxima(-ends[0]), zeros, -bound)
    start = _Outer(free, give, shift, free, nothing, todo & (free.excess > 0), 0)
    end = jax.lax.while_loop(lambda s: s.todo.any() & (s.step < MAX_STEPS), advance, start)
    x = jnp.where((free.excess > 0)[slot], between(end), free.x)
    return x, ~end.todo.any()


def _roots(
    f: Objective,
    ends: tuple[jax.Array, jax.Array],
    lam: jax.Array,
    guess: jax.Array,
    low: jax.Array,
    high: jax.Array,
    todo: jax.Array,
) -> _Inner:
    """Solve `f'(x) + lam = 0` for `x` in [low, high]; `ends` holds `f'(0)` and `f'(1)`."""
    eps = jnp.finfo(guess.dtype).eps

    def advance(s: _Inner) -> _Inner:
        slope, curvature = f.slope_and_curvature(s.x)
        residual = slope + lam
        solved = f.is_stationary(s.x, lam, slope, curvature)
        new_low, new_high = jnp.where(residual < 0, s.x, s.low), jnp.where(residual < 0, s.high, s.x)
        left, right = jnp.maximum(new_low, low), jnp.minimum(new_high, high)
        todo = s.todo & ~solved & (right - left > eps * (4 * right + eps))
        # An overshoot may land once on each end of the first bracket, since the root is often next to it.
        newton = jnp.clip(s.x - residual / curvature, low, high)
        trusted = (newton > new_low) & (newton < new_high) & ~_must_bisect(s.step)
        x = jnp.where(todo, jnp.where(trusted, newton, (left + right) / 2), s.x)
        return _Inner(x, new_low, new_high, jnp.where(solved & inside, 1 / curvature, 0), todo, s.step + 1)

    at_zero, at_one = ends[0] + lam >= 0, ends[1] + lam <= 0
    inside = ~at_zero & ~at_one
    x = jnp.where(at_zero, 0, jnp.where(at_one, 1, jnp.clip(guess, low, high)))
    start = _Inner(x, jnp.zeros_like(x), jnp.ones_like(x), jnp.zeros_like(x), todo & inside, 0)
    return jax.lax.while_loop(lambda s: s.todo.any() & (s.step < MAX_STEPS), advance, start)


def _must_bisect(step: int) -> jax.Array:
    return jnp.logical_and(step >= PATIENCE, step % 3 == 0)
