"""The detection model's fitted state. `model.json` has the fields of `DetectionEstimates` under `fitted`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from sfvjax._util.columns import positions
from sfvjax.data.table import ClaimTable
from sfvjax.errors import SettingError
from sfvjax.evidence.answers import Confidences
from sfvjax.evidence.assessment import Assessment
from sfvjax.evidence.detection.looks import Looks
from sfvjax.evidence.detection.model import COUNTED, Assumptions, Calibration, Counts, Observations, Rates
from sfvjax.evidence.earlier.correction import Correction
from sfvjax.evidence.estimates import SourceScores
from sfvjax.evidence.panel import Families
from sfvjax.evidence.scoring import Scoring
from sfvjax.evidence.stored import check_array, check_names

FORMAT: Literal[3] = 3  # Formats 1 and 2 are those of the other pooled estimates.


@dataclass(frozen=True)
class Pool:
    """What is settled about the sources before any truth is inferred.

    Attributes:
        labels: The slot types.
    """

    sources: list[str]
    labels: list[str]
    families: Families
    confidences: Confidences

    def __post_init__(self) -> None:
        check_names("sources", self.sources, least=1)
        check_names("labels", self.labels, least=1)
        self.families.check(len(self.sources))
        self.confidences.check(len(self.sources))

    def observe(self, table: ClaimTable, weight: np.ndarray) -> Observations:
        """`weight` is float[claims]."""
        if not table.structure.rival_slots:
            raise SettingError(
                "The model was fitted on spans, or on other rival slots, and these claims have none. "
                "Give it their shape, as `aggregate_spans` does."
            )
        source_index = positions(self.sources, table.sources)
        return Observations(
            looks=Looks.of(table),
            source_index=source_index,
            label=positions(self.labels, table.slots["type"])[table.slot],
            families=self.families,
            source_weight=weight,
            rank=self.confidences.ranks(table, source_index),
            confidence_weight=self.confidences.weight,
        )


@dataclass(frozen=True)
class DetectionEstimates:
    """All that the detection model knows, and every number that acts when it is applied.

    Attributes:
        counts: The fields of `Counts`, as lists.
        learned, converged: As in `Estimates`.
    """

    format: Literal[3]
    pool: Pool
    assumptions: Assumptions
    counts: dict[str, list[list[float]]]
    recalibration: Calibration
    scoring: Scoring
    scores: SourceScores
    learned: Correction | None
    converged: bool | None

    def __post_init__(self) -> None:
        for name in COUNTED:
            check_array(name, self.counts.get(name), (len(self.sources), len(self.pool.labels)), least=0)
        self.scores.check(len(self.sources))
        if self.learned is not None:
            self.learned.check(len(self.sources))

    @property
    def sources(self) -> list[str]:
        return self.pool.sources

    @cached_property
    def rates(self) -> Rates:
        return Rates(Counts(*(np.array(self.counts[name]) for name in COUNTED)), self.assumptions)

    @cached_property
    def by_source(self) -> pl.DataFrame:
        return self.scores.frame(self.sources, self.pool.families)

    def assess(self, table: ClaimTable, weight: np.ndarray) -> Assessment:
        """`weight` is float[claims]. A source or a label that the model has not seen is taken for a typical one."""
        observations = self.pool.observe(table, weight)
        evidence = observations.evidence(self.rates)
        return self.assess_given(observations, evidence, observations.log_odds(self.rates, evidence))

    def assess_given(self, observations: Observations, evidence: np.ndarray, log_odds: np.ndarray) -> Assessment:
        """From float[looks] and float[candidates]."""
        probability = self.recalibration(observations.looks, log_odds) * observations.assurance(self.assumptions)
        return Assessment.of_separate_values(observations.scores(evidence, probability))
