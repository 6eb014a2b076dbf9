"""`model.json`: a model, as versioned JSON.

Each part is stored as its class's name and its fields. Loading builds only built-in classes, so a model file cannot
run code. A user's own part is stored by name, and must be passed again. A part's table is stored as its rows,
and a shape as its settings.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from sfvjax._util import catalogue
from sfvjax._util.catalogue import PARTS
from sfvjax._util.parts import changed_fields, import_path, name_of
from sfvjax.constraints import Constraint, TrainableConstraint
from sfvjax.data.spelling import normal_name
from sfvjax.decide import Threshold
from sfvjax.errors import InputError, SettingError
from sfvjax.evidence import PooledModel
from sfvjax.evidence.earlier.format_1 import Format1Model
from sfvjax.factors import Factor
from sfvjax.fusion.migrations import MIGRATIONS
from sfvjax.io.documents import Document
from sfvjax.io.paths import PathLike
from sfvjax.io.tables.auxiliary import StoredTable
from sfvjax.method import Method, Model, with_parts, with_tables
from sfvjax.types.replies.styles import Style
from sfvjax.types.scales import Scale
from sfvjax.weights import Fixed

MODEL_FILE = Document("model", version=11)
_EXTERNAL = "external"
_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]

# Fitting turns every weighting and every decision into one class. In other groups, each option can be stored.
_FITTED_CLASS = {"weights": Fixed, "decision": Threshold}
# Fitted evidence is stored as its settings, with the estimates in their `fitted` field.
_STORED_AS = dict.fromkeys((PooledModel, Format1Model), lambda model: replace(model.settings, fitted=model.fitted))


@dataclass(frozen=True)
class _External:
    """Stands for a part that a model file cannot hold, or for evidence with such a factor."""

    name: str
    group: str


def dumps(model: Model) -> str:
    return MODEL_FILE.dumps(content_of(model))


def save(model: Model, path: Path) -> None:
    MODEL_FILE.save(content_of(model), path)


def content_of(model: Model) -> dict[str, Any]:
    """As plain lists and dicts, which `load_content` takes."""
    model, content = with_tables(model), MODEL_FILE.header
    for group in PARTS:
        part = getattr(model, group)
        content[group] = [_encode(item, group) for item in part] if group == "constraints" else _encode(part, group)
    content["types"] = {slot: _encode(model.types[slot], "types") for slot in sorted(model.types)}
    content["scales"] = msgspec.to_builtins(model.scales, order="deterministic")
    content["styles"] = msgspec.to_builtins(model.styles, order="deterministic")
    content["precision_intervals"] = msgspec.to_builtins(model.precision_intervals, order="deterministic")
    content["shape"] = dict(model.shape)
    if model.list_slots is not None:
        content["list_slots"] = sorted(model.list_slots)
    return content


def load(model: PathLike | Method, given: Mapping[str, Any]) -> Method:
    """A model, or the one in a file, with the parts in `given` in place of its own."""
    if isinstance(model, Method):
        return _with_given(model, given, "The model")
    return load_content(MODEL_FILE.read(model), model, given)


def load_content(content: Any, path: PathLike, given: Mapping[str, Any]) -> Method:
    """As `load`, for a model's content within the file at that path."""
    MODEL_FILE.check(content, path)
    with MODEL_FILE.reporting_damage(path):
        saved = _decoded(content, given.get("factors", ()))
    return _with_given(saved, given, str(path))


def _with_given(saved: Method, given: Mapping[str, Any], name: str) -> Method:
    if "constraints" in given:
        given = {**given, "constraints": tuple(_keeping_fit(part, saved) for part in given["constraints"])}
    own_types = {
        slot: part for slot, part in given.get("types", {}).items() if _stands_for(saved.types.get(slot), part)
    }
    if isinstance(given.get("evidence", saved.evidence), _External):  # It can take no factors, and is refused below.
        given = {group: part for group, part in given.items() if group != "factors"}
    method = with_parts(replace(saved, types={**saved.types, **own_types}) if own_types else saved, given)
    several = {"constraints": method.constraints, "types": method.types.values()}
    for group in (*PARTS, "types"):
        for part in several.get(group, [getattr(method, group)]):
            if isinstance(part, _External):
                raise SettingError(
                    f"{name} was fitted with {part.name}, which a model file cannot hold. "
                    f"Give the same `{part.group}` again, together with the model."
                )
    return method


def with_shape(method: Method, shape: Any) -> Method:
    """The method with a shape's settings, beside any of another shape that it had already."""
    try:
        settings = msgspec.to_builtins(shape.settings(), enc_hook=_plain)
    except TypeError as error:
        raise SettingError(
            f"A model cannot store the settings of {name_of(shape)}: {error}. Give it a `settings`."
        ) from None
    name = name_of(shape).lower()
    is_built_in = name in catalogue.names("shape") and type(shape) is catalogue.target("shape", name)
    # A tuple becomes a list, so that a model is equal to what its file gives.
    stored = json.loads(json.dumps({"type": name if is_built_in else import_path(shape), **settings}))
    return replace(method, shape={**method.shape, **stored})


def stored_form(part: Any) -> Any:
    """The object whose class and fields stand for a part."""
    return _STORED_AS[type(part)](part) if type(part) in _STORED_AS else part


def _stands_for(saved: Any, given: Any) -> bool:
    return saved == _External(import_path(given), "types")


def _keeping_fit(constraint: Constraint, saved: Method) -> Constraint:
    """Naming a trained constraint again, with no settings, does not discard its fit."""
    if isinstance(constraint, TrainableConstraint) and is_dataclass(constraint) and not changed_fields(constraint):
        return next((part for part in saved.constraints if type(part) is type(constraint)), constraint)
    return constraint


def _storable_classes(group: str) -> dict[str, Any]:
    classes = [_FITTED_CLASS[group]] if group in _FITTED_CLASS else catalogue.targets(group).values()
    return {target.__name__: target for target in classes if is_dataclass(target)}


def _encode(part: Any, group: str) -> dict[str, Any]:
    part = stored_form(part)
    external = {"type": _EXTERNAL, "name": import_path(part)}
    if type(part) not in _storable_classes(group).values():
        return external
    try:
        settings = {field.name: _encode_setting(field.name, getattr(part, field.name)) for field in fields(part)}
    except TypeError:  # A function.
        return external
    return {"type": type(part).__name__, **settings}


def _encode_setting(name: str, value: Any) -> Any:
    if name == "factors":
        return [_encode(factor, "factors") for factor in value]
    return value.rows.to_dicts() if isinstance(value, StoredTable) else msgspec.to_builtins(value, enc_hook=_plain)


def _plain(value: Any) -> Any:
    """What a setting becomes that JSON has no form for."""
    if isinstance(value, np.generic) or hasattr(value, "__array_namespace__"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"JSON has no form for {value!r}")


def _decoded(content: dict[str, Any], factors: Sequence[Factor]) -> Model:
    """`factors` has any of the user's own that the file names."""
    for migrate in MIGRATIONS[content["version"] - 1 :]:
        content = migrate(content)
    content |= {group: _with_normal_names(content[group]) for group in ("evidence", "list_slots") if group in content}
    parts = {group: _decode(content[group], group, factors) for group in PARTS if group != "constraints"}
    constraints = tuple(_decode(item, "constraints") for item in msgspec.convert(content["constraints"], list))
    list_slots = msgspec.convert(content.get("list_slots"), frozenset[str] | None)
    types = {slot: _decode(item, "types") for slot, item in content["types"].items()}
    scales = msgspec.convert(content["scales"], dict[str, Scale])
    shape = msgspec.convert(content["shape"], dict[str, Any])
    styles = msgspec.convert(content["styles"], dict[str, Style])
    if not scales.keys() | styles.keys() <= types.keys():
        raise InputError("It has a scale or a style for a slot with no type")
    model = Model(
        **parts,
        constraints=constraints,
        list_slots=list_slots,
        types=types,
        scales=scales,
        shape=shape,
        styles=styles,
        precision_intervals=msgspec.convert(content["precision_intervals"], dict[str, tuple[_Share, _Share]]),
    )
    _check_shape(model)
    return model


def _check_shape(model: Model) -> None:
    """A built-in shape must find each of its settings, and be able to take them. A user's own checks for itself."""
    if model.shape["type"] in catalogue.names("shape"):
        shape = catalogue.part("shape", model.shape["type"])
        for name in shape.settings().keys() - model.shape.keys():
            raise KeyError(name)
        shape.with_model(model)


def _with_normal_names(content: Any) -> Any:
    """A model may have been fitted on names that the readers now normalise."""
    if isinstance(content, dict):
        return {normal_name(key): _with_normal_names(value) for key, value in content.items()}
    if isinstance(content, list):
        return [item if isinstance(item, float) else _with_normal_names(item) for item in content]
    return normal_name(content) if isinstance(content, str) else content


def _decode(content: Any, group: str, factors: Sequence[Factor] = ()) -> Any:
    if not isinstance(content, dict):
        raise InputError(f"Its {group} is not a JSON object")
    if content["type"] == _EXTERNAL:
        given = (factor for factor in factors if group == "factors" and import_path(factor) == content["name"])
        return next(given, _External(content["name"], group))
    classes = _storable_classes(group)
    if content["type"] not in classes:
        raise InputError(f"Its {group} has the unknown type {content['type']!r}")
    part_class = classes[content["type"]]
    # Every field must be there, since a default in place of a lost one would silently change the result.
    settings = {field.name: content[field.name] for field in fields(part_class)}
    if unknown := content.keys() - {"type", *settings}:
        raise InputError(f"Its {group} has the unknown setting {min(unknown)!r}")
    if "factors" in settings:
        settings["factors"] = [_decode(item, "factors", factors) for item in msgspec.convert(content["factors"], list)]
        for missing in (factor for factor in settings["factors"] if isinstance(factor, _External)):
            return missing
    part = part_class(**settings)
    if "fitted" not in settings:
        return part
    # A file of any version can hold estimates of format 1, since a later release may have saved them again.
    is_format_1 = isinstance(part.fitted, dict) and "format" not in part.fitted
    return Format1Model.restore(part) if is_format_1 else part.restore()
