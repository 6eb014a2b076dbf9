"""The ways to weigh evidence, as parts of a method."""

from dataclasses import dataclass, field
from typing import Any

from sfvjax._util.checks import check_number


@dataclass(frozen=True)
class ByClaim:
    """Each claim is a term of its own, as in the paper."""


@dataclass(frozen=True)
class Pooled:
    """A candidate's evidence is added up in log-odds, and becomes one term. No labels are used.

    Attributes:
        reliability: Estimate how much each source's word is worth. If not, all are alike.
        calibration: Use each confidence's rank among its source's. If not, only a source's order within a slot counts.
        silence: Count it against a candidate when a source could have claimed it and did not.
        redundancy: Find near-copies, and let them share one say. A `group` column holds either way.
        label_bias: Where a slot has a small closed set of labels, estimate each source's confusions.
        fitted: The estimates, as plain lists and dicts. Fitting fills it in.
    """

    reliability: bool = True
    calibration: bool = True
    silence: bool = True
    redundancy: bool = True
    label_bias: bool = True
    fitted: dict[str, Any] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Learned(Pooled):
    """`Pooled`, corrected on training labels by gradient descent through the projection.

    Attributes:
        shrinkage: How strongly the corrections are drawn toward none.
        through_projection: If not, the score is taken before the constraints apply.
    """

    shrinkage: float = 1.0
    through_projection: bool = True

    def __post_init__(self) -> None:
        check_number("evidence.shrinkage", self.shrinkage, least=1e-6)
