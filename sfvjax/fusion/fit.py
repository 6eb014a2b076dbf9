"""Fit the parts of a method, in the order in which they depend on each other.

A decision may ask for held-out predictions, in which each label is predicted by a fit that has not seen it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from sfvjax._util.parts import name_of, promises
from sfvjax._util.wording import setting
from sfvjax.constraints import Constraint, TrainableConstraint
from sfvjax.data.table import fold_numbers
from sfvjax.decide import Decision, Threshold
from sfvjax.decide.thresholds import TIE_DECIMALS
from sfvjax.errors import SettingError
from sfvjax.evidence import ByClaim, Evidence, EvidenceModel, SupervisedEvidence
from sfvjax.fusion.dataset import Dataset, Training
from sfvjax.method import Method, Model
from sfvjax.notes import Kind, add_note, collecting_notes
from sfvjax.types.scales import Scale, with_calibrations
from sfvjax.weights import Fixed, Weighting
from sfvjax.weights.fixed import EQUAL
from sfvjax.weights.weightings import fit_weights, tally

MAX_CLAIMS = 1_000_000  # Evidence is fitted on a regular sample of the entities of a larger table.
_NO_ROWS = pl.DataFrame()
_ANSWER_EVERY_SLOT = Threshold(single=None)
_FOLDS = 5
_MATCHED = "matched_probability"
_HELD_OUT_COLUMNS = ("entity", "slot", "value", "type", "is_list", "unit", "label", "eligible", "probability")


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Cross-fitting of a method on its training labels.

    Attributes:
        model: The method, fitted on all the labels.
    """

    method: Method
    model: Model
    training: Training

    @cached_property
    def candidates(self) -> pl.DataFrame:
        """The labelled candidates, as `Result.held_out` describes them."""
        whole = self._predictions(self.model)
        scale = whole.filter("eligible")["probability"].sort().to_numpy()
        parts = [whole.clear().with_columns(pl.col("probability").alias(_MATCHED))]
        labelled = whole.filter(pl.col("label").is_not_nan())["unit"]
        fold = fold_numbers(labelled, _FOLDS)
        for number in np.unique(fold):
            is_held = pl.col("unit").is_in(labelled.filter(fold == number).implode())
            predicted = self._predictions(self._fitted_without(whole.filter(is_held)["entity"]))
            part = predicted.with_columns(_matched(predicted, scale))
            parts.append(part.filter(is_held, pl.col("label").is_not_nan()))
        return pl.concat(parts).sort("slot_id", "id").select(*_HELD_OUT_COLUMNS, _MATCHED)

    def _fitted_without(self, entities: pl.Series) -> Model:
        others = replace(self.training, gold=self.training.gold.without(entities))
        with collecting_notes():  # Those of a fold do not concern the user.
            return _fit_probabilities(self.method, others.target, others)

    def _predictions(self, model: Model) -> pl.DataFrame:
        """The training candidates, of which those are `eligible` that the lowest threshold accepts."""
        lowest = Threshold(single=0.0, list=0.0, distinct=getattr(self.method.decision, "distinct", False))
        fused = self.training.apply(replace(model, decision=lowest))
        is_open = ~fused.inference.beliefs.is_settled
        candidates = fused.table.candidates.with_columns(probability=fused.x, eligible=fused.verdicts.accepted)
        candidates = candidates.with_columns(unit=fused.table.structure.sampling_unit(candidates["entity"]))
        return candidates.filter(is_open).with_columns(label=self.training.open_label(fused))


class Fit(NamedTuple):
    """A model, and with training labels its held-out predictions, which are computed only if they are asked for."""

    model: Model
    held_out: HeldOut | None


def fit(method: Method, dataset: Dataset, training: Training | None = None) -> Fit:
    """Fit each part that needs it, given those before it. A model comes back as it was."""
    model = _fit_probabilities(method, dataset, training)
    held_out = None if training is None else HeldOut(method, model, training)
    thresholds = _fit_decision(method.decision, model, dataset, held_out)
    return Fit(replace(model, decision=thresholds), held_out)


def needs_labels(method: Method) -> bool:
    return getattr(method.evidence, "needs_labels", False) and isinstance(method.evidence, SupervisedEvidence)


def needs_held_out(decision: Decision) -> bool:
    return getattr(decision, "needs_held_out", False)


def _fit_probabilities(method: Method, dataset: Dataset, training: Training | None) -> Model:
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
        scales=_fit_scales(method, training),
        shape=method.shape,
        styles=method.styles,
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
    """Evidence that learns from labels has them correct the numbers too. In a closed set, its factors do that."""
    if training is None or training.numbers is None or not isinstance(method.evidence, SupervisedEvidence):
        return method.scales
    numbers = training.numbers.join(training.gold.covered, on=training.gold.covered.columns, how="semi")
    numbers = numbers.filter(~pl.col("slot").is_in(list(training.closed_sets)))
    return with_calibrations(method.scales, training.claims.table, numbers)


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


def _matched(predicted: pl.DataFrame, scale: np.ndarray) -> pl.Series:
    """For each probability, the one in the ascending `scale` that has the same rank among the eligible.

    Two fits can give the same votes slightly different probabilities. A cut that fell between those would be tested
    without these answers, and then accept them all.
    """
    probability = predicted["probability"].to_numpy().round(TIE_DECIMALS)
    own = np.sort(probability[predicted["eligible"].to_numpy()])
    if not len(own) or not len(scale):
        return pl.Series(_MATCHED, probability)
    share_below = (own.searchsorted(probability, "left") + own.searchsorted(probability, "right")) / (2 * len(own))
    return pl.Series(_MATCHED, scale[(share_below * len(scale)).astype(int).clip(max=len(scale) - 1)])
