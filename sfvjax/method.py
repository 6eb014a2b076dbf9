"""A method is one choice for each swappable part. The presets are the methods that have a name."""

from dataclasses import dataclass
from typing import Any

from sfvjax.constraints import Exclusion, ListBound
from sfvjax.decide import Decision, ExpectedF, Top
from sfvjax.errors import SettingError
from sfvjax.evidence.pooled.model import ByClaim, Learned, Pooled
from sfvjax.grouping import Exact, Grouping, Spellings
from sfvjax.losses import Log, Loss, Quadratic
from sfvjax.weights import Fixed, Uniform, Weighting


@dataclass(frozen=True)
class Method:
    """The parts of a method. Fitting replaces each by one with nothing left to fit, which makes a model."""

    grouping: Grouping
    evidence: ByClaim | Pooled
    weights: Weighting | Fixed
    loss: Loss
    constraints: tuple[Any, ...]
    decision: Decision


PRESETS = {
    "paper": Method(Exact(), ByClaim(), Uniform(), Quadratic(), (Exclusion(), ListBound()), Top()),
    "auto": Method(Spellings(), Pooled(), Uniform(), Quadratic(), (Exclusion(),), ExpectedF()),
    "learned": Method(Spellings(), Learned(), Uniform(), Log(), (Exclusion(),), ExpectedF()),
}


def preset(name: str) -> Method:
    if name not in PRESETS:
        raise SettingError(f"There is no preset {name!r}. Choose from {', '.join(PRESETS)}.")
    return PRESETS[name]
