"""Fit the parts of a method, in the order in which they depend on each other."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import polars as pl

from sfvjax._util.parts import name_of, promises
from sfvjax._util.wording import setting
from sfvjax.constraints import Constraint, TrainableConstraint
from sfvjax.decide import Decision, Threshold
from sfvjax.errors import SettingError
from sfvjax.evidence import ByClaim, Evidence, EvidenceModel, SupervisedEvidence
from sfvjax.fusion.dataset import Dataset, Training
from sfvjax.fusion.folds import CrossFit, HeldOut
from sfvjax.fusion.numbers import LEAST_UNITS, fit_margins
from sfvjax.fusion.sources import precision_intervals
from sfvjax.method import Method, Model
from sfvjax.notes import Kind, add_note
from sfvjax.types.scales import Scale, with_calibrations
from sfvjax.weights import Fixed, Weighting
from sfvjax.weights.fixed import EQUAL
from sfvjax.weights.weightings import fit_weights, tally

MAX_CLAIMS = 1_000_000  # Evidence is fitted on a regular sample of the entities of a larger table.
_NO_ROWS = pl.DataFrame()
_ANSWER_EVERY_SLOT = Threshold(single=None)


class Fit(NamedTuple):
    """A model; its folds, if labels or corrections taught it; and with labels, their held-out predictions."""

    model: Model
    cross_fit: CrossFit | None
    held_out: HeldOut | None


def fit(method: Method, dataset: Dataset, training: Training | None = None) -> Fit:
    """Fit each part that needs it, given those before it. A model comes back as it was."""
    teaching, fit_on = dataset.teaching(training), partial(_fit_probabilities, method, dataset)
    model = fit_on(training, teaching)
    cross_fit = None if teaching is None else CrossFit(fit_on, training, teaching)
    held_out = None if cross_fit is None or training is None else HeldOut(method, cross_fit, model, training)
    thresholds = _fit_decision(method.decision, model, dataset, held_out)
    model = replace(model, decision=thresholds)
    if held_out is not None and held_out.training.gold.gap is None:
        model = _with_intervals(model, held_out)
    return Fit(model, cross_fit, held_out)


def needs_labels(method: Method) -> bool:
    return getattr(method.evidence, "needs_labels", False) and isinstance(method.evidence, SupervisedEvidence)


def needs_held_out(decision: Decision) -> bool:
    return getattr(decision, "needs_held_out", False)


def _fit_probabilities(method: Method, dataset: Dataset, training: Training | None, teaching: Training | None) -> Model:
    """Fit all that the probabilities depend on.

    `teaching` has the corrections beside the labels. Those teach the model about the sources. They are no random
    sample, so they set no bound and no threshold.
    """
    if teaching is None and needs_labels(method):
        raise SettingError(
            f"{name_of(method.evidence)} evidence needs labels. Give them in {setting('train.gold')}, "
            f"or use {setting('preset', 'auto')}."
        )
    model = Model(
        grouping=method.grouping,
        constraints=_fit_constraints(method.constraints, training),
        evidence=_fit_evidence(method.evidence, dataset, training),
        weights=EQUAL,
        loss=method.loss,
        decision=_ANSWER_EVERY_SLOT,
        list_slots=method.list_slots,
        types=method.types,
        scales=_fit_scales(method, training),
        shape=method.shape,
        styles=method.styles,
        precision_intervals=method.precision_intervals,
    )
    # A few corrections alone would be poor feedback. They act through the result that weights are bootstrapped from.
    model = replace(model, weights=_fit_weights(method.weights, model, dataset, training and teaching))
    if teaching is not None and isinstance(method.evidence, SupervisedEvidence):
        trained = method.evidence.train(model.evidence, teaching.labelled_claims(model, MAX_CLAIMS))
        return replace(model, evidence=_checked_model(trained, method.evidence))
    if training is not None and isinstance(method.evidence, Evidence):
        add_note(
            f"{name_of(method.evidence)} evidence does not use {setting('train.gold')}. "
            f"To fit the evidence on the labels, use {setting('preset', 'auto')}.",
            Kind.SET_ASIDE,
        )
    return model


def _with_intervals(model: Model, held_out: HeldOut) -> Model:
    """The model with the intervals that a random sample of labels gives, of the sources and of the numbers."""
    training = held_out.training
    intervals = precision_intervals(training.claims.table, training.label)
    model = replace(model, precision_intervals={**model.precision_intervals, **intervals})
    wanted = [slot for slot, scale in model.scales.items() if scale.margin is None]
    if training.numbers is None:
        return model
    truths = training.numbers.filter(pl.col("slot").is_in(wanted), pl.len().over("slot") >= LEAST_UNITS)
    margins = fit_margins(held_out.answers(), truths) if len(truths) else {}
    scales = {slot: replace(model.scales[slot], margin=margin) for slot, margin in margins.items()}
    return replace(model, scales={**model.scales, **scales})


def _fit_decision(decision: Decision, model: Model, dataset: Dataset, held_out: HeldOut | None) -> Threshold:
    if promises(decision, "is_fixed", about="fit"):
        return decision.fit(_NO_ROWS, _NO_ROWS)
    candidates = dataset.candidates(model)
    if held_out is None:
        labelled = candidates.clear().with_columns(label=pl.lit(None, pl.Float64))
    elif needs_held_out(decision):
        labelled = held_out.candidates
    else:
        labelled = held_out.training.labelled_candidates(model)
    return decision.fit(candidates, labelled)


def _fit_constraints(constraints: tuple[Constraint, ...], training: Training | None) -> tuple[Constraint, ...]:
    if training is None:
        return constraints
    labelled = training.labelled_candidates()
    return tuple(part.fit(labelled) if isinstance(part, TrainableConstraint) else part for part in constraints)


def _fit_scales(method: Method, training: Training | None) -> Mapping[str, Scale]:
    """Evidence that learns from labels has them correct the numbers too. In a closed set, its factors do that.

    A margin holds only for the evidence that it was fitted with.
    """
    scales = method.scales
    if isinstance(method.evidence, Evidence):
        scales = {slot: replace(scale, margin=None) for slot, scale in scales.items()}
    if training is None or training.numbers is None or not isinstance(method.evidence, SupervisedEvidence):
        return scales
    numbers = training.numbers.join(training.gold.covered, on=training.gold.covered.columns, how="semi")
    numbers = numbers.filter(~pl.col("slot").is_in(list(training.closed_sets)))
    return with_calibrations(scales, training.claims.table, numbers)


def _fit_evidence(evidence: Evidence | EvidenceModel, dataset: Dataset, training: Training | None) -> EvidenceModel:
    """The sources are estimated from the training claims, if those have any of them. No claims teach nothing."""
    if not isinstance(evidence, Evidence):
        return evidence
    if training is not None and training.has_any_source(training.claims.table.sources):
        dataset = training.claims
    table = dataset.sample(MAX_CLAIMS)
    if training is not None and not len(table.source):
        table = training.claims.sample(MAX_CLAIMS)
    if len(table.source) or getattr(evidence, "fitted", None) is not None:
        return _checked_model(evidence.fit(table), evidence)
    add_note("No source found anything, so nothing is known of them, and the model is a plain vote.", Kind.FALLBACK)
    return ByClaim()


def _checked_model(fitted: EvidenceModel, evidence: Evidence) -> EvidenceModel:
    if isinstance(fitted, Evidence) or not callable(fitted):
        raise SettingError(
            f"Fitting {name_of(evidence)} must give a function from claims to Terms that has no `fit` of its own, "
            "or it would be fitted again wherever it is applied."
        )
    return fitted


def _fit_weights(weights: Weighting | Fixed, unweighted: Model, dataset: Dataset, training: Training | None) -> Fixed:
    if not isinstance(weights, Weighting):
        return weights
    if promises(weights, "is_uniform"):
        return EQUAL
    if training is not None:
        tallies = tally(training.claims.table, training.label)
        if training.has_any_source(tallies["source"]):
            return fit_weights(weights, tallies)
    add_note(
        "The sources have no feedback, so their weights are bootstrapped from the unweighted result. "
        f"Feedback comes from labels for their own claims, in {setting('train.gold')}.",
        Kind.FALLBACK,
    )
    return fit_weights(weights, dataset.feedback(unweighted))
