"""Conformance checks for a loss, a weighting, a constraint or a metric. The built-in ones pass them all.

Each raises `AssertionError` with the property that failed. The references are SciPy's linear programming and finite
differences, which share no code with the solver.
"""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import polars as pl
import scipy.sparse as sp
from scipy.optimize import linprog

from sfvjax.constraints import Exclusion
from sfvjax.constraints.coherence import gather
from sfvjax.grouping.tabulate import tabulate
from sfvjax.io.inputs import read_claims
from sfvjax.io.simulate import simulate
from sfvjax.io.tables import TableLike
from sfvjax.losses import Loss, Quadratic
from sfvjax.metrics.evaluation import Metric
from sfvjax.pipeline.aggregation import aggregate
from sfvjax.solver import solve
from sfvjax.solver.linear import Linear
from sfvjax.weights import Weighting

__all__ = ["check_constraint", "check_loss", "check_metric", "check_weighting"]


def check_loss(loss: Loss, seed: int = 0) -> None:
    """Convexity; then feasibility, optimality, gradients and order invariance, with and without coupling."""
    rng = np.random.default_rng(seed)
    with jax.enable_x64():
        x, c = (jax.numpy.asarray(a) for a in np.meshgrid(np.linspace(0.01, 0.99, 99), np.linspace(0, 1, 11)))
        values = np.asarray(loss(x, c))
    _require(values.shape == x.shape and np.isfinite(values).all(), "The loss must be finite and elementwise.")
    _require(np.diff(values, 2).min() >= -1e-9 * abs(values).max(), "The loss is not convex in x.")
    slot = np.repeat(np.arange(6), 3)
    candidate = np.repeat(np.arange(18), rng.integers(1, 4, 18))
    confidence = rng.uniform(0.05, 0.95, len(candidate))
    chain = Linear(sp.eye_array(15, 18) - sp.eye_array(15, 18, k=3), 0.05)
    for rows in ([], [chain]):
        _check_solution(loss, confidence, candidate, slot, np.ones(6), rows, rng)


def check_constraint(
    constraint: Any,
    claims: TableLike,
    *,
    list_slots: Sequence[str] = (),
    loss: Loss | None = None,
    seed: int = 0,
) -> None:
    """Feasibility, optimality, gradients and order invariance, beside `Exclusion`, on a small table of claims.

    The claims must give the constraint something to do: it has to move some probability.
    """
    read, rng = read_claims(claims, list_slots), np.random.default_rng(seed)
    table = tabulate(read)
    others = [] if isinstance(constraint, Exclusion) else [Exclusion()]
    options: dict[str, Any] = {"list_slots": sorted(read.list_slots), "loss": loss}
    result = aggregate(read, constraints=[*others, constraint], **options)
    x = result.values["probability"]
    without = aggregate(read, constraints=others, **options).values["probability"]
    _require(not np.allclose(x, without), "The constraint changes nothing here. Give claims that violate it.")
    coherence = gather([*others, constraint], table)
    for rows in coherence.rows:
        _require((rows.A @ result._verdicts.holds <= rows.b + 1e-9).all(), "The decisions violate the constraint.")
    # Renaming the sources reorders the claims, and the rows are shuffled too.
    shuffled = read.rows.sample(fraction=1, shuffle=True, seed=seed).with_columns(pl.col("source").str.reverse())
    again = aggregate(shuffled, constraints=[*others, constraint], **options).values["probability"]
    _require(np.allclose(x, again, atol=1e-6), "The result depends on the order of the rows, or on chance.")
    confidence = 0.02 + 0.96 * table.confidence + rng.uniform(-0.01, 0.01, len(table.confidence))  # No ties.
    _check_solution(loss or Quadratic(), confidence, table.candidate, table.slot, coherence.bound, coherence.rows, rng)


def check_weighting(weighting: Weighting, seed: int = 0) -> None:
    """Finite weights that are not negative, not all zero, and independent of the order of the sources."""
    rng = np.random.default_rng(seed)
    feedback = pl.DataFrame(
        {
            "source": list("abcdef"),
            "responses": rng.integers(1, 100, 6),
            "precision": [0.0, 1.0, 0.5, 0.5, *rng.random(2)],
            "penalty": [1.0, 0.0, *rng.random(4)],
        }
    )
    weights = np.asarray(weighting(feedback), float)
    _require(weights.shape == (6,), "The weighting must return one weight for each row of the feedback.")
    _require(np.isfinite(weights).all() and weights.min() >= 0 < weights.max(), "Weights must be finite and >= 0.")
    backwards = np.asarray(weighting(feedback.reverse()), float)[::-1]
    _require(np.allclose(weights, backwards), "The weights depend on the order of the sources.")


def check_metric(metric: Metric, seed: int = 0) -> None:
    """A finite score, or a mapping of scores, that is independent of the order of the values."""
    claims, gold = simulate(entities=10, seed=seed)
    evaluation = aggregate(claims)._evaluation(gold.table)
    backwards = type(evaluation)(evaluation.key, evaluation.values.reverse(), evaluation.asked)
    first, second = (
        np.array([v for v in jax.tree.leaves(metric(e)) if not isinstance(v, str)], float)
        for e in (evaluation, backwards)
    )
    _require(first.size > 0 and np.isfinite(first).all(), "The metric must return finite numbers.")
    _require(np.allclose(first, second), "The metric depends on the order of the values.")


def _check_solution(
    loss: Loss,
    confidence: np.ndarray,
    candidate: np.ndarray,
    slot: np.ndarray,
    bound: np.ndarray,
    rows: Sequence[Linear],
    rng: np.random.Generator,
) -> None:
    weight, probe = rng.uniform(0.5, 1.5, len(candidate)), rng.normal(size=len(slot))
    order = rng.permutation(len(candidate))

    def solved(weight: Any, order: Any = slice(None)) -> Any:
        options: dict[str, Any] = {"bound": bound, "loss": loss, "constraints": rows}
        return solve(confidence[order], candidate[order], slot, weight=weight[order], **options)

    def objective(x: Any) -> Any:
        return weight @ loss(jax.numpy.clip(x, 1e-12, 1 - 1e-12)[candidate], jax.numpy.asarray(confidence))

    x, converged = solved(weight)
    _require(converged, "The solver did not converge.")
    sums = sp.csr_array((np.ones(len(slot)), (slot, np.arange(len(slot)))))
    A, b = (
        sp.vstack([sums, *(r.A for r in rows)]),
        np.concatenate([bound, *(r.b for r in rows)]).clip(None, 1e9),
    )
    _require((A @ x <= b + 1e-8).all() and 0 <= x.min() <= x.max() <= 1, "The solution is not feasible.")
    _require(np.allclose(solved(weight, order).x, x, atol=1e-5), "The solution depends on the order of the claims.")
    with jax.enable_x64():
        # A convex objective is least at x only if it rises toward every other feasible point.
        slope = np.asarray(jax.grad(objective)(x))
        for direction in (slope, *rng.normal(size=(10, len(x)))):
            vertex = linprog(direction, A, b, bounds=(0, 1)).x
            lowest = min(objective(x + t * (vertex - x)) for t in (1e-4, 1e-2, 0.3))
            _require(objective(x) <= lowest + 1e-6 * (1 + abs(lowest)), "The solution is not optimal.")
        step = 1e-4 * rng.normal(size=len(weight))
        numeric = probe @ (solved(weight + step).x - solved(weight - step).x) / 2
        implicit = jax.grad(lambda w: probe @ solved(w).x)(weight) @ step
        close = abs(implicit - numeric) <= 1e-7 + 0.02 * abs(numeric)
    _require(close, "The gradient differs from finite differences. Is the loss's derivative continuous?")


def _require(condition: Any, message: str) -> None:
    if not condition:
        raise AssertionError(message)
