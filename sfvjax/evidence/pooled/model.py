"""Pooled evidence as a part of a method: its settings, and the model that fitting gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from sfvjax._util.columns import positions, take
from sfvjax._util.segments import joined
from sfvjax.data.table import ClaimTable, lots
from sfvjax.errors import InputError
from sfvjax.evidence.pooled.estimates import Estimates
from sfvjax.evidence.pooled.fitting import Fitter
from sfvjax.evidence.pooled.format_1 import Format1Estimates
from sfvjax.evidence.pooled.memory import Memory
from sfvjax.evidence.pooled.observations import Observations
from sfvjax.evidence.pooled.panel import Panel
from sfvjax.evidence.pooled.priors import Priors
from sfvjax.evidence.pooled.spans import ByBounds, are_comparable, labelled_by_bounds
from sfvjax.evidence.pooled.stored import restored
from sfvjax.evidence.pooled.weighed import Weighed
from sfvjax.evidence.protocol import EvidenceModel, LabelledClaims, Terms, WeightedClaims
from sfvjax.notes import Kind, add_note, withdraw_notes

# A rate that rests on this many claims of its source or slot type has a standard error below 0.01.
_ENOUGH_OF_EACH, _ENOUGH_CLAIMS = 4000, 200_000
_JOINED = ("target", "weight", "contribution", "trust", "base_rate")  # The rest of `Terms` is the same in all parts.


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
        if self.fitted is not None and not self.refit:
            return self.restore()
        is_comparable = True
        if table.structure.rival_slots:
            table = ByBounds.unweighted(table).table
            is_comparable = self.refit or are_comparable(table)
        estimates, notes = self._fitter(_enough_of(table), is_comparable=is_comparable).fit()
        for note in notes:
            add_note(note, note.kind)
        return self._with(estimates)

    def train(self, model: EvidenceModel, labelled: LabelledClaims) -> EvidenceModel:
        if self.fitted is not None and not self.refit:
            return model
        assert isinstance(model, PooledModel)
        assert isinstance(model.estimates, Estimates)
        labelled = labelled_by_bounds(labelled) if labelled.table.structure.rival_slots else labelled
        label = labelled.context.labels(labelled.gold)
        (trained, notes), held_out = self._fitter(labelled.context, label).train(labelled, label)
        known = positions(model.estimates.sources, labelled.table.sources)
        withdraw_notes(Kind.UNCERTAIN)  # Those ask for labels.
        if (known < 0).all():  # The labels are about other sources, so only what holds for any source carries over.
            trained = replace(model.estimates, recalibration=trained.recalibration, converged=trained.converged)
            held_out = replace(held_out, known=known)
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
        is_format_1 = isinstance(self.fitted, Mapping) and "format" not in self.fitted
        estimates = restored(self.fitted, Format1Estimates) if is_format_1 else restored(self.fitted, Estimates)
        return self._with(estimates)

    def _with(self, estimates: Estimates | Format1Estimates) -> "PooledModel":
        return PooledModel(replace(self, fitted=None, refit=False), estimates)

    def _corrected(self, estimates: Estimates, held_out: Weighed, labelled: LabelledClaims) -> Estimates:
        """A subclass may learn more from the labelled claims, given their held-out evidence."""
        return estimates

    def _fitter(self, table: ClaimTable, label: np.ndarray | None = None, is_comparable: bool = True) -> Fitter:
        """Unless the sources can be compared, they are taken to be alike, and so are the values."""
        earlier = self._earlier()
        if earlier is not None:
            table = table.among_sources(sorted({*table.sources, *earlier.sources}))
        panel = Panel.fit(
            table,
            self.priors,
            label,
            None if earlier is None else earlier.panel.classes,
            ranked=self.calibration,
            silence=self.silence,
            redundancy=self.redundancy,
            label_bias=self.label_bias and self.reliability,
            with_classes=is_comparable,
        )
        memory = None if earlier is None else Memory(earlier, panel.sources, panel.classes)
        panel = panel if memory is None else memory.panel(panel, table)
        seen = Observations(panel, table, source_weight=np.ones(len(table.source)))
        return Fitter(seen, self.priors, alike=not (self.reliability and is_comparable), memory=memory)

    def _earlier(self) -> Estimates | None:
        if self.fitted is None:
            return None
        estimates = self.restore().estimates
        if not isinstance(estimates, Estimates) or estimates.answers is None:
            raise InputError(
                "This model's file is of an earlier version, which does not say how many answers it rests on, so it "
                "cannot be a prior. Fit it again from its claims."
            )
        return estimates


def _enough_of(table: ClaimTable) -> ClaimTable:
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


@dataclass(frozen=True)
class PooledModel:
    """`Pooled` or `Learned` evidence, fitted.

    Attributes:
        settings: What was fitted.
        estimates: What is known of the sources.
    """

    settings: Pooled
    estimates: Estimates | Format1Estimates = field(repr=False)

    @property
    def fitted(self) -> dict[str, Any]:
        """The estimates as plain lists and dicts. With labels, its "converged" says whether training did."""
        return self.estimates.to_dict()

    @property
    def sources(self) -> list[str]:
        """Those that it has seen."""
        return self.estimates.sources

    def as_prior(self) -> Pooled:
        return replace(self.settings, fitted=self.fitted, refit=True)

    def __call__(self, claims: WeightedClaims) -> Terms:
        """Each slot is weighed by itself, so a large table goes in parts, unless a hierarchy needs it whole."""
        if claims.table.structure.rival_slots:
            by_bounds = ByBounds(claims.table, claims.weight)
            return by_bounds.for_spans(self(by_bounds.weighted(claims)))
        if len(claims.nesting.child):
            return self._terms(claims)
        parts = claims.table.by_parts(
            lambda part, own: self._terms(replace(claims, table=part, weight=claims.weight[own]))
        )
        names = [name for name in _JOINED if getattr(parts[0], name) is not None]
        arrays: dict[str, Any] = {name: joined([getattr(part, name) for part in parts]) for name in names}
        return replace(parts[0], candidate=np.arange(len(claims.table.slot)), **arrays)

    def _terms(self, claims: WeightedClaims) -> Terms:
        weighed = self.estimates.weigh(claims.table, claims.weight)
        if self.estimates.learned is not None:
            weighed = self.estimates.learned(weighed)
        return Terms(
            target=weighed.nested(claims.nesting),
            weight=weighed.term_weight,
            candidate=np.arange(len(weighed.probability)),
            contribution=weighed.contribution,
            trust=weighed.trust,
            sources=take(self._by_source, weighed.known % len(self._by_source)),
            base_rate=weighed.base_rate,
        )

    @cached_property
    def _by_source(self) -> pl.DataFrame:
        """A new source's place is -1, which finds the row of nulls at the end."""
        return pl.DataFrame({name: [*own, None] for name, own in self.estimates.source_columns().items()})
