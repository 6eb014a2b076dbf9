"""Pooled and learned evidence as parts of a method: their settings, and the model that fitting gives.

A fit settles the `panel`, reads the claims as `observations`, and fits the `likelihood` by `em`. Rival slots, as of
spans, have a likelihood of their own in `detection`. Either gives an `assessment` of a table, which the sum of the
factors in `scoring` turns into probabilities. Labels inform the likelihood, and the factors by `training`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import numpy as np

from sfvjax._util.checks import check_number
from sfvjax._util.columns import positions
from sfvjax._util.parts import changed_fields, name_of
from sfvjax._util.wording import setting
from sfvjax.data.closed_sets import ClosedSet
from sfvjax.data.table import ClaimTable, lots
from sfvjax.errors import InputError, SettingError
from sfvjax.evidence.detection.estimates import FORMAT, DetectionEstimates
from sfvjax.evidence.detection.fitting import PRIORS_USED, DetectionFitter
from sfvjax.evidence.earlier.rival_slots import Questions, labelled_questions
from sfvjax.evidence.estimates import Estimates
from sfvjax.evidence.fitting import Fitter, WarmStart
from sfvjax.evidence.observations import Observations
from sfvjax.evidence.panel import Panel
from sfvjax.evidence.priors import Priors
from sfvjax.evidence.protocol import (
    EvidenceModel,
    LabelledClaims,
    Terms,
    WeightedClaims,
    terms_in_parts,
)
from sfvjax.evidence.scoring import Scoring
from sfvjax.evidence.stored import TOO_OLD_FOR_A_PRIOR, restored
from sfvjax.factors import BUILT_IN, Factor
from sfvjax.factors.parameters import at_centres, check_parameters
from sfvjax.factors.protocol import resolved_factors
from sfvjax.factors.recalibration import UNTEMPERED
from sfvjax.notes import Kind, add_note, withdraw_notes

# A rate that rests on this many claims of its source or slot type has a standard error below 0.01.
_ENOUGH_OF_EACH, _ENOUGH_CLAIMS = 4000, 200_000
_LEAST_SHRINKAGE = 1e-6  # The spreads of the factors' priors are divided by its square root.

_Estimates = Estimates | DetectionEstimates


@dataclass(frozen=True)
class Pooled:
    """A probabilistic model of the sources gives each candidate a probability, which becomes its one term.

    It needs no labels. If there are any, its likelihood takes them as observations of the truth, and its factors are
    trained on them.

    Attributes:
        reliability: Estimate how much each source's word is worth. If not, all are alike.
        calibration: Use each confidence's rank among its source's. If not, only a source's order within a slot counts.
        silence: Count it against a candidate when a source could have claimed it and did not.
        redundancy: Find near-copies, and let them count for less. A `group` column holds either way.
        label_bias: Where a slot type's values recur, estimate each source's confusions.
        fitted: The `PooledModel.fitted` of an earlier fit, to use instead of fitting again.
        shrinkage: How strongly training draws the factors' parameters toward their centres.
        through_projection: If not, training takes the loss before the slots' bounds apply.
        refit: Fit again all the same, with `fitted` as the prior.
        priors: `Priors`, or a dict of some of its fields.
        factors: Those that follow the `Recalibration`, or their names: see `sfvjax.factors`.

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
    shrinkage: float = field(default=1.0, repr=False)
    through_projection: bool = field(default=True, repr=False)
    refit: bool = field(default=False, kw_only=True, repr=False)
    priors: Priors = field(default=Priors(), kw_only=True, repr=False)
    factors: Sequence[Factor] = field(default=BUILT_IN, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "priors", Priors.given(self.priors))
        object.__setattr__(self, "factors", resolved_factors(self.factors))
        check_number("evidence.shrinkage", self.shrinkage, least=_LEAST_SHRINKAGE)

    @property
    def needs_labels(self) -> bool:
        return False

    def fit(self, table: ClaimTable) -> "PooledModel":
        if self.fitted is not None and not (self.refit and len(table.source)):
            return self.restore()
        if self.fitted is None and table.structure.rival_slots:
            _refuse_priors_of_tables(self.priors)
        start = self._start(table)
        table = Questions.unweighted(table).table if self._asks_questions(table) else table
        estimates, notes = self._fitter(_fitting_sample(table)).fit(self.all_factors, start)
        for note in notes:
            add_note(note, note.kind)
        return self._with(estimates)

    def train(self, model: EvidenceModel, labelled: LabelledClaims) -> EvidenceModel:
        if self.fitted is not None and not self.refit:
            return model
        from sfvjax.evidence.training import Trainer, training_sample  # Only training pays for importing JAX and optax.

        assert isinstance(model, PooledModel)
        labelled = labelled_questions(labelled) if self._asks_questions(labelled.table) else labelled
        fitter: Any = self._fitter(labelled.context, labelled.context.labels(labelled.gold))
        factors, start, sample = self.all_factors, model.estimates.scoring, training_sample(labelled)
        untrained, _ = fitter.fit(factors, start)
        held_out = fitter.held_out(untrained, sample)
        trainer = Trainer(factors, sample, held_out, untrained.assess, self.shrinkage, self.through_projection)
        scoring, converged = trainer(start)
        if not converged:
            add_note("Training on the labels did not converge, so its last estimates are used.", Kind.INEXACT)

        withdraw_notes(Kind.UNCERTAIN)  # Those ask for labels.
        if (positions(model.sources, labelled.table.sources) < 0).all():  # Only the scoring model can carry over.
            return self._with(replace(model.estimates, scoring=scoring, converged=converged))
        estimates, notes = fitter.fit(factors, scoring)
        withdraw_notes(Kind.OVERRULED)
        for note in notes:
            add_note(note, note.kind)
        return self._with(replace(estimates, converged=converged))

    @property
    def all_factors(self) -> tuple[Factor, ...]:
        """Those of the scoring model."""
        return self.priors.recalibration, *self.factors

    def with_factors(self, factors: Sequence[Factor]) -> "Pooled":
        """The same evidence with these `factors`."""
        return replace(self, factors=factors)

    def restore(self) -> "PooledModel":
        """The model whose estimates are in `fitted`."""
        if self.fitted is None:
            raise InputError("The evidence has no fitted estimates.")
        state: type[Any] = DetectionEstimates if self._is_of_detection else Estimates
        return self._with(restored(self.fitted, state))

    def _with(self, estimates: _Estimates) -> "PooledModel":
        return PooledModel(replace(self, fitted=None, refit=False), estimates)

    def _start(self, table: ClaimTable) -> Scoring:
        """The scoring model before any labels of this table. The detection model tempers its posterior itself."""
        if self.fitted is None:
            recalibration = UNTEMPERED if table.structure.rival_slots else self.priors.recalibration
            return Scoring(at_centres([recalibration, *self.factors]), closed_sets={}, citations={})
        earlier = self.restore().estimates
        if earlier.learned is not None:
            add_note(
                "What the prior learned from labels is in the form of an earlier version, and only part of it carries "
                f"over. To keep it all, give those labels again in {setting('train.gold')}.",
                Kind.SET_ASIDE,
            )
        return replace(earlier.scoring, parameters=at_centres(self.all_factors, earlier.scoring.parameters))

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
            reliability=self.reliability,
            ranked=self.calibration,
            silence=self.silence,
            redundancy=self.redundancy,
            label_bias=self.label_bias and self.reliability,
        )
        warm_start = None if earlier is None else WarmStart(earlier, panel.sources, panel.classes)
        panel = panel if warm_start is None else warm_start.panel(panel, table)
        observations = Observations(panel, table, source_weight=np.ones(len(table.source)))
        return Fitter(observations, label, self.priors, alike=not self.reliability, warm_start=warm_start)


@dataclass(frozen=True)
class Learned(Pooled):
    """`Pooled` for a run that must have labels. Without them it is an error.

    >>> import sfvjax
    >>> from sfvjax.io.simulate import simulate
    >>> claims, gold = simulate(entities=10)
    >>> result = sfvjax.aggregate(claims, evidence=Learned(through_projection=False), train_gold=gold)
    >>> result.model.evidence.fitted["converged"]
    True
    """

    @property
    def needs_labels(self) -> bool:
        return self.fitted is None


@dataclass(frozen=True)
class PooledModel:
    """`Pooled` or `Learned` evidence, fitted.

    Attributes:
        settings: What was fitted.
        estimates: What is known of the sources.
    """

    settings: Pooled
    estimates: _Estimates = field(repr=False)

    def __post_init__(self) -> None:
        check_parameters(self.estimates.scoring.parameters, self.settings.all_factors)

    @property
    def fitted(self) -> dict[str, Any]:
        """The estimates as plain lists and dicts. With labels, its "converged" says whether training did."""
        return msgspec.to_builtins(self.estimates)

    @property
    def sources(self) -> list[str]:
        """Names of the sources in the training data."""
        return self.estimates.sources

    @property
    def closed_sets(self) -> Mapping[str, ClosedSet]:
        return self.estimates.scoring.closed_sets

    def as_prior(self) -> Pooled:
        return replace(self.settings, fitted=self.fitted, refit=True)

    def with_factors(self, factors: Sequence[Factor]) -> "PooledModel":
        """The same model, with these in the place of its factors of the same names."""
        own = {name_of(factor): factor for factor in self.settings.factors}
        for name in (name_of(factor) for factor in factors if name_of(factor) not in own):
            raise SettingError(f"The model was fitted without the factor {name}. To use that, fit a new model.")
        given = {name_of(factor): factor for factor in factors}
        return replace(self, settings=self.settings.with_factors(list((own | given).values())))

    def __call__(self, claims: WeightedClaims) -> Terms:
        if isinstance(self.estimates, DetectionEstimates):  # Each part would search all the near misses again.
            return self._terms(claims)
        if claims.table.structure.rival_slots:
            return Questions(claims.table, claims.weight).terms(self)
        return terms_in_parts(self._terms, claims)

    def _terms(self, claims: WeightedClaims) -> Terms:
        estimates, correction = self.estimates, self.estimates.learned
        assessment = estimates.assess(claims.table, claims.weight)
        scores = estimates.scoring(self.settings.all_factors, assessment, with_ranks=correction is None)
        scores = scores if correction is None else correction(scores)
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
