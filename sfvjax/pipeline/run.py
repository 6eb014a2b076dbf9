"""`run`: the one function behind `aggregate` and its siblings, the command line and Dask."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from sfvjax import method as methods
from sfvjax._util import catalogue
from sfvjax._util.parts import changed_fields, name_of, promises
from sfvjax._util.threads import require_threads
from sfvjax._util.wording import STAGES, listed, setting
from sfvjax.data.claims import Claims, Origin
from sfvjax.data.layout import ColumnNames
from sfvjax.errors import SettingError
from sfvjax.evidence import RefittableEvidence
from sfvjax.fusion import model_file
from sfvjax.fusion.dataset import Dataset, Training
from sfvjax.fusion.fit import Fit, fit
from sfvjax.io.paths import PathLike, files_in
from sfvjax.method import Method, Model
from sfvjax.notes import Kind, Note, add_note, collecting_notes
from sfvjax.shapes.protocol import SearchingShape, Shape
from sfvjax.shapes.table import Table
from sfvjax.weights import Fixed
from sfvjax.weights.fixed import EQUAL

Claimed = TypeVar("Claimed", bound=Dataset)
Output = TypeVar("Output", covariant=True)

_NAMES_SHOWN = 5


@dataclass(frozen=True)
class MethodChoice:
    """What a caller says of the method, as for `aggregate`. `parts` has those that are given, by their groups."""

    preset: str | None = None
    parts: Mapping[str, Any] = field(default_factory=dict)
    model: PathLike | Method | None = None
    prior: PathLike | Method | None = None


@dataclass(frozen=True)
class Labels:
    """What is known beside the claims and may change a result, as for `aggregate`."""

    train_gold: Any = None
    train_claims: Any = None
    corrections: Any = None
    gold_columns: ColumnNames | None = None
    context: Any = None


@dataclass(frozen=True, eq=False)
class Job:
    """What an engine is to do.

    Attributes:
        shape: With the settings of the model, if there is one.
        method: With the rows of each table that its parts name.
        files: Those of the method, which the results must not replace.
    """

    data: Any
    shape: Shape
    method: Method
    labels: Labels
    files: frozenset[Path]


@dataclass(frozen=True, eq=False)
class Loaded(Generic[Claimed]):
    """A job's claims, ready to be fitted on.

    Attributes:
        job: With what the claims have added to its shape, its method and its files.
    """

    job: Job
    dataset: Claimed
    origin: Origin
    training: Training | None = None


class Engine(Protocol[Claimed, Output]):
    """Where the claims are kept: in this process, or on a cluster."""

    def load(self, job: Job, /) -> Loaded[Claimed]:
        """Encode the data, and group its claims."""

    def apply(self, loaded: Loaded[Claimed], fitted: Fit, notes: list[Note], /) -> Output:
        """Apply the model to the claims. `notes` is the run's own list, which receives any that this step adds."""


def run(
    data: Any, shape: Shape | SearchingShape, choice: MethodChoice, labels: Labels, engine: Engine[Any, Output]
) -> Output:
    """Encode the data, fit the method on its claims and any labels, and apply it to them."""
    require_threads()
    if isinstance(shape, SearchingShape):
        return _search(data, shape, choice, labels)
    _check_labels(labels, choice)
    with collecting_notes() as notes:
        loaded = engine.load(prepare(data, shape, choice, labels))
        STAGES.info("Weighing the evidence and solving")
        # Claims that a shape has read already have passed the model's settings, and have nothing to add to them.
        keeps_shape = choice.model is not None and isinstance(data, Claims) and data.shape is not None
        method = loaded.job.method if keeps_shape else model_file.with_shape(loaded.job.method, loaded.job.shape)
        fitted = fit(method, loaded.dataset, loaded.training)
        if choice.model is not None:
            _note_new_sources(fitted.model, loaded.origin.sources)
        return engine.apply(loaded, fitted, notes)


def prepare(data: Any, shape: Shape, choice: MethodChoice, labels: Labels) -> Job:
    """Start from the model or else the preset, put the given parts in place, and let the shape adapt the rest."""
    _check_unread(data, shape)
    given = methods.resolved(choice.parts)
    saved = choice.model if choice.prior is None else choice.prior
    if saved is None:
        named = (choice.preset, shape.preset, catalogue.default_preset(given))
        method = methods.with_parts(methods.preset(next(name for name in named if name is not None)), given)
    else:
        method = model_file.load(saved, given)
        _check_preset(choice.preset, method)
    if choice.prior is not None:
        method = _starting_from(method, keeps_thresholds="decision" not in given)
    if saved is not None:
        shape = shape.with_model(method)
    method = shape.adapt(method, given.keys())
    shape = shape.with_types(method.types)
    # A model that is used unchanged is written back whole, so the results may replace its file.
    files = methods.table_files(method) | files_in(saved if given else None)
    return Job(data, shape, methods.with_tables(method, getattr(shape, "encoding", None)), labels, files)


def split_options(options: Mapping[str, Any]) -> tuple[Any, MethodChoice, Labels]:
    """The shape, the method and the labels that keyword arguments of `aggregate` describe."""
    others = dict(options)

    def taken(names: Iterable[str]) -> dict[str, Any]:
        return {name: others.pop(name) for name in names if name in others}

    choice = MethodChoice(parts=taken([*catalogue.PARTS, "types", "factors"]), **taken(["preset", "model", "prior"]))
    labels = Labels(**taken(label.name for label in fields(Labels)))
    shape = others.pop("shape", None)
    table = Table(**taken(own.name for own in fields(Table) if not own.name.startswith("_")))
    for name in others:
        raise TypeError(f"aggregate() got an unexpected keyword argument {name!r}")
    return table if shape is None else _in_place_of(table, shape), choice, labels


def _in_place_of(table: Table, shape: Any) -> Any:
    """A shape that is given holds its own settings, and would ignore those of a table."""
    shape = catalogue.part("shape", shape) if isinstance(shape, str) else shape
    if isinstance(shape, type) or not isinstance(shape, Shape | SearchingShape):
        raise SettingError(f"{shape!r} cannot serve as a shape. Give an instance of a subclass of sfvjax.shapes.Shape.")
    for name in changed_fields(table):
        raise SettingError(
            f"{setting('data.' + name)} describes a table of claims, and not {name_of(shape).lower()}. Leave it out."
        )
    return shape


def _search(data: Any, shape: SearchingShape, choice: MethodChoice, labels: Labels) -> Any:
    options = {**choice.parts, "model": choice.model, "prior": choice.prior, **vars(labels)}
    weights = methods.resolved({"weights": options.pop("weights", None)}).get("weights")
    for name in (name for name, option in options.items() if option is not None):
        raise SettingError(f"`{name}` does not apply to {name_of(shape)}, which has a search of its own. Leave it out.")
    if promises(weights, "is_uniform"):
        weights = EQUAL
    if not isinstance(weights, Fixed | None):
        raise SettingError(
            f"{name_of(shape)} takes {setting('weights', 'uniform')}, or a weight for each source. "
            f"Leave out {setting('weights')} to weigh the sources by their agreement."
        )
    return shape.search(data, choice.preset, weights)


def _check_labels(labels: Labels, choice: MethodChoice) -> None:
    gold = setting("train.gold")
    if labels.train_claims is not None and labels.train_gold is None:
        raise SettingError(f"{setting('train.path')} names claims to fit on, but they have no labels. Add {gold}.")
    if choice.model is not None and choice.prior is not None:
        raise SettingError("A model is applied as it is, and a prior is fitted again. Give either model or prior.")
    if choice.model is not None and labels.train_gold is not None and choice.parts.get("decision") is None:
        raise SettingError(
            f"A model is applied instead of fitting. Give either model or {gold}. To fit it again on the labels, "
            f"give it as {setting('prior')}; to fit only its thresholds, add a {setting('decision')}."
        )


def _check_unread(data: Any, shape: Shape) -> None:
    """Claims keep the shape that made them, so another one of its class would have its settings ignored."""
    is_twin = isinstance(data, Claims) and isinstance(data.shape, type(shape)) and data.shape is not shape
    if is_twin and is_dataclass(shape) and (changed := changed_fields(shape)):
        key = setting("data." + changed[0])
        raise SettingError(f"These claims have been read already. Give {key} as they are read.")


def _check_preset(preset: str | None, model: Method) -> None:
    if preset is not None and name_of(model_file.stored_form(model.evidence)) != name_of(
        methods.preset(preset).evidence
    ):
        raise SettingError(
            f"The model takes the preset's place, and was not fitted with {setting('preset', preset)}. "
            "Leave out one of the two."
        )


def _starting_from(model: Method, keeps_thresholds: bool) -> Method:
    """The method that fits the model's evidence again."""
    if not isinstance(model.evidence, RefittableEvidence):
        raise SettingError(
            f"{name_of(model.evidence)} evidence has no estimates to start from, so it cannot be a {setting('prior')}. "
            f"Give a model that was fitted with {setting('preset', 'auto')}, or fit on all the claims."
        )
    if keeps_thresholds:
        add_note(
            f"The thresholds are still the prior's, and no precision is promised for them. To choose them again, give "
            f"a {setting('decision')}.",
            Kind.ASSUMED,
        )
    return methods.with_parts(model, {"evidence": model.evidence.as_prior()})


def _note_new_sources(model: Model, sources: frozenset[str]) -> None:
    """A model that knows no source by name treats them all alike, so none is new to it."""
    known = getattr(model.evidence, "sources", None) or model.weights.sources
    if known and (new := sorted(sources.difference(known))):
        text = f"The model has not seen {listed(new, _NAMES_SHOWN)}, and takes each for a typical source."
        add_note(f"{text} To learn about them, give the model as a {setting('prior')}.", Kind.NEW_SOURCE)
