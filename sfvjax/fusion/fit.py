"""Fit the parts of a method, in the order in which they depend on each other."""

from dataclasses import replace

import polars as pl

from sfvjax._util.parts import name_of, promises
from sfvjax._util.wording import setting
from sfvjax.constraints import Constraint, TrainableConstraint
from sfvjax.decide import Decision, Threshold
from sfvjax.errors import SettingError
from sfvjax.evidence import Evidence, EvidenceModel, SupervisedEvidence
from sfvjax.fusion.dataset import Dataset, Training
from sfvjax.method import Method, Model
from sfvjax.notes import Kind, add_note
from sfvjax.weights import Fixed, Weighting
from sfvjax.weights.feedback import fit_weights, tally
from sfvjax.weights.fixed import EQUAL

MAX_CLAIMS = 1_000_000  # Evidence is fitted on a regular sample of the entities of a larger table.
_NO_ROWS = pl.DataFrame()
_ANSWER_EVERY_SLOT = Threshold(single=None)


def fit(method: Method, dataset: Dataset, training: Training | None = None) -> Model:
    """Fit each part that needs it, given those before it. A model comes back as it was."""
    return with_decision(fit_undecided(method, dataset, training), method.decision, dataset, training)


def fit_undecided(method: Method, dataset: Dataset, training: Training | None) -> Model:
    """Fit all that the probabilities depend on.

    Corrections teach the model about the sources. They are no random sample, so they set no bound and no threshold.
    """
    training = None if training is None or training.is_empty else training
    teaching = dataset.teaching(training)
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
        scales=method.scales,
        reading=method.reading,
    )
    # A few corrections alone would be poor feedback. They act through the result that weights are bootstrapped from.
    model = replace(model, weights=_fit_weights(method.weights, model, dataset, training and teaching))
    if teaching is not None and isinstance(method.evidence, SupervisedEvidence):
        trained = method.evidence.train(model.evidence, teaching.labelled_claims(model, MAX_CLAIMS))
        return replace(model, evidence=_checked_model(trained, method.evidence))
    if training is not None and isinstance(method.evidence, Evidence):
        add_note(
            f"{name_of(method.evidence)} evidence does not use {setting('train.gold')}. "
            f"To fit the evidence on the labels, use {setting('preset', 'learned')}.",
            Kind.SET_ASIDE,
        )
    return model


def with_decision(
    model: Model, decision: Decision, dataset: Dataset, training: Training | None, held_out: pl.DataFrame | None = None
) -> Model:
    """The model with its thresholds. `held_out` takes the place of its own predictions for the labels."""
    if promises(decision, "is_fixed", about="fit"):
        return replace(model, decision=decision.fit(_NO_ROWS, _NO_ROWS))
    candidates = dataset.candidates(model)
    if training is None:
        labelled = candidates.clear().with_columns(label=pl.lit(None, pl.Float64))
    else:
        labelled = training.labelled_candidates(model) if held_out is None else held_out
    return replace(model, decision=decision.fit(candidates, labelled))


def needs_labels(method: Method) -> bool:
    return getattr(method.evidence, "needs_labels", False) and isinstance(method.evidence, SupervisedEvidence)


def _fit_constraints(constraints: tuple[Constraint, ...], training: Training | None) -> tuple[Constraint, ...]:
    if training is None:
        return constraints
    labelled = training.labelled_candidates()
    return tuple(part.fit(labelled) if isinstance(part, TrainableConstraint) else part for part in constraints)


def _fit_evidence(evidence: Evidence | EvidenceModel, dataset: Dataset, training: Training | None) -> EvidenceModel:
    """The sources are estimated from the training claims, if those have any of them."""
    if not isinstance(evidence, Evidence):
        return evidence
    if training is not None and training.has_any_source(training.claims.table.sources):
        dataset = training.claims
    return _checked_model(evidence.fit(dataset.sample(MAX_CLAIMS)), evidence)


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
