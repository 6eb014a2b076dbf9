"""A model as users hold it: to apply, to save and to fit again."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sfvjax import solver
from sfvjax._util.fork import require_threads
from sfvjax.data.claims import Claims
from sfvjax.fusion import model_file
from sfvjax.io.paths import PathLike
from sfvjax.io.tables import TableLike
from sfvjax.method import Model, parts_of, resolved, with_tables

if TYPE_CHECKING:
    from sfvjax.pipeline.result import Result


@dataclass(frozen=True)
class FittedModel(Model):
    """What `Result.model` and `load_model` give. It never changes, so threads can share it.

    >>> import sfvjax
    >>> from sfvjax.io.simulate import simulate
    >>> sfvjax.aggregate(simulate(entities=20)[0], preset="auto").model.save("model.json")
    >>> model = sfvjax.load_model("model.json")
    >>> model.apply([{"source": "team01_1", "entity": "Ada", "value": "London"}]).values["value"].to_list()
    ['London']
    """

    def apply(self, claims: TableLike | Claims, **options: Any) -> "Result":
        """Answer claims as a batch would. With no claims, the result is empty. The options are those of `aggregate`."""
        require_threads()
        return _aggregate(claims, model=self._prepared, **options)

    def refit(self, claims: TableLike | Claims, **options: Any) -> "Result":
        """Fit the evidence on new claims and labels, with this model as its prior. See `aggregate`."""
        return _aggregate(claims, prior=self, **options)

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, in one step, so that a server never reads half of it. Only a model is replaced."""
        model_file.save(self, Path(path).expanduser())

    @cached_property
    def _prepared(self) -> "FittedModel":
        """The first request may need no solving, and a later one must not wait for the solver or for a table."""
        solver.solve([1.0, 1.0], candidate=[0, 1], slot=[0, 0], loss=self.loss)
        return with_tables(self)


def _aggregate(claims: TableLike | Claims, **options: Any) -> "Result":
    from sfvjax.pipeline.aggregation import aggregate  # It makes these models, so it imports this module.

    return aggregate(claims, **options)


def load_model(path: PathLike, **parts: Any) -> FittedModel:
    """Read a `model.json`. Give again, by keyword, any part that the file could not hold.

    >>> import sfvjax
    >>> sfvjax.aggregate([{"source": "a", "entity": "Ada", "value": "London"}], loss="huber").model.save("model.json")
    >>> load_model("model.json").loss
    Huber(delta=0.1)
    """
    return FittedModel(**parts_of(model_file.load(path, resolved(parts))))
