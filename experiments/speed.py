"""`sfvjax.solve` beside other solvers, on simulated problems. Times are warm, and include the layout.

`devices` and `tangled` need only JAX, NumPy and SciPy. The others also need the `experiments` extra.
"""

from dataclasses import dataclass
from functools import partial

import jax
import numpy as np
import scipy.sparse as sp
from common import main, markdown, timed

import sfvjax
from sfvjax.constraints import Linear
from sfvjax.losses import Huber, Log, Quadratic

MILLION = 1_000_000


@dataclass
class Problem:
    confidence: np.ndarray
    weight: np.ndarray
    candidate: np.ndarray
    slot: np.ndarray

    @property
    def sums(self):
        return sp.csr_array((np.ones(len(self.slot)), (self.slot, np.arange(len(self.slot)))))


def simulated(slots):
    """On average four candidates and ten claims to a slot."""
    rng = np.random.default_rng(0)
    slot = np.repeat(np.arange(slots), rng.geometric(1 / 4, slots))
    candidate = np.repeat(np.arange(len(slot)), rng.geometric(1 / 2.5, len(slot)))
    return Problem(rng.beta(2, 1.5, len(candidate)), rng.uniform(0.2, 1, len(candidate)), candidate, slot)


def ours(p, **options):
    solution = sfvjax.solve(p.confidence, p.candidate, p.slot, weight=p.weight, **options)
    assert solution.converged
    return jax.block_until_ready(solution.x)


def pooled(p):
    total = np.bincount(p.candidate, p.weight)
    return np.bincount(p.candidate, p.weight * p.confidence) / total, total


def with_numpy(p):
    """The same search for the multipliers, on all slots at once."""
    mean, total = pooled(p)
    first = np.flatnonzero(np.diff(p.slot, prepend=-1))
    give, lam, before = 1 / total, np.zeros(len(first)), None
    while not np.array_equal(lam, before):
        kept = mean > lam[p.slot] * give
        root = (np.add.reduceat(mean * kept, first) - 1) / np.add.reduceat(give * kept, first)
        lam, before = np.maximum(lam, root), lam
    return np.maximum(mean - lam[p.slot] * give, 0)


def with_osqp(p, linear=None):
    import osqp

    mean, total = pooled(p)
    rows = sp.csc_matrix(sp.vstack([p.sums, sp.eye(len(mean)), *([linear.A] if linear else [])]))
    lower, upper = np.zeros(rows.shape[0]), np.ones(rows.shape[0])
    if linear:
        lower[-len(linear.b) :], upper[-len(linear.b) :] = -np.inf, linear.b
    solver = osqp.OSQP()
    solver.setup(
        sp.diags(total).tocsc(),
        -total * mean,
        rows,
        lower,
        upper,
        eps_abs=1e-7,
        eps_rel=1e-7,
        max_iter=10**5,
        verbose=False,
    )
    return solver.solve(raise_error=True).x


def huber(p, x):
    import cvxpy as cp

    return p.weight @ cp.huber(x[p.candidate] - p.confidence, 0.1)


def with_clarabel(p):
    import cvxpy as cp

    x = cp.Variable(len(p.slot), bounds=[0, 1])
    cp.Problem(cp.Minimize(huber(p, x)), [p.sums @ x <= 1]).solve(cp.CLARABEL)
    return x.value


def slots():
    """The general solvers get a smaller problem, and their time is scaled up in proportion."""
    million, rows = simulated(MILLION), []
    for loss, name, peer, size in (
        (Quadratic(), "NumPy", with_numpy, MILLION),
        (Quadratic(), "OSQP", with_osqp, 100_000),
        (Huber(0.1), "CVXPY with Clarabel", with_clarabel, 10_000),
    ):
        p = simulated(size)
        theirs, y = timed(partial(peer, p), 5 if size == MILLION else 1)
        theirs *= MILLION / size
        seconds, _ = timed(partial(ours, million, loss=loss))
        x = ours(p, loss=loss)
        gap = abs(x - y).max() if loss == Quadratic() else huber(p, x).value / huber(p, y).value - 1
        assert gap < 1e-4, f"{name} disagrees by {gap}"
        rows.append((type(loss).__name__, f"{seconds:.2f}", name, f"{theirs:.2f}", f"{theirs / seconds:.1f}"))
    markdown(("Loss", "sfvjax, s", "Peer", "Peer, s", "Times faster"), rows)


def in_threes(p):
    """Slots in threes, like city, state and country: the children of a candidate sum to at most it."""
    sizes, child = np.bincount(p.slot), np.flatnonzero(p.slot % 3 < 2)
    above = p.slot[child] + 1
    parents, row = np.unique(sizes.cumsum()[above] - 1 - child % sizes[above], return_inverse=True)
    children = sp.csr_array((np.ones(len(child)), (row, child)), (len(parents), len(p.slot)))
    return Linear(children - sp.eye_array(len(p.slot), format="csr")[parents], 0)


def in_pairs(p):
    """One giant component: each candidate is exactly as probable as one of a random other slot."""
    pairs = np.random.default_rng(0).permutation(len(p.slot) // 2 * 2).reshape(2, -1)
    left, right = (sp.eye_array(len(p.slot), format="csr")[side] for side in pairs)
    return Linear(sp.vstack([left - right, right - left]), 0)


def coupled():
    p = simulated(90_000)
    linear = in_threes(p)
    (seconds, x), (theirs, y) = timed(partial(ours, p, constraints=[linear])), timed(partial(with_osqp, p, linear), 1)
    rows = [("Quadratic", f"{seconds:.2f}", f"{theirs:.1f}", f"{theirs / seconds:.1f}", f"{abs(x - y).max():.0e}")]
    for loss in (Log(), Huber(0.1)):
        seconds, _ = timed(partial(ours, p, loss=loss, constraints=[linear]), 2)
        rows.append((type(loss).__name__, f"{seconds:.1f}", "", "", ""))
    markdown(("Loss", "sfvjax, s", "OSQP, s", "Times faster", "Largest difference"), rows)


def tangled():
    rows = []
    for size in (1000, 10_000):
        p = simulated(size)
        equal = in_pairs(p)
        calls = (partial(ours, p, loss=loss, constraints=[equal]) for loss in (Quadratic(), Log(), Huber(0.1)))
        rows.append((f"{size:,}", *(f"{timed(call, 2)[0]:.2f}" for call in calls)))
    markdown(("Slots", "Quadratic, s", "Log, s", "Huber, s"), rows)


def cvxpy_layer(candidates):
    """The quadratic layer, for claims that have been pooled. It takes the root of the weight, to stay parametric."""
    import cvxpy as cp
    from cvxpylayers.jax import CvxpyLayer

    x, root, scaled = cp.Variable(candidates), cp.Parameter(candidates), cp.Parameter(candidates)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(cp.multiply(root, x) - scaled)), [x >= 0, x <= 1, cp.sum(x) <= 1])
    solver = CvxpyLayer(problem, parameters=[root, scaled], variables=[x])

    def layer(confidence, weight, mask):
        total = (weight * mask).sum(axis=1)
        return solver(total**0.5, (weight * mask * confidence).sum(axis=1) / total**0.5)[0]

    return layer


def layer():
    """A training step on 1,024 slots of 8 sources and 8 candidates: the value, and its gradient in the weights."""
    rng, shape = np.random.default_rng(0), (1024, 8, 8)
    confidence, mask, probe = rng.beta(2, 1.5, shape), rng.random(shape) < 0.4, rng.normal(size=(1024, 8))
    mask[:, 0] = True  # cvxpylayers needs a claim for every candidate.

    def own(loss):
        return lambda confidence, weight, mask: sfvjax.project(confidence, weight=weight, mask=mask, loss=loss).x

    def step(project):
        return jax.value_and_grad(lambda weight, *batch: (probe * project(batch[0], weight, batch[1])).sum())

    with jax.enable_x64():
        data = jax.device_put((rng.uniform(0.2, 1, (8, 1)), confidence, mask))
        steps = {type(loss).__name__: jax.jit(step(own(loss))) for loss in (Quadratic(), Log(), Huber(0.1))}
        steps["Quadratic, cvxpylayers"] = step(cvxpy_layer(shape[-1]))
        results = {name: timed(lambda call=call: jax.block_until_ready(call(*data))) for name, call in steps.items()}
        exact, theirs = (np.asarray(results[name][1][1]) for name in ("Quadratic", "Quadratic, cvxpylayers"))
    markdown(("Loss", "One step, ms"), [(name, f"{1000 * seconds:.1f}") for name, (seconds, _) in results.items()])
    print(f"The gradients differ by {abs(theirs - exact).max() / abs(exact).max():.0e} of the largest.\n")


def devices():
    """A million slots on JAX's default device, from NumPy arrays and inside `jit`."""
    p, rows = simulated(MILLION), []
    with jax.enable_x64():
        weight = jax.device_put(p.weight)
        for loss in (Quadratic(), Huber(0.1), Log()):

            def x(weight, confidence, loss=loss):
                return sfvjax.solve(confidence, p.candidate, p.slot, weight=weight, loss=loss).x

            data = weight, jax.device_put(p.confidence)
            calls = jax.jit(x), jax.jit(jax.grad(lambda *data: (x(*data) ** 2).sum()))
            jitted = [timed(lambda call=call, data=data: call(*data).block_until_ready())[0] for call in calls]
            rows.append((type(loss).__name__, timed(partial(ours, p, loss=loss))[0], *jitted))
    markdown((jax.devices()[0].device_kind, "From NumPy, s", "Under `jit`, s", "With the gradient, s"), rows)


if __name__ == "__main__":
    main(slots, coupled, tangled, layer, devices)
