"""`model.json`: a fitted method, as versioned JSON.

Each part is stored as its class's name and its fields. Loading builds only the classes listed here, so a
model file cannot run code. A user's own part is stored by name, and must be passed again. A hierarchy or a
table of facts is stored as its path.
"""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from sfvjax import constraints, decide, evidence, grouping, losses, weights
from sfvjax.errors import InputError, SettingError
from sfvjax.io.paths import PathLike
from sfvjax.io.text import read_text
from sfvjax.method import Method

FORMAT, VERSION = "sfvjax model", 1
_PARTS: tuple[type, ...] = (
    grouping.Exact,
    grouping.Spellings,
    evidence.ByClaim,
    evidence.Pooled,
    evidence.Learned,
    weights.Fixed,
    losses.Quadratic,
    losses.Huber,
    losses.Log,
    constraints.Exclusion,
    constraints.ListBound,
    constraints.AtMost,
    constraints.ExactlyOne,
    constraints.Implies,
    constraints.Excludes,
    constraints.Inverse,
    constraints.Symmetric,
    constraints.Order,
    constraints.Hierarchy,
    constraints.Facts,
    decide.Threshold,
)


@dataclass(frozen=True)
class _External:
    """Stands for a part that a model file cannot hold."""

    name: str


def dumps(method: Method) -> str:
    parts = {field.name: _encode(getattr(method, field.name)) for field in fields(method)}
    return (
        json.dumps({"format": FORMAT, "version": VERSION, **parts}, indent=1, ensure_ascii=False, default=os.fspath)
        + "\n"
    )


def load(model: PathLike | Method, given: Mapping[str, Any]) -> Method:
    """The saved method, with the parts in `given` in place of its own."""
    saved = model if isinstance(model, Method) else _read(Path(model))
    method = replace(saved, **given)
    for bound in (c for c in saved.constraints if isinstance(c, constraints.ListBound)):
        unfitted = constraints.ListBound()  # Naming the constraint again does not discard its fit.
        method = replace(method, constraints=tuple(bound if c == unfitted else c for c in method.constraints))
    for field in fields(method):
        value = getattr(method, field.name)
        for part in value if isinstance(value, tuple) else [value]:
            if isinstance(part, _External):
                raise SettingError(
                    f"{model} was fitted with {part.name}, which a model file cannot hold. "
                    f"Give the same `{field.name}` again, together with the model."
                )
    return method


def _read(path: Path) -> Method:
    remedy = "Give the model.json that a run wrote."
    try:
        content = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{path}: this is not JSON ({error}). {remedy}") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f"{path}: this is not an sfvjax model. {remedy}")
    if content.get("version") != VERSION:
        raise InputError(
            f"{path}: the model has format version {content.get('version')}, and this sfvjax reads version "
            f"{VERSION}. Upgrade sfvjax."
        )
    try:
        return Method(**{field.name: _decode(content[field.name]) for field in fields(Method)})
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: the model is damaged ({type(error).__name__}: {error}). {remedy}") from None


def _encode(part: Any) -> Any:
    if isinstance(part, tuple):
        return [_encode(item) for item in part]
    if type(part) not in _PARTS or not all(map(_storable, vars(part).values())):
        named = part if hasattr(part, "__qualname__") else type(part)
        return {"type": "external", "name": f"{named.__module__}.{named.__qualname__}"}
    return {"type": type(part).__name__, **{field.name: getattr(part, field.name) for field in fields(part)}}


def _storable(value: Any) -> bool:
    """A function or a table in memory is not."""
    return value is None or isinstance(value, str | int | float | list | tuple | dict | os.PathLike)


def _decode(content: Any) -> Any:
    if isinstance(content, list):
        return tuple(_decode(item) for item in content)
    classes = {"external": _External, **{part.__name__: part for part in _PARTS}}
    return classes[content["type"]](**{name: value for name, value in content.items() if name != "type"})
