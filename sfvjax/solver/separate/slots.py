"""Solve every slot on its own, under its bound alone."""

from itertools import pairwise

import jax
import numpy as np

from sfvjax._util.threads import each
from sfvjax.solver.arrays import Array, on_host
from sfvjax.solver.problem import Problem
from sfvjax.solver.separate import blocks, projection
from sfvjax.solver.separate.layout import is_sorted
from sfvjax.solver.solution import Status, worst

PART_CLAIMS = 2**20


def minimise(problem: Problem) -> tuple[Array, Status]:
    """The minimiser, float[candidates].

    A large problem whose indices ascend is cut into parts of whole slots. They run on several threads, and
    each reuses the memory of the one before.
    """
    claims = len(problem.candidate)
    large = on_host(problem.confidence) and claims > PART_CLAIMS
    if not (large and is_sorted(problem.slot) and is_sorted(problem.candidate)):
        return _minimise_whole(problem)

    parts = 2 * -(-claims // (2 * PART_CLAIMS))  # An even number, so that two cores finish together.
    cuts = problem.slot[problem.candidate[claims * np.arange(1, parts) // parts]]
    slot_ranges = pairwise(np.unique([0, *cuts, len(problem.bound)]))
    x = np.empty(len(problem.slot), problem.confidence.dtype)

    def solve_part(slot_range: tuple[int, int]) -> Status:
        candidates, part = _part(problem, *slot_range)
        with jax.enable_x64(x.dtype == np.float64):  # A new thread does not inherit it.
            x[candidates], status = _minimise_whole(part)
        return status

    return x, worst(each(solve_part, slot_ranges), like=x)


def _part(problem: Problem, first_slot: int, end_slot: int) -> tuple[slice, Problem]:
    """Where the candidates of a range of slots lie, and their problem."""
    candidates = slice(*np.searchsorted(problem.slot, [first_slot, end_slot]))
    claims = slice(*np.searchsorted(problem.candidate, [candidates.start, candidates.stop]))
    return candidates, Problem(
        loss=problem.loss,
        confidence=problem.confidence[claims],
        weight=problem.weight[claims],
        candidate=problem.candidate[claims] - candidates.start,
        slot=problem.slot[candidates] - first_slot,
        bound=problem.bound[first_slot:end_slot],
    )


def _minimise_whole(problem: Problem) -> tuple[Array, Status]:
    problem = problem.pooled()
    if not len(problem.slot):
        return problem.confidence, Status(np.True_, residual=np.zeros((), problem.bound.dtype), iterations=np.int32(0))
    if problem.is_quadratic:
        return projection.minimise(problem.confidence, problem.weight, problem.slot, problem.bound)
    return blocks.minimise(problem)
