"""Predict each labelled entity with a model that has not seen its labels."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from sfvjax.data.claims import Origin
from sfvjax.data.table import deal
from sfvjax.decide import Decision, Threshold
from sfvjax.decide.thresholds import TIE_DECIMALS
from sfvjax.fusion.dataset import Training
from sfvjax.fusion.fit import fit_undecided
from sfvjax.method import Method, Model
from sfvjax.notes import collecting_notes

FOLDS = 5
MATCHED = "matched_probability"
_COLUMNS = ("entity", "slot", "value", "type", "is_list", "unit", "label", "eligible", "probability")


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Cross-fitting of a method on its training labels.

    Attributes:
        model: The method, fitted on all the labels.
        origin: That of the training claims.
    """

    method: Method
    model: Model
    training: Training
    origin: Origin

    @cached_property
    def candidates(self) -> pl.DataFrame:
        """The labelled candidates, as `Result.held_out` describes them."""
        whole = self._predictions(self.model)
        scale = whole.filter("eligible")["probability"].sort().to_numpy()
        whole = whole.with_row_index().with_columns(unit=self.origin.units(whole["entity"]))
        parts = [whole.clear().with_columns(matched_probability=pl.col("probability"))]
        for units in deal(whole.filter(pl.col("label").is_not_nan())["unit"], FOLDS):
            is_held = whole["unit"].is_in(units.implode())
            predicted = self._predictions(self._fitted_without(whole["entity"].filter(is_held)))
            part = whole.with_columns(*predicted["probability", "eligible"], _matched(predicted, scale))
            parts.append(part.filter(is_held, pl.col("label").is_not_nan()))
        return pl.concat(parts).sort("index").select(*_COLUMNS, MATCHED)

    def _fitted_without(self, entities: pl.Series) -> Model:
        others = replace(self.training, gold=self.training.gold.without(entities))
        with collecting_notes():  # Those of a fold do not concern the user.
            return fit_undecided(self.method, others.target, others)

    def _predictions(self, model: Model) -> pl.DataFrame:
        """The training candidates, of which those are `eligible` that the lowest threshold accepts."""
        lowest = Threshold(single=0.0, list=0.0, distinct=getattr(self.method.decision, "distinct", False))
        fused = self.training.apply(replace(model, decision=lowest))
        is_open = ~fused.inference.beliefs.is_settled
        candidates = fused.table.candidates.with_columns(probability=fused.x, eligible=fused.verdicts.accepted)
        return candidates.filter(is_open).with_columns(label=self.training.open_label)


def needs_held_out(decision: Decision) -> bool:
    return getattr(decision, "needs_held_out", False)


def _matched(predicted: pl.DataFrame, scale: np.ndarray) -> pl.Series:
    """For each probability, the one in the ascending `scale` that has the same rank among the eligible.

    Two fits can give the same votes slightly different probabilities. A cut that fell between those would be tested
    without these answers, and then accept them all.
    """
    probability = predicted["probability"].to_numpy().round(TIE_DECIMALS)
    own = np.sort(probability[predicted["eligible"].to_numpy()])
    if not len(own) or not len(scale):
        return pl.Series(MATCHED, probability)
    share_below = (own.searchsorted(probability, "left") + own.searchsorted(probability, "right")) / (2 * len(own))
    return pl.Series(MATCHED, scale[(share_below * len(scale)).astype(int).clip(max=len(scale) - 1)])
