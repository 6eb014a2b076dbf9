"""Why the solver has each of its methods: simulated problems, solved with the method and without it. Times are warm."""

import warnings
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import jax
import numpy as np
from common import main, markdown, timed
from speed import in_pairs, in_threes, simulated

import sfvjax
from sfvjax.losses import Huber, Log, Quadratic
from sfvjax.solver import coupled, kernels, projection
from sfvjax.solver.problem import Problem


def absolute_error(x, confidence):
    return abs(x - confidence)


def no_active_set(polytope, mean, variance, y, effort, active_set=projection.active_set):
    """It still polishes the interior point, which takes a few steps and no gradient ascent."""
    if effort.newton_steps < 10:
        return active_set(polytope, mean, variance, y, effort)
    return projection.Iterate(mean.clip(0, 1), y, np.ones(polytope.components, bool), 0)


def no_interior_point(polytope, mean, variance):
    y = np.zeros(len(polytope.limit))
    return projection.Iterate(mean.clip(0, 1), y, np.ones(polytope.components, bool), 0)


def with_plans(**changes):
    return patch.multiple(coupled, PLAIN=coupled.PLAIN._replace(**changes), TANGLED=coupled.TANGLED._replace(**changes))


def with_uneven_weights(p):
    """Each candidate's weights are multiplied by a factor from 0.001 to 1,000."""
    return replace(p, weight=p.weight * 10 ** np.random.default_rng(0).uniform(-3, 3, len(p.slot))[p.candidate])


def solved(p, loss, constraints):
    jax.clear_caches()  # A compiled kernel would keep a method that has been taken out.
    call = partial(sfvjax.solve, p.confidence, p.candidate, p.slot, weight=p.weight, loss=loss, constraints=constraints)
    with warnings.catch_warnings(action="ignore", category=sfvjax.errors.SfvjaxWarning):
        return timed(call, 2)


def compared(method, name, p, loss, without, constrain=None):
    constraints = [constrain(p)] if constrain else []
    seconds, solution = solved(p, loss, constraints)
    assert solution.converged
    with without:
        other_seconds, other = solved(p, loss, constraints)
    outcome = "The same" if other.converged else f"Unsolved, and off by {abs(other.x - solution.x).max():.2g}"
    return method, name, f"{seconds:.2f}", f"{other_seconds:.2f}", outcome


def methods():
    many, threes, pairs = simulated(300_000), simulated(30_000), simulated(10_000)
    no_promise = patch.object(Problem, "is_quadratic", False)
    no_newton = patch.object(kernels, "_MAX_NEWTON_STEPS", 0)
    no_search = patch.object(kernels, "bracketed_search", lambda f, slot, bound, start: start)
    no_dual = patch.object(projection, "active_set", no_active_set)
    no_interior = patch.object(projection, "interior_point", no_interior_point)
    no_damping = patch.object(coupled, "TANGLED", coupled.TANGLED._replace(schedules=coupled.PLAIN.schedules))
    uneven = with_uneven_weights(threes)
    cases = [
        ("Exact projection", "Separate, quadratic", many, Quadratic(), no_promise),
        ("Damped Newton", "Separate, Huber", many, Huber(0.1), no_newton),
        ("Damped Newton", "Separate, log", many, Log(), no_newton),
        ("Bracketed search", "Separate, absolute error", many, absolute_error, no_search),
        ("Dual active set", "Threes, quadratic", threes, Quadratic(), no_dual, in_threes),
        ("Interior point", "Threes, quadratic, uneven weights", uneven, Quadratic(), no_interior, in_threes),
        ("Primal-dual start", "Threes, Huber", threes, Huber(0.1), with_plans(primal_dual_steps=0), in_threes),
        ("Primal-dual start", "Giant, Huber", pairs, Huber(0.1), with_plans(primal_dual_steps=0), in_pairs),
        ("SQP", "Threes, log", threes, Log(), with_plans(schedules=()), in_threes),
        ("SQP's damped schedule", "Giant, Huber", pairs, Huber(0.1), no_damping, in_pairs),
    ]
    markdown(("Method", "Problem", "With it, s", "Without, s", "Answer without"), (compared(*case) for case in cases))


if __name__ == "__main__":
    main(methods)
