"""Solve every slot on its own, under its bound alone."""

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import jax
import numpy as np

from sfvjax.losses import Quadratic
from sfvjax.solver.arrays import Array, on_host
from sfvjax.solver.problem import Problem
from sfvjax.solver.separate import blocks
from sfvjax.solver.separate.layout import is_sorted
from sfvjax.solver.separate.projection import project

PART_CLAIMS = 2**20
# The threads start on first use and then stay, since each has its own pool of freed memory.
_THREADS = ThreadPoolExecutor(min(os.cpu_count() or 1, 16), "sfvjax")


def minimise(p: Problem) -> tuple[Array, Array]:
    """The minimiser, float[candidates], and whether every slot converged.

    A large problem whose indices ascend is cut into parts of whole slots. They run on several threads, and
    each reuses the memory of the one before.
    """
    large = on_host(p.confidence) and len(p.candidate) > PART_CLAIMS
    if not (large and is_sorted(p.slot) and is_sorted(p.candidate)):
        return _whole(p)
    parts = -(-len(p.candidate) // (2 * PART_CLAIMS)) * 2
    cuts = p.slot[p.candidate[len(p.candidate) * np.arange(1, parts) // parts]]
    x = np.empty(len(p.slot), p.confidence.dtype)

    def run(slots: tuple[int, int]) -> bool:
        own = slice(*np.searchsorted(p.slot, slots))
        claims = slice(*np.searchsorted(p.candidate, [own.start, own.stop]))
        indices = p.candidate[claims] - own.start, p.slot[own] - slots[0]
        part = Problem(p.loss, p.confidence[claims], p.weight[claims], *indices, p.bound[slice(*slots)])
        with jax.enable_x64(x.dtype == np.float64):  # A new thread does not inherit it.
            x[own], converged = _whole(part)
        return bool(converged)

    return x, all(list(_THREADS.map(run, pairwise(np.unique([0, *cuts, len(p.bound)])))))


def _whole(problem: Problem) -> tuple[Array, Array]:
    p = problem.pooled()
    if not len(p.slot):
        return p.confidence, True
    if type(p.loss) is Quadratic:
        return project(p.confidence, p.weight, p.slot, p.bound)
    return blocks.minimise(p.loss, p.confidence, p.weight, p.candidate, p.slot, p.bound)
