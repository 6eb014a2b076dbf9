"""A method is one choice for each swappable part, and a model is a method with nothing left to fit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, TypeVar

from sfvjax._util import catalogue
from sfvjax._util.parts import name_of
from sfvjax._util.wording import setting
from sfvjax.constraints import Constraint
from sfvjax.decide import Decision, Threshold
from sfvjax.errors import SettingError
from sfvjax.evidence import Evidence, EvidenceModel
from sfvjax.factors.protocol import resolved_factors
from sfvjax.grouping import Grouping
from sfvjax.io.paths import files_in
from sfvjax.losses import Loss
from sfvjax.types import ValueType
from sfvjax.types.readings import resolved_types
from sfvjax.types.replies.styles import Style
from sfvjax.types.scales import Scale
from sfvjax.weights import Fixed, Weighting

__all__ = ["Method", "Model", "preset"]


@dataclass(frozen=True)
class Method:
    """The parts of a method. `dataclasses.replace` makes a variant of one.

    Attributes:
        list_slots: The slots that are list-valued whether or not a run names them. None if that was not recorded.
        types: The value type of each typed slot.
        scales: For each numeric one that has been fitted, its `tolerance` and its sources' `precision`.
        styles: For each one of free text, whether its replies `are_versions` of one text, and the sources' `precision`.
        shape: The settings of the shape that a model was fitted with, and its `type`. It is empty for a preset.
        precision_intervals: For each source that has labelled answers, a 95% interval for the share that are right.
    """

    grouping: Grouping
    evidence: Evidence | EvidenceModel
    weights: Weighting | Fixed
    loss: Loss
    constraints: tuple[Constraint, ...]
    decision: Decision
    list_slots: frozenset[str] | None = frozenset()
    types: Mapping[str, ValueType] = field(default_factory=dict, hash=False)
    scales: Mapping[str, Scale] = field(default_factory=dict, hash=False)
    shape: Mapping[str, Any] = field(default_factory=dict, hash=False)
    styles: Mapping[str, Style] = field(default_factory=dict, hash=False)
    precision_intervals: Mapping[str, tuple[float, float]] = field(default_factory=dict, hash=False)


AnyMethod = TypeVar("AnyMethod", bound=Method)


@dataclass(frozen=True)
class Model(Method):
    """A fitted method, as `Result.model` gives it and `model.json` stores it.

    It gives an entity the same answer alone as in a batch, unless a constraint joins entities.
    """

    evidence: EvidenceModel
    weights: Fixed
    decision: Threshold


def preset(name: str) -> Method:
    """The method called "paper", "auto" or "learned".

    >>> preset("auto").decision
    ExpectedF(beta=1.0, distinct=False)
    """
    options = catalogue.preset_options(name)
    return Method(**resolved({group: options[group] for group in catalogue.PARTS}))


def with_parts(method: Method, parts: Mapping[str, Any]) -> Method:
    """The method with some `resolved` parts in place of its own.

    Types add to its own, and a new one is fitted anew. Factors go to its evidence.
    """
    if "factors" in parts:
        others = {group: part for group, part in parts.items() if group != "factors"}
        evidence = parts.get("evidence", method.evidence)
        if not hasattr(evidence, "with_factors"):
            raise SettingError(
                f"{name_of(evidence)} evidence has no {setting('factors')}. Use {setting('preset', 'auto')}."
            )
        parts = {**others, "evidence": evidence.with_factors(parts["factors"])}
    if "types" in parts:
        types = parts["types"]
        kept = {slot for slot, own in method.types.items() if types.get(slot) in (None, own)}
        scales = {slot: scale for slot, scale in method.scales.items() if slot in kept}
        styles = {slot: style for slot, style in method.styles.items() if slot in kept}
        parts = {**parts, "types": {**method.types, **types}, "scales": scales, "styles": styles}
    return Method(**{**parts_of(method), **parts}) if parts else method


def with_tables(method: AnyMethod, encoding: str | None = None) -> AnyMethod:
    """The method with the rows of each table that a part names, so that it no longer depends on the file or the frame.

    A grouping or a constraint that takes a table has a `with_tables` of its own, which returns itself once it has them.
    """
    parts: list[Any] = [method.grouping, *method.constraints]
    grouping, *constraints = whole = [
        part.with_tables(encoding) if hasattr(part, "with_tables") else part for part in parts
    ]
    if all(new is old for new, old in zip(whole, parts, strict=True)):
        return method
    return replace(method, grouping=grouping, constraints=tuple(constraints))


def table_files(method: Method) -> frozenset[Path]:
    """The files that `with_tables` reads. A part names its own in `table`."""
    return files_in(*(getattr(part, "table", None) for part in (method.grouping, *method.constraints)))


def parts_of(method: Method) -> dict[str, Any]:
    return {part.name: getattr(method, part.name) for part in fields(Method)}


def resolved(parts: Mapping[str, Any]) -> dict[str, Any]:
    """The parts that are not None, by group, with each name replaced by the part that it stands for."""
    return {group: _resolved(group, part) for group, part in parts.items() if part is not None}


def _resolved(group: str, given: Any) -> Any:
    if group == "types":
        return resolved_types(given)
    if group == "factors":
        return resolved_factors(given)
    return tuple(_constraints(given)) if group == "constraints" else _part(group, given)


def _constraints(given: Any) -> Iterator[Constraint]:
    """A list may hold lists, such as the rules of a YAML file."""
    if isinstance(given, list | tuple):
        for item in given:
            yield from _constraints(item)
    else:
        yield _part("constraints", given)


def _part(group: str, given: Any) -> Any:
    if isinstance(given, str):
        return catalogue.part(group, given)
    if group == "weights" and isinstance(given, Mapping):
        return Fixed(dict(given))
    if isinstance(given, type):
        raise SettingError(f"{group} was given the class {given.__name__}. Give an instance: {given.__name__}(...).")
    if not _fits(group, given):
        choices = ", ".join(catalogue.names(group))
        raise SettingError(f"{given!r} cannot serve as {group}. Give a part of that kind, or choose from {choices}.")
    return given


def _fits(group: str, part: Any) -> bool:
    match group:
        case "evidence":
            return isinstance(part, Evidence) or callable(part)
        case "weights":
            return isinstance(part, Weighting | Fixed)
        case "decision":
            return isinstance(part, Decision)
        case _:
            return callable(part)
