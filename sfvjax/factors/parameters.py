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

from sfvjax._util.columns import categories
from sfvjax._util.parts import name_of
from sfvjax._util.segments import sums
from sfvjax.errors import InputError, SettingError
from sfvjax.factors.options import Options
from sfvjax.factors.protocol import Factor
from sfvjax.solver.arrays import segment_softmax

_UNKNOWN = -(2**56)  # As a name's part of a cell's number. It makes the sum negative whatever the other parts are.
_Coded = tuple[np.ndarray, list[str]]  # A column of texts: each row's place among them, or -1 for null; and those.


@dataclass(frozen=True, eq=False)
class Features:
    """A factor's features, as arrays.

    Attributes:
        option: int[rows].
        claim: int[rows], or None.
        numbers: What the factor's `score` gets.
        texts: The columns that its priors go by.
    """

    option: np.ndarray
    claim: np.ndarray | None
    numbers: Mapping[str, np.ndarray]
    texts: Mapping[str, _Coded]

    @classmethod
    def of(cls, factor: Factor, options: Options) -> "Features":
        frame, by = factor.features(options), {column for prior in factor.priors.values() for column in prior.by}
        if not isinstance(frame, pl.DataFrame) or not {"option", *by} <= set(frame.columns):
            needed = ", ".join(["option", *sorted(by)])
            raise SettingError(f"The features of {name_of(factor)} must be a Polars frame with the columns {needed}.")
        numbers = {own.name: own.to_numpy() for own in frame if own.dtype.is_numeric() or own.dtype == pl.Boolean}
        option, claim = numbers.pop("option"), numbers.pop("claim", None)
        return cls(option, claim, numbers, texts={column: _coded(frame[column]) for column in by})

    def __len__(self) -> int:
        return len(self.option)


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

    def places(self, features: Features) -> np.ndarray:
        """int[rows], into `array`."""
        cell, cells = _cells(self.names, features.texts, len(features)), self._cells_and_none
        place = np.searchsorted(cells[:-1], cell)
        return np.where(cells[place] == cell, place, len(self.cells))

    def at(self, features: Features) -> np.ndarray | float:
        """float[rows], or one number for all of them."""
        return self.array[self.places(features)] if self.names and self.cells else self.array[0]

    def covering(self, features: Features) -> "Parameter":
        """The same, with a value of its own for each cell that these rows have."""
        names = {column: sorted({*own, *_used(*features.texts[column])}) for column, own in self.names.items()}
        earlier = _cells(names, self._texts, len(self.cells))
        cells = np.unique(np.append(earlier, _cells(names, features.texts, len(features))))
        cells = cells[cells >= 0]
        values = np.full(len(cells), self.centre, float)
        values[cells.searchsorted(earlier)] = self.values
        return Parameter(self.centre, names, cells.tolist(), values.tolist())

    @cached_property
    def _cells_and_none(self) -> np.ndarray:
        return np.array([*self.cells, -1])

    @property
    def _texts(self) -> dict[str, _Coded]:
        """The names of each of the `cells`."""
        texts, rest = {}, np.array(self.cells, np.intp)
        for column, names in reversed(self.names.items()):
            rest, place = np.divmod(rest, max(len(names), 1))
            texts[column] = place, names
        return texts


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
        features = Features.of(factor, options)
        values = {name: parameter.at(features) for name, parameter in own.items()}
        scores = np.broadcast_to(factor.score(values, features.numbers), len(features))
        if not np.isfinite(scores).all():
            raise SettingError(f"The factor {name_of(factor)} gave a score that is not finite.")
        total += sums(scores, features.option, len(total))
        if features.claim is not None:
            is_for_own_value = options.table.candidate[features.claim] == features.option
            by_claim += sums(scores * is_for_own_value, features.claim, len(by_claim))
    return segment_softmax(total, options.questions.of_option), by_claim


def _coded(column: pl.Series) -> _Coded:
    if not isinstance(column.dtype, pl.Enum):
        column = column.cast(pl.String).cast(pl.Enum(column.drop_nulls().unique().cast(pl.String)))
    return np.nan_to_num(column.to_physical().to_numpy(), nan=-1).astype(np.intp), categories(column).to_list()


def _used(code: np.ndarray, texts: list[str]) -> list[str]:
    return [texts[place] for place in np.flatnonzero(np.bincount(code[code >= 0]))]


def _cells(names: Mapping[str, list[str]], columns: Mapping[str, _Coded], rows: int) -> np.ndarray:
    """int[rows]. It is below -1 for a row with a text that is not among its column's names."""
    cell, stride = np.zeros(rows, np.int64), 1
    for column, own in reversed(list(names.items())):
        (code, texts), part_of = columns[column], {name: place * stride for place, name in enumerate(own)}
        cell += np.array([*(part_of.get(text, _UNKNOWN) for text in texts), _UNKNOWN])[code]
        stride *= len(own)
    return cell
