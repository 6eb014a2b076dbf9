"""Small inputs, oracles and a way to run the commands, shared by the tests."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import scipy.sparse as sp
from forked import can_fork, run_module

import sfvjax

ROOT = Path(__file__).resolve().parent.parent


def claims(*rows):
    """A claim table from rows such as "source entity slot value 0.9"; the confidence may be left out."""
    cells = [[*row.split(), "1"][:5] for row in rows]
    frame = pl.DataFrame(cells, ["source", "entity", "slot", "value", "confidence"], orient="row")
    return frame.cast({"confidence": float})


def gold(*rows):
    return pl.DataFrame([row.split() for row in rows], ["entity", "slot", "value"], orient="row")


def probabilities(result):
    return dict(zip(result.values["value"], result.values["probability"], strict=True))


def accepted(result):
    return set(result.values.filter("accepted")["value"])


def kinds(result):
    return {note.kind for note in result.notes}


def command(module, *arguments, cwd, env=None):
    """With an `env`, it runs in a new interpreter."""
    module, arguments = f"sfvjax.{module}", list(map(str, arguments))
    if env is None and can_fork(arguments):
        return run_module(module, arguments, cwd)
    line = [sys.executable, "-m", module, *arguments]
    return subprocess.run(line, cwd=cwd, env=env, capture_output=True, text=True)


@dataclass
class Problem:
    """Random arguments for `solve`, with indices in no order."""

    confidence: np.ndarray
    weight: np.ndarray
    candidate: np.ndarray
    slot: np.ndarray
    bound: np.ndarray

    @classmethod
    def random(cls, seed, slots=12, largest=9):
        rng = np.random.default_rng(seed)
        slot = rng.permutation(np.repeat(np.arange(slots), rng.integers(1, largest, slots)))
        candidate = rng.permutation(np.repeat(np.arange(len(slot)), rng.integers(1, 5, len(slot))))
        size = len(candidate)
        return cls(rng.random(size), rng.uniform(0.1, 2, size), candidate, slot, rng.uniform(0.3, 2.5, slots))

    def solve(self, **options):
        arguments = {"confidence": self.confidence, "weight": self.weight, "bound": self.bound, **options}
        return sfvjax.solve(candidate=self.candidate, slot=self.slot, **arguments)

    @property
    def sums(self):
        where = self.slot, np.arange(len(self.slot))
        return sp.csr_matrix((np.ones(len(self.slot)), where), (len(self.bound), len(self.slot)))

    def objective(self, name, x):
        """The objective in CVXPY's terms, written without reference to sfvjax.losses."""
        import cvxpy as cp

        at, c = x[self.candidate], self.confidence
        if name == "log":
            return -(self.weight * c) @ cp.log(at) - (self.weight * (1 - c)) @ cp.log(1 - at)
        terms = {
            "quadratic": cp.square(at - c),
            "huber": cp.huber(at - c, 0.1),
            "absolute": cp.abs(at - c),
            "quartic": cp.power(at - c, 4),
        }
        return self.weight @ terms[name]

    def oracle(self, name, extra=lambda x: []):
        """The minimiser and the minimum, from Clarabel or, for a linear program, HiGHS."""
        import cvxpy as cp

        x = cp.Variable(len(self.slot))
        constraints = [x >= 0, x <= 1, self.sums @ x <= self.bound, *extra(x)]
        tight = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-12 if name == "quadratic" else 1e-8)
        solver = {"solver": cp.SCIPY} if name == "absolute" else {"solver": cp.CLARABEL, **tight}
        minimum = cp.Problem(cp.Minimize(self.objective(name, x)), constraints).solve(**solver)
        return x.value, minimum


def absolute(x, confidence):
    return abs(x - confidence)


def quartic(x, confidence):
    return (x - confidence) ** 4


class Halved:
    """It pools claims, since its derivative is affine in the confidence, but its minimiser is half of their mean."""

    pools_claims = True

    def __call__(self, x, confidence):
        return (x - confidence / 2) ** 2


def losses():
    from sfvjax.losses import Huber, Log, Quadratic

    return {
        "quadratic": Quadratic(),
        "huber": Huber(0.1),
        "log": Log(),
        "absolute": absolute,
        "quartic": quartic,
    }


def json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)
