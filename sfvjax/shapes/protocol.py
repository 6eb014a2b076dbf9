"""What a shape is."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol, Self, runtime_checkable

import polars as pl

from sfvjax._util.parts import changed_fields
from sfvjax.data.claims import Claims, Gold
from sfvjax.data.layout import ColumnNames
from sfvjax.fusion.fused import Fused
from sfvjax.method import Method
from sfvjax.metrics import Evaluation
from sfvjax.shapes import hints
from sfvjax.types.readings import Types
from sfvjax.weights import Fixed


@dataclass(frozen=True)
class View:
    """How the report shows a shape.

    Attributes:
        slot, entity: Its words for a slot, and for the whole that a slot belongs to.
        offsets: If its values are spans, what those count in the context's `text`.
        nested: Whether a true span may lie within another.
        lengths: The number of tokens of each document, where that is known. A text with another number is not marked.

    >>> View(slot="field", entity="record").offsets is None
    True
    """

    slot: str = "question"
    entity: str = "item"
    offsets: Literal["characters", "tokens"] | None = None
    nested: bool = False
    lengths: Mapping[str, int] = field(default_factory=dict)


@runtime_checkable
class Shape(Protocol):
    """Turns data into claims, and their result back into the data's own form. No stage in between knows the shape.

    Write a frozen dataclass that inherits from this class, with a field for each setting. Only `encode` has no default.
    A field called `encoding` also holds for the gold, the corrections and the parts' tables.

    Attributes:
        preset: The preset of a call that names none. With None, that depends on the parts as it does for a table. On
            the command line, the config selects it.
        table_file: If `decode` gives a frame, a name for it among the output files. The command line then shows its
            first rows in place of the answers.
    """

    preset: ClassVar[str | None] = "auto"
    table_file: ClassVar[str | None] = None

    def encode(self, data: Any, /) -> Claims:
        """The claims that the data makes.

        To keep what the way back needs, or a setting that was judged from the data, put a copy of the shape that has it
        in `Claims.shape`. The other methods are then called on that copy.
        """

    def encode_gold(self, gold: Any, columns: ColumnNames | None, /) -> Gold | None:
        """Gold that has this shape, or None to have it read as a gold table. `columns` are the user's names in it."""
        return None

    def normalise_corrections(self, corrections: Gold, /) -> Gold:
        """The corrections, spelled as this shape's claims are. One that has no place in it is an error.

        A row whose slot is not `covered` is one value of a list. Values that are ruled out come in a call of their own.
        To keep more of them for the way back, put a copy of the shape that has it in `Gold.shape`.
        """
        return corrections

    def check_inputs(self, inputs: Sequence[Claims], /) -> None:
        """Refuse a setting that found no use in the claims to fuse, nor in those to train on."""
        return

    def decode(self, fused: Fused, /) -> Any:
        """The result in this shape, which `Result.decode` returns. Default: the answers."""
        return fused.answers

    def write(self, fused: Fused, folder: Path, asked: pl.DataFrame, /) -> None:
        """Add this shape's own files to the output. `asked` has the `entity` and `slot` of each slot to answer."""
        return

    def view(self, fused: Fused, /) -> View:
        """How the report shows the result."""
        return View()

    def score(self, evaluation: Evaluation, /) -> dict[str, Any]:
        """Further entries for `metrics.json`."""
        return {}

    def hints(self, fused: Fused, /) -> Iterable[str]:
        """Notes on claims that may not say what the user meant. By default they concern names and numbers."""
        return (*hints.on_names(fused.table), *hints.on_values(fused))

    def adapt(self, method: Method, given: Collection[str], /) -> Method:
        """The method with any parts that this shape needs. `given` names the groups that the user has chosen."""
        return method

    def settle(self, method: Method, /) -> Method:
        """The method once the data has been read, with any setting of a part that was left for `encode` to judge."""
        return method

    def settings(self) -> dict[str, Any]:
        """What a model must store to read new data alike, as JSON can hold it. Default: the fields, but `encoding`."""
        names: list[str] = [own.name for own in fields(self)] if is_dataclass(self) else []
        return {name: getattr(self, name) for name in names if name != "encoding" and not name.startswith("_")}

    def with_model(self, model: Method, /) -> Self:
        """The shape, with the model's `settings` in place of those that it has left at their defaults."""
        if not is_dataclass(self):
            return self
        stored = self.settings().keys() & model.shape.keys()
        return replace(self, **{name: model.shape[name] for name in stored.difference(changed_fields(self))})

    def with_types(self, types: Types, /) -> Self:
        """The shape, knowing the method's value types, if `encode` has to read values as they will be read."""
        return self


@runtime_checkable
class SearchingShape(Protocol):
    """A shape whose answer is no set of slots, as a clustering is not. Its own search takes the place of the stages."""

    def search(self, data: Any, preset: str | None, weights: Fixed | None, /) -> Any:
        """The result. `preset` and `weights` are None unless the user has given them.

        The command line needs its `notes`, its `sources` and its `write`, as `FusedClusters` has them.
        """
