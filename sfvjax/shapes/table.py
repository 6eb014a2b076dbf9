"""Tables of claims as a shape."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
import polars as pl

from sfvjax._util.checks import check_choice
from sfvjax._util.parts import collect_iterators
from sfvjax._util.wording import listed, quoted, setting
from sfvjax.data.claims import Claims
from sfvjax.data.layout import ColumnNames, TableLayout, as_tuple
from sfvjax.data.spelling import is_among
from sfvjax.errors import InputError, SettingError
from sfvjax.evidence import Evidence
from sfvjax.fusion.fused import Fused
from sfvjax.io.kbp.layouts import holds_kbp
from sfvjax.io.tables.claims import check_names_used, check_slots_exist, read_laid_out, slot_names
from sfvjax.io.tables.reader import TableLike
from sfvjax.io.tables.table import as_text, cleaned, from_python
from sfvjax.method import Method
from sfvjax.notes import Kind, Note
from sfvjax.shapes import hints
from sfvjax.shapes.kbp import Kbp
from sfvjax.shapes.protocol import Shape

MOST_KNOTS = 1001  # Between so many, a percentile is off by at most 0.001.


@dataclass(frozen=True)
class Percentiles:
    """A source's distribution of scores, as a piecewise linear function from a score to its percentile."""

    scores: tuple[float, ...]
    percentiles: tuple[float, ...]

    def __post_init__(self) -> None:
        is_rising = len(self.scores) == len(self.percentiles) > 0 and (np.diff(self.scores) > 0).all()
        if not is_rising or not all(0 <= percentile <= 1 for percentile in self.percentiles):
            raise ValueError("Percentiles need rising scores, each with a number from 0 to 1")

    @classmethod
    def of(cls, scores: np.ndarray) -> "Percentiles":
        """A score's percentile is its rank over the number of scores. Equal scores share the mean of their ranks."""
        distinct, counts = np.unique(scores, return_counts=True)
        percentiles = (np.cumsum(counts) - (counts - 1) / 2) / len(scores)
        knots = np.arange(len(distinct))
        if len(knots) > MOST_KNOTS:
            above = np.searchsorted(percentiles, np.linspace(0, 1, MOST_KNOTS))
            # A score that many claims share makes a step, which needs a knot on both of its sides.
            knots = np.intersect1d(knots, [above - 1, above])
        return cls(tuple(distinct[knots].tolist()), tuple(percentiles[knots].tolist()))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return np.interp(scores, self.scores, self.percentiles)


@dataclass(frozen=True, eq=False)
class Table(Shape):
    """Tables of claims. It hands KBP runs on to `Kbp`, and also takes claims that have been read already.

    Its settings are the arguments of `aggregate` that have their names. A model stores `no_answer`, and the percentiles
    that `scores` has given. A table's columns may differ between inputs, so `columns` and `where` are not stored.

    >>> Table(wide=True).encode([{"entity": "Ada", "llm": "London"}]).rows.select("source", "value").rows()
    [('llm', 'London')]
    """

    list_slots: Iterable[str] = ()
    scores: str = "probability"
    columns: ColumnNames | None = None
    wide: bool = False
    sources: Sequence[str] | None = None
    header: bool | None = None
    no_answer: Sequence[Any] = ()
    encoding: str | None = None
    where: Mapping[str, Any] | None = None
    _percentiles: Mapping[str, Percentiles] = field(default_factory=dict, repr=False)
    _model: Method | None = field(default=None, repr=False)
    preset: ClassVar[str | None] = None

    def __post_init__(self) -> None:
        collect_iterators(self)
        check_choice("data.scores", self.scores, ("probability", "rank"))

    def encode(self, data: TableLike | Claims) -> Claims:
        if self.layout.where and (isinstance(data, Claims) or holds_kbp(data)):
            raise SettingError(
                f"{setting('data.where')} applies only as a table is read, and not to KBP runs or to claims that have "
                "been read already. Leave it out."
            )
        if holds_kbp(data) or (isinstance(data, Claims) and data.layout):
            return self._of_other_shape(Kbp(encoding=self.encoding).encode(data))
        if not isinstance(data, Claims):
            are_probabilities = self.scores == "probability" and not self._percentiles
            claims = read_laid_out(data, self.layout, are_probabilities, self.all_list_slots, self._may_be_empty)
            return self._with_percentiles(replace(claims, list_slots=self.all_list_slots))
        if data.shape is not None:
            return self._of_other_shape(data)
        claims = self._described(data)
        if self._no_answer:
            is_no_answer = is_among(claims.rows["value"].cast(pl.String), pl.Series(self._no_answer))
            claims = replace(claims, rows=claims.rows.filter(~is_no_answer))
        return self._with_percentiles(claims)

    def check_inputs(self, inputs: Sequence[Claims]) -> None:
        """A name that no table has is probably mistyped. A model's own list slots need not occur."""
        if not self._may_be_empty:
            check_names_used(frozenset.intersection(*(claims.origin.passed_over for claims in inputs)), self.layout)
        if self.new_list_slots and not any(claims.layout for claims in inputs):
            slots = pl.concat([claims.rows["slot"].cast(pl.String) for claims in inputs])
            check_slots_exist("data.list_slots", self.new_list_slots, slots)

    def hints(self, fused: Fused) -> Iterable[str]:
        return (*hints.on_names(fused.table), *hints.on_json(fused.table), *hints.on_values(fused))

    def settings(self) -> dict[str, Any]:
        return {"no_answer": self._no_answer, "percentiles": dict(sorted(self._percentiles.items()))}

    def with_model(self, model: Method) -> Self:
        """Values that mean no answer add to the model's."""
        no_answer = (*msgspec.convert(model.shape.get("no_answer", []), list[str]), *as_tuple(self.no_answer))
        percentiles = msgspec.convert(model.shape.get("percentiles", {}), dict[str, Percentiles])
        return replace(self, no_answer=no_answer, _percentiles={**percentiles, **self._percentiles}, _model=model)

    @property
    def new_list_slots(self) -> frozenset[str]:
        """Those that the model, if there is one, is known not to have."""
        remembered = frozenset() if self._model is None else self._model.list_slots
        return frozenset() if remembered is None else slot_names(self.list_slots) - remembered

    @cached_property
    def layout(self) -> TableLayout:
        """The checked settings, as the readers take them."""
        return TableLayout.of(
            self.columns, self.wide, self.sources, self.header, self._no_answer, self.encoding, self.where
        )

    @cached_property
    def _no_answer(self) -> list[str]:
        """As the reader spells them."""
        if not (given := as_tuple(self.no_answer)):
            return []
        texts = cleaned(as_text(from_python("value", given), setting("data.no_answer")))
        return sorted(set(texts.drop_nulls()))

    @property
    def all_list_slots(self) -> frozenset[str]:
        """Those that are given, and the model's."""
        remembered = None if self._model is None else self._model.list_slots
        return slot_names(self.list_slots).union(remembered or ())

    @property
    def _may_be_empty(self) -> bool:
        """A request may have no claims, but fitting needs some."""
        return self._model is not None and not isinstance(self._model.evidence, Evidence)

    def _of_other_shape(self, claims: Claims) -> Claims:
        remembered = () if self._model is None else self._model.shape.get("no_answer", ())
        if set(self._no_answer).difference(remembered):
            raise SettingError(f"{setting('data.no_answer')} applies only as a table is read. Leave it out.")
        return self._described(claims)

    def _described(self, claims: Claims) -> Claims:
        """Claims that were read elsewhere, with these list slots. The layout can still describe their gold."""
        is_given = replace(self.layout, no_answer=()) != TableLayout()
        origin = replace(claims.origin, layout=self.layout) if is_given else claims.origin
        return replace(claims, list_slots=claims.list_slots | self.all_list_slots, origin=origin)

    def _with_percentiles(self, claims: Claims) -> Claims:
        """The claims, with percentiles in place of the scores of each source for which the model has some.

        With `scores="rank"`, any other source that has a score outside [0, 1] gets the percentiles of its scores here.
        """
        if self.scores != "rank" and not self._percentiles:
            return replace(claims, shape=self)
        scores, fitted = claims.rows["confidence"].to_numpy().copy(), {}
        by_source = claims.rows.select("source").with_row_index().group_by("source").agg("index").sort("source")
        for source, index in zip(by_source["source"], by_source["index"], strict=True):
            rows = index.to_numpy()
            own = scores[rows]
            if source in self._percentiles:
                scores[rows] = self._percentiles[source](own)
            elif own.min() < 0 or own.max() > 1:
                if self.scores != "rank":
                    raise InputError(
                        f"{quoted(source)} has a score outside [0, 1], and the model has no percentiles for it. "
                        f"Rescale its scores, or fit on its claims with {setting('data.scores', 'rank')}."
                    )
                fitted[source] = Percentiles.of(own)
                scores[rows] = fitted[source](own)
        note = Note(f"The scores of {listed(list(fitted))} are replaced by their percentiles.", Kind.ASSUMED)
        notes = (*claims.notes, note) if fitted else claims.notes
        shape = replace(self, _percentiles={**self._percentiles, **fitted})
        return replace(claims, rows=claims.rows.with_columns(confidence=scores), notes=notes, shape=shape)
