"""The pooled model's fitted state. The fields are the keys under `fitted` in `model.json`."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import msgspec
import numpy as np

from sfvjax.errors import InputError

FEATURES = 22  # How many `correction` computes for a candidate.


@dataclass(frozen=True)
class Constants:
    """The numbers that are not fitted, but act when the model is applied.

    Attributes:
        least_support: The least log-odds that a claim adds.
        unseen_rank: The rank of a confidence of 1, and minus that of 0, for a source that the model has not seen.
        label_confidence_weight: In a closed set, a source's highest confidence counts this much more than its median.
        independent_sources: In a closed set, certainty grows only with the square root of more sources than this.
        confidence_weight: In a row's trust, the weight of its confidence's rank.
        citation_weight: In a row's trust, the weight of the support for its document.
        provenance_weight: In a row's trust, the weight of its source's record of right citations.
        date_weight: The trust that a row gains for a full date in ISO form.
        date_omissions: So many unknown parts of a date would cancel that gain.
        uncited_penalty: The trust that a row loses if it cites nothing or denies the value.
        feature_scale: The factor on the log-odds and trust features, and on all features' copies for lists.
        vote_smoothing: Added to both sides of the ratio of a candidate's votes to the leader's.
        most_trust: The trust feature is clipped at this size.
    """

    least_support: float
    unseen_rank: float
    label_confidence_weight: float
    independent_sources: float
    confidence_weight: float
    citation_weight: float
    provenance_weight: float
    date_weight: float
    date_omissions: float
    uncited_penalty: float
    feature_scale: float
    vote_smoothing: float
    most_trust: float


# A model that stores no constants was fitted with these, so they must never change.
FORMAT_1_CONSTANTS = Constants(
    least_support=0.1,
    unseen_rank=0.5,
    label_confidence_weight=0.3,
    independent_sources=3.0,
    confidence_weight=0.3,
    citation_weight=0.5,
    provenance_weight=2.0,
    date_weight=2.0,
    date_omissions=5.0,
    uncited_penalty=100.0,
    feature_scale=0.5,
    vote_smoothing=0.1,
    most_trust=5.0,
)


@dataclass(frozen=True)
class ClosedSet:
    """A slot type's `labels`, and each source's confusions as `log P(given | true)`: [sources, given, true]."""

    labels: list[str]
    log_odds: list[list[list[float]]]


@dataclass(frozen=True)
class Correction:
    """What training adds to a candidate's log-odds. `correction.design` gives each block's meaning.

    Attributes:
        types: The slot types that training saw.
        provenance: [sources], the log-odds that its citation of a true value is right.
        features: [FEATURES].
        claim, confidence, presence: [sources].
        type: [types].
        claim_in_type: [sources x types], or empty if there would be too many.
    """

    types: list[str]
    provenance: list[float]
    features: list[float]
    claim: list[float]
    confidence: list[float]
    presence: list[float]
    type: list[float]
    claim_in_type: list[float]


@dataclass(frozen=True)
class Estimates:
    """All that the pooled model knows. Each list has an element for each source.

    Attributes:
        sources: Their names.
        family: The first member of the source's family of near-copies.
        copies: The first member of its set of all but exact copies.
        curves: Its confidences and their ranks, to interpolate between. None if confidences are not calibrated.
        support, slope, silence, precision, base: As in `reliability.Reliability`.
        closed: The slot types that have a small closed set of labels.
        learned: The correction from training labels, if there were any.
        constants: The numbers that are not fitted.
    """

    sources: list[str]
    family: list[int]
    copies: list[int]
    curves: list[list[list[float]]] | None
    support: list[float]
    slope: list[float]
    silence: list[float]
    precision: list[float]
    base: float
    closed: dict[str, ClosedSet]
    learned: Correction | None = None
    constants: Constants = FORMAT_1_CONSTANTS

    def __post_init__(self) -> None:
        count = len(self.sources)
        _check_names("sources", self.sources, least=1)
        _check_array("base", self.base, ())
        _check_array("precision", self.precision, (count,), least=0, most=1)
        for name in ("family", "copies"):
            _check_array(name, getattr(self, name), (count,), least=0, most=count - 1)
        for name in ("support", "slope", "silence"):
            _check_array(name, getattr(self, name), (count,))
        _check_constants(self.constants)
        if self.curves is not None:
            _check_curves(self.curves, count)
        for closed in self.closed.values():
            _check_names("labels", closed.labels, least=2)
            _check_array("log_odds", closed.log_odds, (count, len(closed.labels), len(closed.labels)))
        if self.learned is not None:
            _check_correction(self.learned, count)

    @classmethod
    def from_dict(cls, fitted: Mapping[str, Any]) -> "Estimates":
        try:
            return msgspec.convert(fitted, cls)
        except msgspec.ValidationError as error:
            raise InputError(f"The fitted estimates are not valid: {error}.") from None

    def to_dict(self) -> dict[str, Any]:
        fitted = {field.name: msgspec.to_builtins(getattr(self, field.name)) for field in fields(self)}
        if self.learned is None:
            del fitted["learned"]
        return fitted


def _check_constants(constants: Constants) -> None:
    divisors = ("independent_sources", "date_omissions", "vote_smoothing")
    for name, value in vars(constants).items():
        _check_array(name, value, (), least=sys.float_info.epsilon if name in divisors else 0)


def _check_curves(curves: list[list[list[float]]], sources: int) -> None:
    if len(curves) != sources:
        raise InputError(f"`curves` has {len(curves)} elements for {sources} sources")
    for curve in curves:
        knots = max([1, *map(len, curve)])
        _check_array("curves", curve, (2, knots), least=-1, most=1)


def _check_correction(correction: Correction, sources: int) -> None:
    types = len(correction.types)
    _check_names("types", correction.types, least=1)
    _check_array("features", correction.features, (FEATURES,))
    _check_array("type", correction.type, (types,))
    _check_array("claim_in_type", correction.claim_in_type, (sources * types if correction.claim_in_type else 0,))
    for name in ("provenance", "claim", "confidence", "presence"):
        _check_array(name, getattr(correction, name), (sources,))


def _check_names(field: str, names: list[str], least: int) -> None:
    if len(names) < least or len(set(names)) < len(names):
        raise InputError(f"`{field}` must hold {least} or more names, each once")


def _check_array(field: str, values: Any, shape: tuple[int, ...], least: float = -np.inf, most: float = np.inf) -> None:
    array = np.array(values, object)
    if array.shape != shape:
        raise InputError(f"`{field}` has the shape {list(array.shape)}, where {list(shape)} is needed")
    array = array.astype(float)
    if not (np.isfinite(array) & (array >= least) & (array <= most)).all():
        raise InputError(f"`{field}` must hold finite numbers from {least:g} to {most:g}")
