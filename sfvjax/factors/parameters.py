"""The scoring model: the values of the factors' parameters, and the probabilities that they give.

    probability = softmax over a question's options of the sum of the factors' scores

It is applied in NumPy, which spares a run the import of JAX and a compilation for its table's shape.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from sfvjax._util.columns import categories, codes, positions
from sfvjax._util.parts import name_of
from sfvjax._util.segments import sums
from sfvjax.errors import InputError, SettingError
from sfvjax.factors.options import Options
from sfvjax.factors.protocol import Factor
from sfvjax.solver.arrays import segment_softmax

INDEX_COLUMNS = ("option", "claim")  # Of a factor's features. `score` does not get them.


@dataclass(frozen=True)
class Parameter:
    """One parameter's values. Its *cells* are the combinations of the names, numbered with the last column's fastest.

    Attributes:
        centre: The value of any cell that has none of its own.
        names: For each column that it goes by, those that training has seen, sorted.
        cells: Those that have a value of their own, ascending.
    """

    centre: float
    names: dict[str, list[str]]
    cells: list[int]
    values: list[float]

    def __post_init__(self) -> None:
        ends = [-1, *self.cells, math.prod(map(len, self.names.values()))]
        is_finite = np.isfinite([self.centre, *self.values]).all()
        if len(self.cells) != len(self.values) or (np.diff(ends) <= 0).any() or not is_finite:
            raise InputError("a parameter must have a finite value for each of its `cells`, and those in order")

    @cached_property
    def array(self) -> np.ndarray:
        """float[cells + 1]: the values, and last the centre."""
        return np.array([*self.values, self.centre])

    def places(self, features: pl.DataFrame) -> np.ndarray:
        """int[rows], into `array`."""
        cell, cells = _cells(self.names, features), np.append(self.cells, -1)
        place = np.searchsorted(cells[:-1], cell)
        return np.where(cells[place] == cell, place, len(self.cells))

    def at(self, features: pl.DataFrame) -> np.ndarray | float:
        """float[rows], or one number for all of them."""
        return self.array[self.places(features)] if self.names and self.cells else self.array[0]

    def covering(self, features: pl.DataFrame) -> "Parameter":
        """The same, with a value of its own for each cell that these rows have."""
        seen = {column: features[column].unique().drop_nulls().cast(pl.String) for column in self.names}
        names = {column: sorted({*own, *seen[column]}) for column, own in self.names.items()}
        earlier = _cells(names, self._keys)
        cells = np.setdiff1d(np.append(earlier, _cells(names, features)), -1)
        values = np.full(len(cells), self.centre, float)
        values[cells.searchsorted(earlier)] = self.values
        return Parameter(self.centre, names, cells.tolist(), values.tolist())

    @property
    def _keys(self) -> pl.DataFrame:
        """The names of each of the `cells`."""
        keys, rest = {"cell": pl.Series(self.cells)}, np.array(self.cells, np.intp)
        for column, names in reversed(self.names.items()):
            rest, place = np.divmod(rest, max(len(names), 1))
            keys[column] = pl.Series(names, dtype=pl.String).gather(place)
        return pl.DataFrame(keys)


Parameters = dict[str, dict[str, Parameter]]  # By the name of the factor, and then by their own.


def at_centres(factors: Iterable[Factor], earlier: Parameters | None = None) -> Parameters:
    """Each factor's parameters before any labels: those of an earlier fit, or else the centres of its priors."""
    return {
        name_of(factor): (earlier or {}).get(name_of(factor))
        or {name: Parameter(own.centre, {by: [] for by in own.by}, [], []) for name, own in factor.priors.items()}
        for factor in factors
    }


def check_parameters(parameters: Parameters, factors: Sequence[Factor]) -> None:
    """They may come from a damaged file, or from another version of a user's factor."""
    stored = {factor: {name: tuple(each.names) for name, each in own.items()} for factor, own in parameters.items()}
    needed = {name_of(factor): {name: prior.by for name, prior in factor.priors.items()} for factor in factors}
    for name in sorted(name for name in stored | needed if stored.get(name) != needed.get(name)):
        raise InputError(f"The fitted estimates are not valid: their parameters do not fit the factor {name}.")


def score(factors: Sequence[Factor], parameters: Parameters, options: Options) -> tuple[np.ndarray, np.ndarray]:
    """float[options], the probabilities; and float[claims], what each adds to its own candidate's score."""
    total, by_claim = np.zeros(len(options)), np.zeros(len(options.vote))
    for factor in factors:
        own = parameters[name_of(factor)]
        if not any(parameter.array.any() for parameter in own.values()):
            continue
        features = checked_features(factor, options)
        values = {name: parameter.at(features) for name, parameter in own.items()}
        scores = np.broadcast_to(factor.score(values, numeric_columns(features)), len(features))
        if not np.isfinite(scores).all():
            raise SettingError(f"The factor {name_of(factor)} gave a score that is not finite.")
        option = features["option"].to_numpy()
        total += sums(scores, option, len(total))
        if "claim" in features.columns:
            claim = features["claim"].to_numpy()
            by_claim += sums(scores * (options.table.candidate[claim] == option), claim, len(by_claim))
    return segment_softmax(total, options.questions.of_option), by_claim


def checked_features(factor: Factor, options: Options) -> pl.DataFrame:
    features = factor.features(options)
    needed = {"option", *(column for prior in factor.priors.values() for column in prior.by)}
    if not isinstance(features, pl.DataFrame) or not needed <= set(features.columns):
        raise SettingError(
            f"The features of {name_of(factor)} must be a Polars frame with the columns {', '.join(sorted(needed))}."
        )
    for name in (name for name, column in numeric_columns(features).items() if not np.isfinite(column).all()):
        raise SettingError(f"The feature {name!r} of {name_of(factor)} must be a finite number in every row.")
    return features


def numeric_columns(features: pl.DataFrame) -> Mapping[str, np.ndarray]:
    """What a factor's `score` gets."""
    is_number = {name: dtype.is_numeric() or dtype == pl.Boolean for name, dtype in features.schema.items()}
    return {name: features[name].to_numpy() for name in is_number if is_number[name] and name not in INDEX_COLUMNS}


def _cells(names: Mapping[str, list[str]], features: pl.DataFrame) -> np.ndarray:
    """int[rows], or -1 for a row with a name that is not among these."""
    cell, is_known = np.zeros(len(features), np.intp), np.ones(len(features), bool)
    for column, own in names.items():
        place = _places(own, features[column])
        cell, is_known = cell * len(own) + place, is_known & (place >= 0)
    return np.where(is_known, cell, -1)


def _places(names: list[str], column: pl.Series) -> np.ndarray:
    """As `positions`. An enum looks up only its categories."""
    if isinstance(column.dtype, pl.Enum) and not column.has_nulls():
        return positions(names, categories(column))[codes(column)[0]]
    return positions(names, column.cast(pl.String))
