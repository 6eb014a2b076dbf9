"""Fit a method without labels, from what the partitions report. The steps are those of `sfvjax.fit`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

from sfvjax.constraints import ListBound
from sfvjax.data.claims import Claims
from sfvjax.data.table import sample_stride
from sfvjax.decide import Threshold, Top
from sfvjax.distributed import tasks
from sfvjax.evidence.pooled import pool
from sfvjax.evidence.pooled.model import Pooled
from sfvjax.fusion.fit import EVEN
from sfvjax.grouping.tabulate import tabulate
from sfvjax.method import Method
from sfvjax.weights import Fixed, Uniform, feedback

Everywhere = Callable[..., list[Any]]  # Runs a task, with further arguments, on every partition.
_UNLABELLED = {"type": pl.String(), "is_list": pl.Boolean(), "probability": pl.Float64(), "label": pl.Float64()}


def fit(method: Method, everywhere: Everywhere, list_slots: frozenset[str]) -> tuple[Method, list[str]]:
    """The method with nothing left to fit, and notes on its fallbacks."""
    notes = []
    if isinstance(method.evidence, Pooled) and method.evidence.fitted is None:
        sample = tabulate(Claims(_sample(method, everywhere), list_slots), method.grouping)
        method = replace(method, evidence=pool.fit(method.evidence, sample))
    if isinstance(method.weights, Uniform):
        method = replace(method, weights=EVEN)
    elif not isinstance(method.weights, Fixed):
        notes.append("The sources have no feedback, so their weights are bootstrapped from the unweighted result.")
        tallies = pl.concat(everywhere(tasks.tally, replace(method, weights=EVEN)))
        totals = tallies.group_by("source", "type").sum().sort("source", "type")
        method = replace(method, weights=feedback.fit(method.weights, totals))
    if list_slots and ListBound() in method.constraints:
        notes.append("No list-valued slot has training labels: each is bounded by its mean list length.")
    if list_slots and isinstance(method.decision, Top):
        notes.append("No list-valued slot has training labels: list values are accepted above 0.5.")
    blind = isinstance(method.decision, Threshold | Top)  # These two do not look at the probabilities.
    candidates = pl.DataFrame() if blind else pl.concat(everywhere(tasks.probabilities, method))
    return replace(method, decision=method.decision.fit(candidates, pl.DataFrame(schema=_UNLABELLED))), notes


def _sample(method: Method, everywhere: Everywhere) -> pl.DataFrame:
    """The rows that `Table.sample` would keep of the whole table."""
    stride = sample_stride(sum(everywhere(tasks.count_claims, method)), pool.MAX_CLAIMS)
    rows = pl.concat(everywhere(tasks.sample, stride))
    return rows if len(rows) else pl.concat(everywhere(tasks.sample, 1))
