"""A user's program, which mypy checks and nothing runs: public names have types, and parts fit their protocols."""

from typing import assert_type

import polars as pl

import sfvjax
from sfvjax import constraints, decide, evidence, grouping, losses, metrics, types, weights
from sfvjax.metrics.clusters.partition import Ceaf

result = sfvjax.aggregate("claims.csv", decision="top", constraints=["exclusion", constraints.AtMost("parents", 2)])
assert_type(result, sfvjax.Result)
assert_type(result.values, pl.DataFrame)
assert_type(result.model.decision, decide.Threshold)
assert_type(result.notes[0].kind, sfvjax.notes.Kind)
assert_type(sfvjax.solve([1.0], [0], [0], loss=sfvjax.losses.Huber()), sfvjax.Solution)
assert_type(sfvjax.__version__, str)
assert_type(sfvjax.aggregate_spans("spans.csv").tags(), dict[str, list[str]])
assert_type(sfvjax.aggregate_clusters(["a.conll", "b.conll"]), sfvjax.FusedClusters)
misspelt = sfvjax.agregate  # type: ignore[attr-defined]
wrong_kind = sfvjax.aggregate("claims.csv", decision=losses.Log())  # type: ignore[arg-type]

groupings: list[grouping.Grouping] = [grouping.Exact(), grouping.Spellings()]
value_types: list[types.ValueType] = [types.Number(), types.Money(), types.Ordinal(), types.Date()]
unfitted: list[evidence.Evidence] = [evidence.Pooled(), evidence.Learned()]
supervised: evidence.SupervisedEvidence = evidence.Learned()
fitted: list[evidence.EvidenceModel] = [evidence.ByClaim(), evidence.Pooled().restore()]
weighting: weights.Weighting = weights.Uniform()
slotwise: list[weights.SlotwiseWeighting] = [weights.InverseRank(), weights.QuadraticPenalty()]
every_loss: list[losses.Loss] = [losses.Quadratic(), losses.Huber(), losses.Log()]
decisions: list[decide.Decision] = [decide.Top(), decide.Threshold(), decide.ExpectedF(), decide.Precision()]
trainable: constraints.TrainableConstraint = constraints.ListBound()
nesting: constraints.NestingConstraint = constraints.Hierarchy("places.csv")
others: list[constraints.Constraint] = [
    constraints.AtMost("a", 1),
    constraints.ExactlyOne("a"),
    constraints.Excludes("a", "b"),
    constraints.Exclusion(),
    constraints.Facts("facts.csv"),
    constraints.Implies("a", "b"),
    constraints.Inverse("a", "b"),
    constraints.Linear([[1]], 1),
    constraints.NoOverlap(),
    constraints.Order("a", "b"),
    constraints.Symmetric("a"),
]
slot_metrics: list[metrics.Metric] = [metrics.evaluation.f1, metrics.evaluation.brier, metrics.evaluation.log_loss]
cluster_metric: metrics.ClusterMetric = Ceaf(lambda shared, key_size, response_size: shared)
