"""Fit the defaults of `Recalibration` across the data sets, and again with each one left out."""

from dataclasses import asdict
from functools import cache
from typing import NamedTuple

import jax
import numpy as np
import polars as pl
from common import main, markdown
from sfvjax.evidence.recalibration import (
    CalibrationFeatures,
    CandidateFeatures,
    QuestionFeatures,
    calibration_features,
    recalibrate,
)
from tasks import KBP, LISTS, MODELS, SINGLE, Task, task

from sfvjax.evidence import Pooled, Recalibration
from sfvjax.evidence.likelihood import posterior
from sfvjax.evidence.observations import Observations
from sfvjax.evidence.training import fit_by_lbfgs
from sfvjax.grouping import Spellings
from sfvjax.grouping.tabulate import tabulate

NAMES = [*SINGLE, *LISTS, *KBP]
COEFFICIENTS = list(asdict(Recalibration()))
MOST_QUESTIONS = 3000  # From one table. It is a tenth of this from a small pool.
POOLS = [(size, seed) for size in (3, 5) for seed in range(2)]
POOLS_WEIGHT = 0.5  # All the small pools of a set together, against the whole set.
KBP_WEIGHT = 3.0  # Nearly all its values are plainly false, so its Brier score is far smaller than the others'.
INDEPENDENT_POOLS, INDEPENDENT_WEIGHT = (3, 5, 10), 0.5  # Their sizes, and the weight of each.
RIDGE = 1e-3  # Draws each coefficient toward 0, and the saturation toward 1 nat.


class Example(NamedTuple):
    name: str
    weight: float
    features: CalibrationFeatures
    label: np.ndarray


def example(name, own_task, weight, most):
    """The unlabelled model's features for an even sample of the questions that have gold."""
    table = tabulate(own_task.claims, Spellings())
    estimates = Pooled().fit(table).estimates
    observations = Observations(estimates.panel, table, np.ones(len(table.source)))
    truth = posterior(estimates.arrays, observations)
    candidates, questions = calibration_features(observations, estimates.arrays, truth, estimates.traits)
    label = table.labels(own_task.labels)
    judged = np.unique(candidates.question[~np.isnan(label)])
    chosen = judged[:: -(-len(judged) // most)]
    kept = np.isin(candidates.question, chosen)
    candidates = candidates._replace(question=np.searchsorted(chosen, candidates.question))
    features = CalibrationFeatures(
        CandidateFeatures(*(array[kept] for array in candidates)), QuestionFeatures(*(a[chosen] for a in questions))
    )
    return Example(name, weight, features, label[kept])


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


def brier(theta, features, label, weight):
    """The weighted Brier score over each question's options. Spellings of a true answer count as one option."""
    probability = recalibrate(dict(zip(COEFFICIENTS, theta, strict=True)), features)

    def by_question(values):
        return jax.ops.segment_sum(values, features.candidates.question, len(weight))

    is_found, none = by_question(label) > 0, 1 - by_question(probability)
    on_truth = by_question(probability * label) + none * ~is_found
    squared_error = (1 - on_truth) ** 2 + by_question((probability * (1 - label)) ** 2) + (none * is_found) ** 2
    return weight @ squared_error + RIDGE * theta @ theta


def fit(left_out=None):
    used = [each for each in examples() if each.name != left_out]
    sizes = [len(each.features.questions.log_none) for each in used]
    renumbered = [
        each.features.candidates._replace(question=each.features.candidates.question + offset)
        for each, offset in zip(used, np.cumsum([0, *sizes[:-1]]), strict=True)
    ]
    features = CalibrationFeatures(
        CandidateFeatures(*map(np.concatenate, zip(*renumbered, strict=True))),
        QuestionFeatures(*map(np.concatenate, zip(*(each.features.questions for each in used), strict=True))),
    )
    label = np.concatenate([each.label for each in used])
    weight = np.repeat([each.weight / size for each, size in zip(used, sizes, strict=True)], sizes)
    theta, converged = fit_by_lbfgs(brier, len(COEFFICIENTS), features, label, weight)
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
