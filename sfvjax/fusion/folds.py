"""Held-out predictions, in which each label is predicted by a fit that has not seen it.

Intervals and promises rest on these. Their fits are made only when one is first needed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from sfvjax.data.table import fold_numbers
from sfvjax.decide import Threshold
from sfvjax.decide.thresholds import TIE_DECIMALS
from sfvjax.fusion.dataset import Training
from sfvjax.method import Method, Model
from sfvjax.notes import collecting_notes

_FOLDS = 5
_MATCHED = "matched_probability"
_HELD_OUT_COLUMNS = ("entity", "slot", "value", "type", "is_list", "unit", "label", "eligible", "probability")


class Fold(NamedTuple):
    """Some sampling units, and a model that was fitted without their labels and corrections."""

    units: pl.Series
    model: Model


@dataclass(frozen=True, eq=False)
class CrossFit:
    """A method, fitted again without each fold of what taught it.

    Attributes:
        fit_on: Fits the probabilities, given some of `training` and of `teaching`.
        teaching: The training labels together with the corrections.
    """

    fit_on: Callable[[Training | None, Training | None], Model]
    training: Training | None
    teaching: Training

    @cached_property
    def taught(self) -> pl.DataFrame:
        """Each `entity` that has labels or corrections, with its sampling `unit`."""
        table = self.teaching.claims.table
        entities = table.slots["entity"].gather(table.slot[~np.isnan(self.teaching.label)]).unique()
        return entities.to_frame().with_columns(unit=table.structure.sampling_unit(entities))

    @cached_property
    def folds(self) -> list[Fold]:
        by_fold = self.taught.with_columns(fold=fold_numbers(self.taught["unit"], _FOLDS)).sort("fold")
        return [Fold(own["unit"], self._fitted_without(own["entity"])) for own in by_fold.partition_by("fold")]

    def _fitted_without(self, entities: pl.Series) -> Model:
        training = None if self.training is None else self.training.without(entities)
        with collecting_notes():  # Those of a fold do not concern the user.
            return self.fit_on(training, self.teaching.without(entities))


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The training labels, each beside a prediction that has not seen it.

    Attributes:
        model: The method, fitted on all the labels.
    """

    method: Method
    cross_fit: CrossFit
    model: Model
    training: Training

    @cached_property
    def candidates(self) -> pl.DataFrame:
        """The labelled candidates, as `Result.held_out` describes them."""
        whole = self._predictions(self.model)
        scale = whole.filter("eligible")["probability"].sort().to_numpy()
        parts = [whole.clear().with_columns(pl.col("probability").alias(_MATCHED))]
        for units, model in self.cross_fit.folds:
            predicted = self._predictions(model)
            part = predicted.with_columns(_matched(predicted, scale))
            parts.append(part.filter(pl.col("unit").is_in(units.implode()), pl.col("label").is_not_nan()))
        return pl.concat(parts).sort("slot_id", "id").select(*_HELD_OUT_COLUMNS, _MATCHED)

    def answers(self) -> pl.DataFrame:
        """Rows of `Fused.answers` with their `sampling_unit`, as they would be without any corrections."""
        training = replace(self.training, claims=self.training.claims.uncorrected)
        parts = []
        for units, model in self.cross_fit.folds:
            answers = training.apply(model).answers
            unit = training.claims.table.structure.sampling_unit(answers["entity"])
            parts.append(answers.with_columns(sampling_unit=unit).filter(unit.is_in(units.implode())))
        return pl.concat(parts)

    def _predictions(self, model: Model) -> pl.DataFrame:
        """The training candidates, of which those are `eligible` that the lowest threshold accepts."""
        lowest = Threshold(single=0.0, list=0.0, distinct=getattr(self.method.decision, "distinct", False))
        fused = self.training.apply(replace(model, decision=lowest))
        is_open = ~fused.inference.beliefs.is_settled
        candidates = fused.table.candidates.with_columns(probability=fused.x, eligible=fused.verdicts.accepted)
        candidates = candidates.with_columns(unit=fused.table.structure.sampling_unit(candidates["entity"]))
        return candidates.filter(is_open).with_columns(label=self.training.open_label(fused))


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
