"""Conformance checks for each kind of part. The built-in parts pass them all, under every preset.

Each check raises `AssertionError` with the property that failed. Each runs the part among the others of the `preset`
that you name, and requires a result that does not depend on the order of the rows. The references are SciPy's linear
programming and finite differences, which share no code with the solver.

A check that takes `claims` uses simulated ones by default. Where the preset needs labels, the values that `auto`
accepts stand in for them.
"""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import MISSING, astuple, fields, is_dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import polars as pl
import scipy.sparse as sp
from scipy.optimize import linprog

from sfvjax import method as methods
from sfvjax._util.parts import name_of, promises
from sfvjax.constraints import Constraint, Exclusion, Linear
from sfvjax.constraints.coherence import gather
from sfvjax.data.claims import Claims, Gold
from sfvjax.data.layout import SLOT
from sfvjax.data.table import ClaimTable
from sfvjax.decide import Decision, Threshold
from sfvjax.errors import SfvjaxWarning
from sfvjax.evidence import Evidence, EvidenceModel, PooledModel
from sfvjax.factors import Factor, Options
from sfvjax.factors.parameters import Features, score
from sfvjax.fusion.dataset import InMemory, Training
from sfvjax.fusion.fit import fit, needs_labels
from sfvjax.fusion.fused import Fused
from sfvjax.grouping import Grouping
from sfvjax.grouping.tabulate import tabulate
from sfvjax.io.simulate import simulate
from sfvjax.io.tables.reader import TableLike
from sfvjax.losses import Loss
from sfvjax.method import Method
from sfvjax.metrics import ClusterMetric, Metric
from sfvjax.metrics.clusters.api import score_clusters
from sfvjax.pipeline.aggregate import aggregate
from sfvjax.pipeline.result import Result, fuse
from sfvjax.report.files import ALWAYS_WRITTEN, LOCALLY_WRITTEN
from sfvjax.shapes.protocol import SearchingShape, Shape
from sfvjax.shapes.table import Table
from sfvjax.solver import solve
from sfvjax.solver.objective import promises_to_be_frozen
from sfvjax.types import ValueType
from sfvjax.types.readings import parse_values
from sfvjax.types.replies.pairs import similarities
from sfvjax.types.replies.similarity import AGREEMENT, Similarity
from sfvjax.weights import Weighting

__all__ = [
    "check_cluster_metric",
    "check_constraint",
    "check_decision",
    "check_evidence",
    "check_factor",
    "check_grouping",
    "check_loss",
    "check_metric",
    "check_shape",
    "check_similarity",
    "check_value_type",
    "check_weighting",
]

_ENTITIES = 10  # In the simulated claims.
_ENTITIES_ALONE = 3  # So many are also fused one at a time.
_SINGLE_PRECISION = 1e-3  # A neural network's output varies so much with its batch.
_ROUNDING = 1e-9
_SAME_RESULT = 1e-5  # Two runs of the solver may differ by this much.
_POLE_MARGIN = 1e-12  # A loss is not evaluated nearer than this to 0 or 1.
_DIRECTIONS, _STEP_LENGTHS, _OPTIMALITY = 10, (1e-4, 1e-2, 0.3), 1e-6
_DIFFERENCE_STEP, _GRADIENT_RTOL, _GRADIENT_ATOL = 1e-4, 0.02, 1e-7


def check_shape(
    shape: Shape | SearchingShape, data: Any, gold: Any = None, *, preset: str | None = None, seed: int = 0
) -> None:
    """Valid claims; output that depends on no order; settings that a model keeps; and gold and corrections that fit.

    The order of the sources is tried only if `data` is a dict of them. That is the only check of a `SearchingShape`.

    >>> from sfvjax.shapes import Records
    >>> replies = {"a": [{"id": 1, "total": 5}], "b": [{"id": 1, "total": 5}], "c": [{"id": 1, "total": "?"}]}
    >>> check_shape(Records(no_answer=["?"]), replies, gold=[{"id": 1, "total": 5}])
    """
    if not isinstance(shape, SearchingShape):
        _check_claims(shape.encode(data), shape)
    result = fuse(data, shape=shape, preset=preset)
    output = _output(result)
    backwards = dict(reversed(list(data.items()))) if isinstance(data, Mapping) else data
    again = fuse(backwards, shape=shape, preset=preset)
    _require(_output(again) == output, "The output depends on the order of the sources, or on chance.")
    if isinstance(shape, SearchingShape):
        return

    claims = shape.encode(data)
    shuffled = replace(claims, rows=claims.rows.sample(fraction=1, shuffle=True, seed=seed), shape=result.shape)
    again = fuse(shuffled, shape=result.shape, preset=preset)
    _require(_output(again) == output, "The output depends on the order of the claims.")
    _check_stored_settings(result, data, shape, output)
    _check_corrections(result, data, shape)
    if gold is not None:
        own = result.shape.encode_gold(gold, None)
        is_shared = own is None or len(own.rows.join(result.values, on=[*SLOT, "value"], how="semi")) > 0
        _require(is_shared, "No value of the gold is claimed. `encode_gold` must spell it as `encode` does.")
        result.score(gold)


def check_grouping(
    grouping: Grouping, claims: TableLike | None = None, *, preset: str = "paper", seed: int = 0
) -> None:
    """Groups that depend only on the spellings of their own slot, and not on the order of those.

    >>> check_grouping(lambda spellings: spellings["value"].cast(str).str.to_lowercase())
    """
    read = _claims(claims, (), seed)
    method = _method(preset, grouping=grouping)
    table = _fuse_in_any_order(read, method, seed).table
    backwards = tabulate(read, lambda spellings: pl.Series(method.grouping(spellings.reverse())).reverse())
    _require(_groups(backwards) == _groups(table), "The groups depend on the order of the spellings.")
    for alone in _some_entities(read, seed):
        _require(_groups(tabulate(alone, method.grouping)) <= _groups(table), "A slot's groups depend on other slots.")


def check_value_type(value_type: ValueType, texts: Sequence[str]) -> None:
    """Readings that depend on their own text alone, and that each have one number or rank. Give some that parse.

    >>> check_value_type(lambda texts: texts.str.to_lowercase().to_frame("reading"), ["Yes", "yes", "No"])
    """
    rows = pl.DataFrame({"slot": "value", "value": list(texts)})
    read = parse_values(rows, {"value": value_type})
    _require(read["reading"].count() > 0, "None of the texts parses.")
    alone = pl.concat(parse_values(row, {"value": value_type}) for row in rows.iter_slices(1))
    _require(alone.equals(read), "A text's reading depends on the other texts.")
    meanings = read.select("reading", "number", "rank").unique()
    _require(meanings["reading"].is_unique().all(), "Equal readings must have equal numbers and ranks.")


def check_similarity(similarity: Similarity, texts: Sequence[str]) -> None:
    """A number for each pair of these texts that depends on that pair alone, and by which each text agrees with itself.

    >>> check_similarity(lambda pairs: pairs["reply"] == pairs["other"], ["It is Lyon.", "Paris"])
    """
    pairs = pl.DataFrame({"reply": list(texts)}).join(pl.DataFrame({"other": list(texts)}), how="cross")
    pairs = pairs.with_columns(question=pl.lit(None, pl.String), are_versions=False)
    together = similarities(pairs, similarity)
    alone = np.concatenate([similarities(pair, similarity) for pair in pairs.iter_slices(1)])
    _require(np.allclose(alone, together, atol=_SINGLE_PRECISION), "A pair's similarity depends on the other pairs.")
    _require((together[pairs["reply"] == pairs["other"]] > AGREEMENT).all(), "A text must agree with itself.")


def check_evidence(
    evidence: Evidence | EvidenceModel,
    claims: TableLike | None = None,
    *,
    list_slots: Sequence[str] = (),
    preset: str = "paper",
    seed: int = 0,
) -> None:
    """Valid terms, and a fitted model that gives an entity the same probabilities alone as in a batch.

    >>> from sfvjax.evidence import Terms
    >>> check_evidence(lambda claims: Terms(claims.table.confidence**2, claims.weight, claims.table.candidate))
    """
    read = _claims(claims, list_slots, seed)
    fused = _fuse_in_any_order(read, _method(preset, evidence=evidence), seed)
    table, terms = fused.table, fused.inference.terms
    _require(terms.contribution.shape == table.source.shape, "`contribution` must have a number for each claim.")
    _require(terms.trust.shape == table.claim.shape, "`trust` must have a number for each input row.")
    for alone in _some_entities(read, seed):
        in_batch = fused.values.filter(entity=alone.rows["entity"][0])["evidence"]
        by_itself = _fuse(alone, fused.model).values["evidence"]
        _require(
            np.allclose(by_itself, in_batch, atol=_ROUNDING),
            "An entity's evidence depends on the other claims. Estimate in `fit`, and look sources up by name.",
        )


def check_factor(
    factor: Factor,
    claims: TableLike | None = None,
    *,
    list_slots: Sequence[str] = (),
    types: Mapping[str, ValueType | str] | None = None,
    seed: int = 0,
) -> None:
    """Valid features that depend on one entity alone; a score that is 0 with its parameters; and right gradients.

    The factor is also trained, on labels that stand in for true ones.

    >>> from sfvjax.factors import Sources
    >>> check_factor(Sources())
    """
    read, rng = _claims(claims, list_slots, seed), np.random.default_rng(seed)
    model = aggregate(read, types=types, factors=[factor], train_gold=_stand_in_labels(read)).model
    assert isinstance(model.evidence, PooledModel)
    estimates = model.evidence.estimates

    def options_of(claims: Claims) -> Options:
        table = model.apply(claims).inference.claimed
        return estimates.scoring.options(estimates.assess(table, np.ones(len(table.source))))

    options = options_of(read)
    features = Features.of(factor, options)
    _require(len(features), "It has no features for these claims. Give some that it applies to.")
    _require(np.isin(features.option, np.arange(len(options))).all(), "An `option` is not among the options.")
    drawn = {
        name: replace(own, values=rng.normal(own.centre, factor.priors[name].spread, len(own.cells)).tolist())
        for name, own in estimates.scoring.parameters[name_of(factor)].items()
    }
    _check_score(factor, {name: own.array[own.places(features)] for name, own in drawn.items()}, features, rng)

    in_batch, _ = score([factor], {name_of(factor): drawn}, options)
    for alone in _some_entities(read, seed):
        by_itself, _ = score([factor], {name_of(factor): drawn}, options_of(alone))
        is_own = (options.frame["entity"] == alone.rows["entity"][0]).to_numpy()
        _require(np.allclose(by_itself, in_batch[is_own], atol=_SAME_RESULT), "A score depends on other entities.")


def check_weighting(weighting: Weighting, seed: int = 0, *, preset: str = "paper") -> None:
    """Finite weights that are not negative, not all zero, and independent of the order of the sources.

    >>> check_weighting(lambda feedback: 0.1 + feedback["precision"])
    """
    method, rng = _method(preset, weights=weighting), np.random.default_rng(seed)
    weigh = method.weights
    if not isinstance(weigh, Weighting):
        raise AssertionError("A weighting must be a function of the feedback.")
    precision = [0.0, 1.0, 0.5, 0.5, *rng.random(2)]  # The extremes, and a tie.
    feedback = pl.DataFrame(
        {
            "source": list("abcdef"),
            "responses": rng.integers(1, 100, len(precision)),
            "precision": precision,
            "penalty": [1.0, 0.0, *rng.random(4)],
        }
    )
    weights = np.asarray(weigh(feedback), float)
    _require(weights.shape == (len(feedback),), "The weighting must return one weight for each row of the feedback.")
    _require(np.isfinite(weights).all() and weights.min() >= 0 < weights.max(), "Weights must be finite and >= 0.")
    backwards = np.asarray(weigh(feedback.reverse()), float)[::-1]
    _require(np.allclose(weights, backwards), "The weights depend on the order of the sources.")
    if promises(weigh, "is_uniform"):
        _require((weights == 1).all(), "The weighting promises `is_uniform`, but not every weight is 1.")
    _fuse_in_any_order(_claims(None, (), seed), method, seed)


def check_loss(loss: Loss, seed: int = 0, *, preset: str = "paper") -> None:
    """Convexity and its promises; then feasibility, optimality and gradients, with and without coupling.

    >>> from sfvjax.losses import Quadratic
    >>> check_loss(Quadratic())
    """
    method, rng = _method(preset, loss=loss), np.random.default_rng(seed)
    _check_shape_of_loss(method.loss)
    if promises_to_be_frozen(method.loss):
        _require(_is_frozen(method.loss), "The loss promises `is_frozen`, but it or one of its fields can change.")
    slots, per_slot = 6, 3
    slot = np.repeat(np.arange(slots), per_slot)
    candidate = np.repeat(np.arange(len(slot)), rng.integers(1, 4, len(slot)))
    confidence = rng.uniform(0.05, 0.95, len(candidate))
    # No candidate may be much more probable than its counterpart in the next slot.
    shape = len(slot) - per_slot, len(slot)
    chain = Linear(sp.eye_array(*shape) - sp.eye_array(*shape, k=per_slot), 0.05)
    for rows in ([], [chain]):
        _check_solution(method.loss, confidence, candidate, slot, np.ones(slots), rows, rng)
    _fuse_in_any_order(_claims(None, (), seed), method, seed)


def check_constraint(
    constraint: Constraint,
    claims: TableLike,
    *,
    list_slots: Sequence[str] = (),
    loss: Loss | None = None,
    preset: str = "paper",
    seed: int = 0,
) -> None:
    """Feasibility, optimality and gradients, beside `Exclusion`, on a small table of claims.

    The claims must give the constraint something to do: it has to move some probability.

    >>> from sfvjax.constraints import Excludes
    >>> claims = pl.DataFrame({"source": "a", "entity": "Ada", "slot": ["child", "parent"], "value": "Anne"})
    >>> check_constraint(Excludes("child", "parent"), claims)
    """
    read, rng = _claims(claims, list_slots, seed), np.random.default_rng(seed)
    tested = methods.resolved({"constraints": constraint})["constraints"]
    others = [] if Exclusion() in tested else [Exclusion()]
    fused = _fuse_in_any_order(read, _method(preset, loss=loss, constraints=[*others, *tested]), seed)
    without = _fuse(read, _method(preset, loss=loss, constraints=others))
    _require(not np.allclose(fused.x, without.x), "The constraint changes nothing here. Give claims that violate it.")
    table, coherence = fused.table, fused.inference.beliefs.coherence
    for rows in coherence.rows:
        _require((rows.A @ fused.verdicts.holds <= rows.b + _ROUNDING).all(), "The decisions violate the constraint.")
    if all(promises(part, "within_entity") for part in tested):
        _check_within_entity(read, fused, seed)
    for part in (part for part in tested if promises(part, "needs_only_slots")):
        _check_needs_only_slots(part, table)
    # The gradient has a kink where confidences tie or reach 0 or 1, so they are moved off those points.
    confidence = 0.02 + 0.96 * table.confidence + rng.uniform(-0.01, 0.01, len(table.confidence))
    _check_solution(fused.model.loss, confidence, table.candidate, table.slot, coherence.bound, coherence.rows, rng)


def check_decision(decision: Decision, *, preset: str = "paper", seed: int = 0) -> None:
    """A `Threshold` that is independent of the order of the candidates, with labels and without.

    >>> from sfvjax.decide import Precision
    >>> check_decision(Precision(0.8))
    """
    claims, gold = simulate(_ENTITIES, seed=seed)
    method = _method(preset, decision=decision)
    model = _fuse(claims, replace(method, decision=Threshold())).model
    dataset = InMemory(tabulate(claims, model.grouping))
    candidates = dataset.candidates(model)
    labelled = Training(dataset, gold, dataset).labelled_candidates(model)
    for labels in (labelled, labelled.clear()):
        forwards = method.decision.fit(candidates, labels)
        backwards = method.decision.fit(candidates.reverse(), labels.reverse())
        _require(isinstance(forwards, Threshold), "`fit` must return a Threshold.")
        same = np.allclose(forwards(dataset.table.slots), backwards(dataset.table.slots))
        _require(same, "The thresholds depend on the order of the candidates.")
        if promises(method.decision, "is_fixed", about="fit"):
            blind = method.decision.fit(candidates.clear(), labels.clear())
            _require(blind == forwards, "The decision promises `is_fixed`, but its thresholds depend on the data.")


def check_metric(metric: Metric, seed: int = 0, *, preset: str = "paper") -> None:
    """A finite score, or a mapping of scores, that is independent of the order of the values.

    >>> check_metric(lambda evaluation: evaluation.judged["correct"].mean())
    """
    claims, gold = simulate(_ENTITIES, seed=seed)
    labels = gold if needs_labels(methods.preset(preset)) else None
    evaluation = aggregate(claims, preset=preset, train_gold=labels).evaluate(gold.table)
    forwards = _numbers(metric(evaluation))
    backwards = _numbers(metric(replace(evaluation, values=evaluation.values.reverse())))
    _require(forwards.size > 0 and np.isfinite(forwards).all(), "The metric must return finite numbers.")
    _require(np.allclose(forwards, backwards), "The metric depends on the order of the values.")


def check_cluster_metric(metric: ClusterMetric, seed: int = 0) -> None:
    """Scores from 0 to 1 that are 1 for a perfect response, whatever the clusters are called. It takes no preset.

    >>> from sfvjax.metrics import Credit
    >>> def found(overlap):
    ...     return [Credit(side.sums(overlap.shared), side.size) for side in (overlap.key, overlap.response)]
    >>> check_cluster_metric(found)
    """

    def scores(key: np.ndarray, response: np.ndarray) -> np.ndarray:
        rates = score_clusters(key, response, metrics={"checked": metric})["checked"]
        return np.array([rates["recall"], rates["precision"]], float)

    rng, items, clusters = np.random.default_rng(seed), 60, 12
    key = rng.integers(clusters, size=items)
    response = np.where(np.arange(items) < items / 4, rng.permutation(key), key)
    rates = scores(key, response)
    _require(((rates >= 0) & (rates <= 1 + _ROUNDING)).all(), "Recall and precision must lie between 0 and 1.")
    _require(np.allclose(scores(key, key), 1), "A perfect response must score 1.")
    renamed = scores(rng.permutation(clusters)[key], rng.permutation(clusters)[response])
    _require(np.allclose(rates, renamed), "The metric depends on the names or the order of the clusters.")


def _method(preset: str, **parts: Any) -> Method:
    return methods.with_parts(methods.preset(preset), methods.resolved(parts))


def _claims(claims: TableLike | None, list_slots: Sequence[str], seed: int) -> Claims:
    return simulate(_ENTITIES, seed=seed)[0] if claims is None else Table(list_slots).encode(claims)


def _fuse(claims: Claims, method: Method) -> Fused:
    dataset = InMemory(tabulate(claims, method.grouping))
    training = Training(dataset, _stand_in_labels(claims), dataset) if needs_labels(method) else None
    return dataset.apply(fit(method, dataset, training).model)


def _stand_in_labels(claims: Claims) -> Gold:
    values = aggregate(claims).values
    return Gold(values.filter("accepted").select("entity", "slot", "value"), values.select("entity", "slot").unique())


def _fuse_in_any_order(claims: Claims, method: Method, seed: int) -> Fused:
    """Fuse the claims, and again with the rows shuffled and the sources renamed, which reorders the arrays too."""
    fused = _fuse(claims, method)
    shuffled = claims.rows.sample(fraction=1, shuffle=True, seed=seed)
    if not needs_labels(method):  # Training stops short of the optimum, at a point that rounding error can move.
        shuffled = shuffled.with_columns(pl.col("source").str.reverse())
    again = _fuse(replace(claims, rows=shuffled), method)
    same = fused.x.shape == again.x.shape and np.allclose(fused.x, again.x, atol=_SAME_RESULT)
    _require(same, "The result depends on the order of the rows or of the sources, or on chance.")
    return fused


def _some_entities(claims: Claims, seed: int) -> list[Claims]:
    """The claims of a few entities, each by itself."""
    entities = claims.rows["entity"].unique().sort().shuffle(seed).head(_ENTITIES_ALONE)
    return [replace(claims, rows=claims.rows.filter(entity=entity)) for entity in entities]


def _groups(table: ClaimTable) -> set[tuple[str, ...]]:
    """Each candidate as its entity, its slot and its spellings."""
    slots = table.candidates.select("entity", "slot").iter_rows()
    return {(*slot, *spellings) for slot, spellings in zip(slots, table.spellings().to_list(), strict=True)}


def _numbers(scores: Any) -> np.ndarray:
    return np.array([leaf for leaf in jax.tree.leaves(scores) if not isinstance(leaf, str)], float)


def _check_claims(claims: Claims, shape: Shape) -> None:
    _require(isinstance(claims, Claims), "`encode` must return Claims.")
    rows = claims.rows
    for name in ("source", *SLOT, "value"):
        is_text = name in rows.columns and rows[name].dtype in (pl.String, pl.Enum)
        _require(is_text and not rows[name].has_nulls(), f"The claims need a column {name!r} of text, with no nulls.")
        texts = rows[name].cast(pl.String)
        _require(((texts == texts.str.strip_chars()) & (texts != "")).all(), f"Each {name} must be trimmed and filled.")
    is_float = "confidence" in rows.columns and rows["confidence"].dtype.is_float()
    is_probability = is_float and rows["confidence"].is_between(0, 1).all(ignore_nulls=False)
    _require(is_probability, "The claims need a column 'confidence' of floats from 0 to 1.")
    if "empty" in rows.columns:
        _require((rows.filter("empty")["confidence"] == 0).all(), "An abstention must have the confidence 0.")
    _require(claims.shape is None or type(claims.shape) is type(shape), "`Claims.shape` must be a copy of the shape.")


def _check_stored_settings(result: Result, data: Any, shape: Any, output: Mapping[str, bytes]) -> None:
    """A saved model must give the same output to a shape whose stored settings are back at their defaults."""
    stored = [field for field in fields(shape) if field.name in result.model.shape] if is_dataclass(shape) else []
    defaults = {field.name: field.default for field in stored if field.default is not MISSING}
    with TemporaryDirectory() as folder:
        result.model.save(model := Path(folder, "model.json"))
        applied = fuse(data, shape=replace(shape, **defaults) if defaults else shape, model=model)
    _require(_output(applied) == output, "A saved model reads the data differently. See `settings` and `with_model`.")


def _check_corrections(result: Result, data: Any, shape: Shape) -> None:
    """The answers must serve as corrections, since a person may confirm them."""
    answers = result.values.filter("accepted").select(*SLOT, "value")
    corrected = fuse(data, shape=shape, model=result.model, corrections=answers)
    is_same = corrected.values.filter("accepted").select(answers.columns).equals(answers)
    _require(is_same, "Confirming the answers changes them. See `normalise_corrections`.")


def _output(result: Any) -> dict[str, bytes]:
    """The content of the answers and of the shape's own files, by their names."""
    common = {*ALWAYS_WRITTEN, *LOCALLY_WRITTEN} - {"answers.csv"}
    with TemporaryDirectory() as folder:
        result.write(out := Path(folder, "out"))
        return {file.name: file.read_bytes() for file in out.glob("[!.]*") if file.name not in common}


def _check_within_entity(claims: Claims, fused: Fused, seed: int) -> None:
    for alone in _some_entities(claims, seed):
        with warnings.catch_warnings(action="ignore", category=SfvjaxWarning):  # One entity may lack a rule's slot.
            by_itself = _fuse(alone, fused.model).x
        in_batch = fused.values.filter(entity=alone.rows["entity"][0])["probability"]
        same = np.allclose(by_itself, in_batch, atol=_SAME_RESULT)
        _require(same, "The constraint promises `within_entity`, but an entity's result depends on the others.")


def _check_needs_only_slots(constraint: Constraint, table: ClaimTable) -> None:
    from_slots = gather([constraint], table)
    from_candidates = gather([lambda candidates: constraint(candidates)], table)  # A lambda makes no promise.
    is_same = not from_slots.rows and np.array_equal(from_slots.bound, from_candidates.bound)
    _require(is_same, "The constraint promises `needs_only_slots`, but depends on the candidates.")


def _check_score(
    factor: Factor, parameters: Mapping[str, np.ndarray], features: Features, rng: np.random.Generator
) -> None:
    """`parameters` has each one's value in each row."""
    columns, mixture = features.numbers, rng.normal(size=len(features))
    direction = {name: rng.normal(size=len(features)) for name in parameters}

    def moved(step: Any, columns: Mapping[str, Any]) -> Any:
        values = {name: parameters[name] + step * direction[name] for name in parameters}
        return (factor.score(values, columns) * mixture).sum()

    with jax.enable_x64():
        at_zero = factor.score({name: 0 * own for name, own in parameters.items()}, columns)
        value, slope = jax.jit(jax.value_and_grad(moved))(0.0, columns)
        below, middle, above = (float(moved(step, columns)) for step in (-_DIFFERENCE_STEP, 0, _DIFFERENCE_STEP))
    _require(not np.any(at_zero), "It must add nothing while all its parameters are 0.")
    _require(np.isclose(value, middle), "Its score differs in JAX. Are its integer features below the number of rows?")
    difference = (above - below) / (2 * _DIFFERENCE_STEP)
    _require(np.isclose(slope, difference, _GRADIENT_RTOL, _GRADIENT_ATOL), "Its gradient is not that of its score.")


def _check_shape_of_loss(loss: Loss) -> None:
    """On a grid of confidences, in the rows, and probabilities."""
    with jax.enable_x64():
        x, confidence = jnp.meshgrid(jnp.linspace(0.01, 0.99, 99), jnp.linspace(0, 1, 11))
        values = np.asarray(loss(x, confidence))
        _require(values.shape == x.shape and np.isfinite(values).all(), "The loss must be finite and elementwise.")
        slope = np.asarray(jax.grad(lambda x: loss(x, confidence).sum())(x))
        residual = np.asarray(x - confidence)
    _require(np.diff(values, 2).min() >= -_ROUNDING * abs(values).max(), "The loss is not convex in x.")
    if promises(loss, "pools_claims"):
        affine = np.allclose(np.diff(slope, 2, axis=0), 0, atol=_ROUNDING * abs(slope).max())
        _require(affine, "The loss promises `pools_claims`, but its derivative is not affine in the confidence.")
    if promises(loss, "is_quadratic"):
        proportional = np.allclose(slope, residual * slope[0, -1] / residual[0, -1])
        _require(proportional, "The loss promises `is_quadratic`, but it is not a multiple of (x - confidence)^2.")


def _is_frozen(part: Any) -> bool:
    is_frozen_dataclass = hasattr(part, "__dataclass_params__") and part.__dataclass_params__.frozen
    return is_frozen_dataclass and all(isinstance(value, Hashable) for value in astuple(part))


def _check_solution(
    loss: Loss,
    confidence: np.ndarray,
    candidate: np.ndarray,
    slot: np.ndarray,
    bound: np.ndarray,
    rows: Sequence[Linear],
    rng: np.random.Generator,
) -> None:
    """The solver's answer is feasible, optimal, independent of the claims' order, and has the right gradient."""
    weight = rng.uniform(0.5, 1.5, len(candidate))
    probe = rng.normal(size=len(slot))

    def solved(weight: Any, order: Any = slice(None)) -> Any:
        claims = confidence[order], candidate[order]
        return solve(*claims, slot, weight=weight[order], bound=bound, loss=loss, constraints=rows)

    @jax.jit
    def objective(x: Any) -> Any:
        return weight @ loss(jnp.clip(x, _POLE_MARGIN, 1 - _POLE_MARGIN)[candidate], jnp.asarray(confidence))

    x, converged = solved(weight)
    _require(converged, "The solver did not converge.")
    slot_sums = sp.csr_array((np.ones(len(slot)), (slot, np.arange(len(slot)))))
    A = sp.vstack([slot_sums, *(linear.A for linear in rows)], format="csr")
    b = np.concatenate([bound, *(linear.b for linear in rows)])
    A, b = A[np.isfinite(b)], b[np.isfinite(b)]
    _require((A @ x <= b + 10 * _ROUNDING).all() and 0 <= x.min() <= x.max() <= 1, "The solution is not feasible.")
    reordered = solved(weight, rng.permutation(len(candidate))).x
    _require(np.allclose(reordered, x, atol=_SAME_RESULT), "The solution depends on the order of the claims.")

    with jax.enable_x64():
        # A convex objective is least at x only if it rises toward every other feasible point.
        slope = np.asarray(jax.grad(objective)(x))
        for direction in (slope, *rng.normal(size=(_DIRECTIONS, len(x)))):
            vertex = linprog(direction, A, b, bounds=(0, 1)).x
            lowest = min(float(objective(x + length * (vertex - x))) for length in _STEP_LENGTHS)
            _require(float(objective(x)) <= lowest + _OPTIMALITY * (1 + abs(lowest)), "The solution is not optimal.")

        step = _DIFFERENCE_STEP * rng.normal(size=len(weight))
        numeric = probe @ (solved(weight + step).x - solved(weight - step).x) / 2
        gradient = jax.grad(lambda weight: probe @ solved(weight).x)(weight)
        implicit = np.asarray(gradient) @ step
        close = abs(implicit - numeric) <= _GRADIENT_ATOL + _GRADIENT_RTOL * abs(numeric)
    _require(close, "The gradient differs from finite differences. Is the loss's derivative continuous?")


def _require(condition: Any, message: str) -> None:
    if not condition:
        raise AssertionError(message)
