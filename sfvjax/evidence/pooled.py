"""Pooled and learned evidence as parts of a method: their settings, and the model that fitting gives.

A fit settles the `panel`, reads the claims as `observations`, fits the likelihood in `density` by `em`, and tempers its
posterior by `recalibration`. The result is the `estimates`, which labels improve by `training`. Rival slots, as
of spans, have a likelihood of their own in `detection`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import numpy as np

from sfvjax._util.checks import check_number
from sfvjax._util.columns import positions
from sfvjax._util.parts import changed_fields
from sfvjax._util.wording import setting
from sfvjax.data.table import ClaimTable, lots
from sfvjax.errors import InputError, SettingError
from sfvjax.evidence.detection.estimates import FORMAT, DetectionEstimates
from sfvjax.evidence.detection.fitting import PRIORS_USED, DetectionFitter
from sfvjax.evidence.estimates import Estimates
from sfvjax.evidence.fitting import Fitter, WarmStart
from sfvjax.evidence.observations import Observations
from sfvjax.evidence.panel import Panel
from sfvjax.evidence.priors import Priors
from sfvjax.evidence.protocol import (
    CandidateScores,
    EvidenceModel,
    LabelledClaims,
    Terms,
    WeightedClaims,
    terms_in_parts,
)
from sfvjax.evidence.rival_slots import Questions, labelled_questions
from sfvjax.evidence.stored import TOO_OLD_FOR_A_PRIOR, require_correction, restored
from sfvjax.notes import Kind, add_note, withdraw_notes

# A rate that rests on this many claims of its source or slot type has a standard error below 0.01.
_ENOUGH_OF_EACH, _ENOUGH_CLAIMS = 4000, 200_000
_LEAST_SHRINKAGE = 1e-6  # The spread of the correction's prior is divided by its square root.

_Estimates = Estimates | DetectionEstimates


@dataclass(frozen=True)
class Pooled:
    """A probabilistic model of the sources gives each candidate a probability, which becomes its one term.

    It needs no labels. If there are any, it takes them as observations of the truth.

    Attributes:
        reliability: Estimate how much each source's word is worth. If not, all are alike.
        calibration: Use each confidence's rank among its source's. If not, only a source's order within a slot counts.
        silence: Count it against a candidate when a source could have claimed it and did not.
        redundancy: Find near-copies, and let them count for less. A `group` column holds either way.
        label_bias: Where a slot type's values recur, estimate each source's confusions.
        fitted: The `PooledModel.fitted` of an earlier fit, to use instead of fitting again.
        refit: Fit again all the same, with `fitted` as the prior.
        priors: `Priors`, or a dict of some of its fields.

    >>> import sfvjax
    >>> from sfvjax.io.simulate import simulate
    >>> result = sfvjax.aggregate(simulate()[0], preset="auto", evidence=Pooled(calibration=False))
    >>> result.sources.select("source", "family").rows()[:2]
    [('team01_1', 'team01_1'), ('team01_2', 'team01_1')]
    """

    reliability: bool = True
    calibration: bool = True
    silence: bool = True
    redundancy: bool = True
    label_bias: bool = True
    fitted: Mapping[str, Any] | None = field(default=None, repr=False)
    refit: bool = field(default=False, kw_only=True, repr=False)
    priors: Priors = field(default=Priors(), kw_only=True, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "priors", Priors.given(self.priors))

    @property
    def needs_labels(self) -> bool:
        return False

    def fit(self, table: ClaimTable) -> "PooledModel":
        if self.fitted is not None and not (self.refit and len(table.source)):
            return self.restore()
        if self.fitted is None and table.structure.rival_slots:
            _refuse_priors_of_tables(self.priors)
        table = Questions.unweighted(table).table if self._asks_questions(table) else table
        estimates, notes = self._fitter(_fitting_sample(table)).fit()
        for note in notes:
            add_note(note, note.kind)
        return self._with(estimates)

    def train(self, model: EvidenceModel, labelled: LabelledClaims) -> EvidenceModel:
        if self.fitted is not None and not self.refit:
            return model
        assert isinstance(model, PooledModel)
        labelled = labelled_questions(labelled) if self._asks_questions(labelled.table) else labelled
        label = labelled.context.labels(labelled.gold)
        trained, notes, held_out = self._fitter(labelled.context, label).train(labelled, label)
        source_index = positions(model.estimates.sources, labelled.table.sources)
        withdraw_notes(Kind.UNCERTAIN)  # Those ask for labels.
        if (source_index < 0).all():  # The labels are about other sources, so only the recalibration carries over.
            carried: dict[str, Any] = {"recalibration": trained.recalibration, "converged": trained.converged}
            trained = replace(model.estimates, **carried)
            held_out = replace(held_out, source_index=source_index)
        else:
            withdraw_notes(Kind.OVERRULED)
            for note in notes:
                add_note(note, note.kind)
        estimates = self._corrected(trained, held_out, labelled)
        if not estimates.converged:
            add_note("Training on the labels did not converge, so its last estimates are used.", Kind.INEXACT)
        return self._with(estimates)

    def restore(self) -> "PooledModel":
        """The model whose estimates are in `fitted`."""
        if self.fitted is None:
            raise InputError("The evidence has no fitted estimates.")
        if self._is_of_detection:
            return self._with(restored(self.fitted, DetectionEstimates))
        return self._with(restored(self.fitted, Estimates))

    def _with(self, estimates: _Estimates) -> "PooledModel":
        return PooledModel(replace(self, fitted=None, refit=False), estimates)

    def _corrected(self, estimates: _Estimates, held_out: CandidateScores, labelled: LabelledClaims) -> _Estimates:
        """A subclass may learn more from the labelled claims, given their held-out scores."""
        return estimates

    def _asks_questions(self, table: ClaimTable) -> bool:
        """Whether the prior is from a file in which rival slots were read as `Questions`."""
        return table.structure.rival_slots and self.fitted is not None and not self._is_of_detection

    @property
    def _is_of_detection(self) -> bool:
        return isinstance(self.fitted, Mapping) and self.fitted.get("format") == FORMAT

    def _fitter(self, table: ClaimTable, label: np.ndarray | None = None) -> Fitter | DetectionFitter:
        earlier = None if self.fitted is None else self.restore().estimates
        if earlier is not None:
            table = table.among_sources(sorted({*table.sources, *earlier.sources}))
        if isinstance(earlier, DetectionEstimates) or (earlier is None and table.structure.rival_slots):
            label = np.full(len(table.slot), np.nan) if label is None else label
            switches = self.reliability, self.calibration, self.silence, self.redundancy, self.label_bias
            return DetectionFitter(table, label, self.priors, earlier, *switches)
        if earlier is not None and earlier.answers is None:
            raise InputError(TOO_OLD_FOR_A_PRIOR)
        panel = Panel.fit(
            table,
            self.priors,
            label,
            None if earlier is None else earlier.panel.classes,
            ranked=self.calibration,
            silence=self.silence,
            redundancy=self.redundancy,
            label_bias=self.label_bias and self.reliability,
        )
        warm_start = None if earlier is None else WarmStart(earlier, panel.sources, panel.classes)
        panel = panel if warm_start is None else warm_start.panel(panel, table)
        observations = Observations(panel, table, source_weight=np.ones(len(table.source)))
        return Fitter(observations, self.priors, alike=not self.reliability, warm_start=warm_start)


@dataclass(frozen=True)
class Learned(Pooled):
    """`Pooled`, corrected on training labels by gradient descent through the projection.

    Attributes:
        shrinkage: How strongly the corrections are drawn toward none.
        through_projection: If not, the score is taken before the constraints apply.

    >>> import sfvjax
    >>> from sfvjax.io.simulate import simulate
    >>> claims, gold = simulate(entities=10)
    >>> result = sfvjax.aggregate(claims, evidence=Learned(through_projection=False), train_gold=gold)
    >>> result.model.evidence.fitted["converged"]
    True
    """

    shrinkage: float = 1.0
    through_projection: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("evidence.shrinkage", self.shrinkage, least=_LEAST_SHRINKAGE)

    @property
    def needs_labels(self) -> bool:
        return self.fitted is None

    def restore(self) -> "PooledModel":
        model = super().restore()
        require_correction(model.estimates.learned)
        return model

    def _corrected(self, estimates: _Estimates, held_out: CandidateScores, labelled: LabelledClaims) -> _Estimates:
        from sfvjax.evidence.training import fit_correction  # Only training pays for importing JAX and optax.

        learned, converged = fit_correction(
            held_out,
            labelled,
            estimates.learned,
            len(estimates.sources),
            shrinkage=self.shrinkage,
            through_projection=self.through_projection,
        )
        return replace(estimates, learned=learned, converged=estimates.converged and converged)


@dataclass(frozen=True)
class PooledModel:
    """`Pooled` or `Learned` evidence, fitted.

    Attributes:
        settings: What was fitted.
        estimates: What is known of the sources.
    """

    settings: Pooled
    estimates: _Estimates = field(repr=False)

    @property
    def fitted(self) -> dict[str, Any]:
        """The estimates as plain lists and dicts. With labels, its "converged" says whether training did."""
        return msgspec.to_builtins(self.estimates)

    @property
    def sources(self) -> list[str]:
        """Names of the sources in the training data."""
        return self.estimates.sources

    def as_prior(self) -> Pooled:
        return replace(self.settings, fitted=self.fitted, refit=True)

    def __call__(self, claims: WeightedClaims) -> Terms:
        if isinstance(self.estimates, DetectionEstimates):  # It needs each entity whole, so it takes no parts.
            return self._terms(claims)
        if claims.table.structure.rival_slots:
            return Questions(claims.table, claims.weight).terms(self)
        return terms_in_parts(self._terms, claims)

    def _terms(self, claims: WeightedClaims) -> Terms:
        scores = self.estimates.score(claims.table, claims.weight)
        if self.estimates.learned is not None:
            scores = self.estimates.learned(scores)
        return scores.terms(claims.nesting, self.estimates.by_source)


def _refuse_priors_of_tables(priors: Priors) -> None:
    for name in sorted(set(changed_fields(priors)) - PRIORS_USED):
        raise SettingError(f"{setting('evidence.priors.' + name)} has no part in the model of spans. Leave it out.")


def _fitting_sample(table: ClaimTable) -> ClaimTable:
    """A sample of the entities, if even the rarest source and the rarest slot type have claims to spare."""
    if len(table.source) <= _ENOUGH_CLAIMS:
        return table
    rarest = min(int(np.bincount(codes).min()) for codes in (table.source, table.type[table.claim_slot]))
    share = max(_ENOUGH_CLAIMS / len(table.source), _ENOUGH_OF_EACH / max(rarest, 1))
    if share >= 1:
        return table
    sample = table.restrict(lots(table.slots["entity"]) < share)
    has_all = len(sample.sources) == len(table.sources) and sample.types == table.types
    return sample if has_all else table
