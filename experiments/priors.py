"""Fit the defaults of `Recalibration` across the data sets, and again with each one left out."""

from dataclasses import asdict
from functools import cache
from typing import NamedTuple

import jax
import numpy as np
import polars as pl
from common import main, markdown
from tasks import KBP, LISTS, MODELS, SINGLE, Task, task

from sfvjax.evidence import Pooled, Recalibration
from sfvjax.factors.training import minimise
from sfvjax.grouping import Spellings
from sfvjax.grouping.tabulate import tabulate

NAMES = [*SINGLE, *LISTS, *KBP]
FIXED = {"order": Recalibration().order, "power": 1.0}  # No set here is ordinal, and the power is for labels to move.
COEFFICIENTS = [name for name in asdict(Recalibration()) if name not in FIXED]
MOST_QUESTIONS = 3000  # From one table. It is a tenth of this from a small pool.
POOLS = [(size, seed) for size in (3, 5) for seed in range(2)]
POOLS_WEIGHT = 0.5  # All the small pools of a set together, against the whole set.
KBP_WEIGHT = 3.0  # Nearly all its values are plainly false, so its Brier score is far smaller than the others'.
INDEPENDENT_POOLS, INDEPENDENT_WEIGHT = (3, 5, 10), 0.5  # Their sizes, and the weight of each.
RIDGE = 1e-3  # Draws each coefficient toward 0, and the saturation toward 1 nat.


class Example(NamedTuple):
    name: str
    weight: float
    options: pl.DataFrame  # The recalibration's features, with each option's `label`. "None of them" has null.


def example(name, own_task, weight, most):
    """The unlabelled model's features for an even sample of the questions that have gold."""
    table = tabulate(own_task.claims, Spellings())
    estimates = Pooled().fit(table).estimates
    options = estimates.scoring.options(estimates.assess(table, np.ones(len(table.source))))
    label = table.labels(own_task.labels)
    judged = np.unique(options.questions.of_candidate[~np.isnan(label)])
    rows = (
        Recalibration()
        .features(options)
        .with_columns(label=pl.Series(label).extend_constant(None, len(options) - len(label)))
    )
    return Example(name, weight, rows.filter(pl.col("question").is_in(judged[:: -(-len(judged) // most)].tolist())))


def independent(sources, questions=600, values=1000):
    """Simulated open answers whose errors are unrelated. No real set shows what agreement is worth then."""
    rng, shape = np.random.default_rng(sources), (sources, questions)
    is_right = rng.random(shape) < rng.uniform(0.4, 0.9, (sources, 1))
    source, question = np.indices(shape).reshape(2, -1)
    value = question * values + np.where(is_right, 0, rng.integers(1, values, shape)).ravel()
    claims = pl.DataFrame({"source": source, "entity": question, "slot": "answer", "value": value}).cast(str)
    gold = pl.DataFrame({"entity": range(questions), "slot": "answer", "value": np.arange(questions) * values})
    return Task.read(claims, gold.cast(str), by_accuracy=True)


@cache
def examples():
    whole = [example(name, task(name), KBP_WEIGHT if name in KBP else 1.0, MOST_QUESTIONS) for name in NAMES]
    small = [
        example(name, task(name).pool(*pool), POOLS_WEIGHT / len(POOLS), MOST_QUESTIONS // 10)
        for name in (*MODELS, *KBP)
        for pool in POOLS
    ]
    simulated = [example("simulated", independent(n), INDEPENDENT_WEIGHT, MOST_QUESTIONS) for n in INDEPENDENT_POOLS]
    return whole + small + simulated


def brier(theta, features, is_true, weight):
    """The weighted Brier score over each question's options. Spellings of a true answer count as one option."""
    probability = jax.numpy.exp(Recalibration().score(dict(zip(COEFFICIENTS, theta, strict=True)) | FIXED, features))

    def by_question(values):
        return jax.ops.segment_sum(values, features["question"], len(weight))

    squared_error = (1 - by_question(probability * is_true)) ** 2 + by_question((probability * ~is_true) ** 2)
    return weight @ squared_error + RIDGE * theta @ theta


def fit(left_out=None):
    used = [each for each in examples() if each.name != left_out]
    rows = pl.concat(each.options.with_columns(example=number) for number, each in enumerate(used))
    rows = rows.with_columns(question=pl.struct("example", "question").rank("dense").cast(int) - 1)
    is_true = rows.select(pl.col("label").fill_null(1 - pl.max("label").over("question")) == 1).to_series().to_numpy()
    sizes = [each.options["question"].n_unique() for each in used]
    weight = np.repeat([each.weight / size for each, size in zip(used, sizes, strict=True)], sizes)
    features = {column.name: column.to_numpy() for column in rows.drop("label")}
    theta, converged = minimise(brier, len(COEFFICIENTS), features, is_true, weight)
    assert converged
    return Recalibration(**dict(zip(COEFFICIENTS, theta.round(2).tolist(), strict=True)))


def defaults():
    """The fit on all the sets, which `Recalibration` should have as its defaults."""
    fitted = asdict(fit())
    markdown(("Coefficient", "Fitted", "Default"), [(k, v, getattr(Recalibration(), k)) for k, v in fitted.items()])


@cache
def left_out(name):
    """`auto`'s evidence, with a recalibration that has seen nothing of this set."""
    return Pooled(priors={"recalibration": fit(name)})


if __name__ == "__main__":
    main(defaults)
