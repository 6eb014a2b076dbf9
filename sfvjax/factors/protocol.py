"""What a factor is."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
import polars as pl

from sfvjax._util import catalogue
from sfvjax._util.checks import check_number
from sfvjax._util.parts import name_of
from sfvjax.data.layout import as_tuple
from sfvjax.errors import SettingError
from sfvjax.factors.options import Options
from sfvjax.solver.arrays import Array


@dataclass(frozen=True)
class Normal:
    """The Gaussian prior of a parameter.

    Attributes:
        spread: Its standard deviation. With 0, labels never move the parameter.
        by: Text columns of the factor's features. The parameter has a value for each combination of those, as for each
            source. One that training never saw has the centre.
        centre: Its mean, and so its value without labels.

    >>> Normal(0.5, by="source")
    Normal(spread=0.5, by=('source',), centre=0.0)
    """

    spread: float
    by: str | tuple[str, ...] = ()
    centre: float = 0.0

    def __post_init__(self) -> None:
        check_number("A prior's spread", self.spread)
        check_number("A prior's centre", self.centre, least=-np.inf)
        object.__setattr__(self, "by", tuple(as_tuple(self.by)))


@runtime_checkable
class Factor(Protocol):
    """Parameters with a prior, and a differentiable score for each option.

    The options of a question get the softmax of the sum of all the factors' scores. While all its parameters are 0, a
    factor must add nothing. It must be hashable and never change, as a frozen dataclass is, since what training
    compiles is kept for the next fit.
    """

    @property
    def priors(self) -> Mapping[str, Normal]:
        """By the names of the parameters."""

    def features(self, options: Options, /) -> pl.DataFrame:
        """Any number of rows, each for the `option` whose score it adds to. They may depend on its entity alone.

        The other columns are numbers, and the texts that the priors go `by`. Integers are groups for `segment_sum`, and
        must be below the number of rows. With a `claim` column, explanations credit each row to that claim.
        """

    def score(self, parameters: Mapping[str, Array], features: Mapping[str, Array], /) -> Array:
        """float[rows], from each row's value of each parameter, and from the numeric columns.

        The arrays are JAX's in training, where rows are added as padding, and NumPy's when a model is applied.
        """


def resolved_factors(given: Any) -> tuple[Factor, ...]:
    """One factor or several, with each name replaced by the factor that it stands for."""
    factors = tuple(catalogue.part("factors", each) if isinstance(each, str) else each for each in as_tuple(given))
    for factor in factors:
        if isinstance(factor, type) or not isinstance(factor, Factor) or not isinstance(factor, Hashable):
            raise SettingError(
                f"{factor!r} cannot serve as a factor. Give an instance of a frozen dataclass with `priors`, "
                f"`features` and `score`, or choose from {', '.join(catalogue.names('factors'))}."
            )
    names = ["Recalibration", *map(name_of, factors)]
    for name in (name for name in names if names.count(name) > 1):
        raise SettingError(f"There are two factors called {name}. A model stores their parameters by that name.")
    return factors
