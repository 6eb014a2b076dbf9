"""Fit the pooled model's estimates, without labels or with them."""

from dataclasses import asdict, dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from sfvjax._util.segments import ranks
from sfvjax.data.table import entity_hashes
from sfvjax.evidence.pooled import em
from sfvjax.evidence.pooled.density import Parameters, Posterior, claim_log_odds, posterior
from sfvjax.evidence.pooled.diagnostics import Diagnosis
from sfvjax.evidence.pooled.estimates import Estimates, StoredParameters
from sfvjax.evidence.pooled.memory import Memory
from sfvjax.evidence.pooled.observations import Observations
from sfvjax.evidence.pooled.priors import Priors, Recalibration
from sfvjax.evidence.pooled.provenance import TRUST_WEIGHTS
from sfvjax.evidence.pooled.recalibration import Ballot, ballot_of, padded, recalibrate
from sfvjax.evidence.pooled.traits import Traits
from sfvjax.evidence.pooled.weighed import Weighed
from sfvjax.evidence.protocol import LabelledClaims
from sfvjax.losses import Log
from sfvjax.notes import Note

_FOLDS = 3
_COUNT_DECIMALS = 2
_RECALIBRATION_SPREAD = 0.7  # The standard deviation of each coefficient's prior, around its default.
_SCORE_MARGIN = 1e-9
_COEFFICIENTS = [field.name for field in fields(Recalibration)]


class Fit(NamedTuple):
    """Estimates, and what a user should know of them."""

    estimates: Estimates
    notes: list[Note]


@dataclass(frozen=True, eq=False)
class Fitter:
    """Fits one table.

    Attributes:
        alike: Give every source the typical one's rates.
        memory: An earlier fit, as the prior.
    """

    seen: Observations
    priors: Priors
    alike: bool
    memory: Memory | None = None

    def fit(self) -> Fit:
        parameters, truth, traits = self._infer(label=None)
        return self._summarise(parameters, truth, traits, self._recalibration, label=None, converged=None)

    def train(self, labelled: LabelledClaims, label: np.ndarray) -> tuple[Fit, Weighed]:
        """Fit with the labels as observations, and recalibrate on them. `label` is for the whole table.

        Returns:
            The fit, and its evidence for the labelled claims as if it had not seen their own labels.
        """
        parameters, truth, traits = self._infer(label)
        held = Observations(self.seen.panel, labelled.table, labelled.weight)
        held_out = self._held_out(held, label)
        ballot = ballot_of(held, parameters, held_out, traits)
        recalibration, converged = _fit_recalibration(self._recalibration, ballot, labelled.label)
        fit = self._summarise(parameters, truth, traits, recalibration, label, converged)
        return fit, fit.estimates.weigh_given(held, held_out)

    @property
    def _recalibration(self) -> dict[str, float]:
        """Before any labels of this table."""
        return asdict(self.priors.recalibration) if self.memory is None else self.memory.earlier.recalibration

    def _infer(self, label: np.ndarray | None) -> tuple[Parameters, Posterior, Traits]:
        parameters, truth = em.fit(self.seen, self.priors, label, alike=self.alike, memory=self.memory)
        traits = Traits.measure(self.seen, np.exp(truth.log_probability), self.priors)
        if self.memory is not None:
            traits = self.memory.traits(traits, em.answer_counts(self.seen, self.priors, label))
        return parameters, truth, traits

    def _held_out(self, held: Observations, label: np.ndarray) -> Posterior:
        """Each labelled slot's posterior from a fit without the labels of its fold of the entities.

        A model is too sure of the slots whose labels it has seen, and recalibrating on those would make it surer.
        """
        table, entities = self.seen.table, held.table.slots["entity"]
        slot_fold = ranks(entity_hashes(entities)) % _FOLDS
        by_fold = []
        for fold in range(slot_fold.max() + 1):
            is_hidden = table.slots["entity"].is_in(entities.filter(slot_fold == fold).implode()).to_numpy()
            other_labels = np.where(is_hidden[table.slot], np.nan, label)
            parameters, _ = em.fit(self.seen, self.priors, other_labels, alike=self.alike, memory=self.memory)
            by_fold.append(posterior(parameters, held))
        return _from_own_fold(by_fold, slot_fold, held.table.slot)

    def _summarise(
        self,
        parameters: Parameters,
        truth: Posterior,
        traits: Traits,
        recalibration: dict[str, float],
        label: np.ndarray | None,
        converged: bool | None,
    ) -> Fit:
        seen = self.seen
        probability = recalibrate(recalibration, ballot_of(seen, parameters, truth, traits))
        if label is not None:
            probability = np.where(np.isnan(label), probability, label)
        diagnosis = Diagnosis(seen.table, np.exp(truth.log_probability), probability)
        scores = diagnosis.scores(claim_log_odds(parameters, seen)[seen.cell])
        answers, learned = em.answer_counts(seen, self.priors, label), None
        if (memory := self.memory) is not None:
            scores, answers, learned = memory.scores(scores, answers), answers + memory.answers, memory.learned
        estimates = Estimates(
            format=2,
            panel=seen.panel,
            parameters=StoredParameters.of(parameters),
            traits=traits,
            recalibration=recalibration,
            scores=scores,
            answers=answers.round(_COUNT_DECIMALS).tolist(),
            trust_weights=TRUST_WEIGHTS,
            learned=learned,
            converged=converged,
        )
        look_alike = [] if self.alike or self.memory or label is not None else diagnosis.look_alike_notes()
        return Fit(estimates, look_alike + diagnosis.overruled_notes())


def _from_own_fold(by_fold: list[Posterior], slot_fold: np.ndarray, slot: np.ndarray) -> Posterior:
    stacked = Posterior(*map(np.stack, zip(*by_fold, strict=True)))
    own_candidates, own_slots = (slot_fold[slot], np.arange(len(slot))), (slot_fold, np.arange(len(slot_fold)))
    return Posterior(
        log_probability=stacked.log_probability[own_candidates],
        log_none=stacked.log_none[own_candidates],
        unclaimed=stacked.unclaimed[own_slots],
        log_evidence=stacked.log_evidence[own_slots],
    )


def _fit_recalibration(default: dict[str, float], ballot: Ballot, label: np.ndarray) -> tuple[dict[str, float], bool]:
    """Minimise the log score of the labelled candidates, under a Gaussian prior around the default."""
    from sfvjax.evidence.minimise import minimise  # Only training pays for importing JAX and optax.

    centre, (ballot, is_real) = np.array([default[name] for name in _COEFFICIENTS]), padded(ballot)
    label = np.pad(label, (0, len(is_real) - len(label)))
    theta, converged = minimise(_recalibration_loss, len(centre), centre, ballot, label, is_real)
    return dict(zip(_COEFFICIENTS, (centre + _RECALIBRATION_SPREAD * theta).tolist(), strict=True)), converged


def _recalibration_loss(theta: Any, centre: Any, ballot: Ballot, label: Any, is_real: Any) -> Any:
    coefficients = dict(zip(_COEFFICIENTS, centre + _RECALIBRATION_SPREAD * theta, strict=True))
    probability = recalibrate(coefficients, ballot).clip(_SCORE_MARGIN, 1 - _SCORE_MARGIN)
    return Log()(probability, label) @ is_real + theta @ theta / 2
