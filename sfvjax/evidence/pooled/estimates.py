"""The pooled model's fitted state, and how it weighs a table. `model.json` has its fields under `fitted`."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Literal

import msgspec
import numpy as np

from sfvjax.data.table import ClaimTable
from sfvjax.evidence.pooled import provenance
from sfvjax.evidence.pooled.correction import Correction
from sfvjax.evidence.pooled.density import SINGLE, Parameters, Posterior, claim_log_odds, posterior
from sfvjax.evidence.pooled.diagnostics import SourceScores
from sfvjax.evidence.pooled.observations import Observations
from sfvjax.evidence.pooled.panel import Panel
from sfvjax.evidence.pooled.priors import Recalibration
from sfvjax.evidence.pooled.recalibration import Ballot, ballot_of, recalibrate
from sfvjax.evidence.pooled.stored import check_array
from sfvjax.evidence.pooled.traits import Traits
from sfvjax.evidence.pooled.weighed import Weighed
from sfvjax.weights.dependence import effective_weight

_BIAS_DECIMALS = 3  # The biases are most of a model's size, and are known far less well than this.
_LEAST, _MOST = 1e-12, 1 - 1e-12  # Bounds on a chance whose logarithm is taken.


@dataclass(frozen=True)
class StoredParameters:
    """`Parameters` as lists."""

    knowledge: list[float]
    guess_rate: list[list[float]]
    true_values: list[float]
    coincidence: list[float]
    class_frequency: list[list[float]]
    bias: list[list[float]]

    @classmethod
    def of(cls, parameters: Parameters) -> "StoredParameters":
        bias = parameters.bias.round(_BIAS_DECIMALS) + 0.0  # Adding 0 drops the sign of -0.
        return cls(*(array.tolist() for array in parameters._replace(bias=bias)))

    def check(self, panel: Panel) -> None:
        sources, label_sets, columns = panel.cell_shape
        check_array("knowledge", self.knowledge, (sources,), least=_LEAST, most=_MOST)
        check_array("guess_rate", self.guess_rate, (sources, 2), least=_LEAST)
        check_array("true_values", self.true_values, (2,), least=_LEAST)
        check_array("true_values", self.true_values[SINGLE], (), most=_MOST)
        check_array("coincidence", self.coincidence, (2,), least=_LEAST, most=1)
        check_array("class_frequency", self.class_frequency, (label_sets, columns), least=0, most=1)
        possible = np.array(self.class_frequency)[panel.classes.guess > 0]
        check_array("class_frequency", possible, possible.shape, least=np.finfo(float).tiny)
        check_array("bias", self.bias, (len(panel.confused_cells), columns))


@dataclass(frozen=True)
class Estimates:
    """All that the pooled model knows, and every number that acts when it is applied.

    Attributes:
        answers: [sources, label sets], how many answers the estimates rest on. A labelled one counts as several.
            None in a file from before they were stored.
        learned: `Learned`'s correction, or None.
        converged: Whether training on labels converged, or None without labels.
    """

    format: Literal[2]
    panel: Panel
    parameters: StoredParameters
    traits: Traits
    recalibration: dict[str, float]
    scores: SourceScores
    answers: list[list[float]] | None
    trust_weights: provenance.TrustWeights
    learned: Correction | None
    converged: bool | None

    def __post_init__(self) -> None:
        self.panel.check()
        self.parameters.check(self.panel)
        coefficients = [self.recalibration.get(field.name, np.nan) for field in fields(Recalibration)]
        check_array("recalibration", coefficients, (len(self.recalibration),))
        self.scores.check(len(self.sources))
        if self.answers is not None:
            check_array("answers", self.answers, (len(self.sources), len(self.panel.classes.exists)), least=0)
        if self.learned is not None:
            self.learned.check(len(self.sources))

    @property
    def sources(self) -> list[str]:
        return self.panel.sources

    @cached_property
    def arrays(self) -> Parameters:
        arrays = Parameters(*map(np.array, vars(self.parameters).values()))
        return arrays._replace(bias=arrays.bias.reshape(-1, self.panel.cell_shape[-1]))

    def to_dict(self) -> dict[str, Any]:
        return msgspec.to_builtins(self)

    def source_columns(self) -> dict[str, list[Any]]:
        return {
            "precision": self.scores.precision,
            "precision_low": self.scores.low,
            "precision_high": self.scores.high,
            "support": self.scores.support,
            "family": [self.sources[first] for first in self.panel.families.first],
        }

    def ballot(self, seen: Observations, truth: Posterior) -> Ballot:
        return ballot_of(seen, self.arrays, truth, self.traits)

    def weigh(self, table: ClaimTable, weight: np.ndarray) -> Weighed:
        """`weight` is float[claims]. A source that the model has not seen is taken for a typical, independent one."""
        seen = Observations(self.panel, table, weight)
        return self.weigh_given(seen, posterior(self.arrays, seen))

    def weigh_given(self, seen: Observations, truth: Posterior) -> Weighed:
        ballot, panel = self.ballot(seen, truth), self.panel
        precision, independence = self._standing[:, seen.known]
        frequency = ballot.candidates.frequency
        return Weighed(
            table=seen.table,
            known=seen.known,
            probability=recalibrate(self.recalibration, ballot),
            contribution=seen.count * claim_log_odds(self.arrays, seen)[seen.cell],
            claim_weight=seen.claim_weight,
            vote=seen.vote,
            rank=seen.rank,
            voter=seen.reply_weight,
            trust=provenance.trust(seen.table, seen.rank, precision, independence, self.trust_weights),
            base_rate=np.where(frequency > 0, frequency, np.nan) if panel.classes.types else None,
        )

    @cached_property
    def _standing(self) -> np.ndarray:
        """[2, sources + 1]: each one's precision, and its effective weight in its whole family."""
        panel, precision = self.panel, self.scores.precision
        independence = effective_weight(np.bincount(panel.family)[panel.family], panel.correlation)
        return np.stack([np.append(precision, np.median(precision)), independence])
