"""What a JSON Schema says of each field: its type, its closed set of values, and whether it is a list."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sfvjax._util.wording import quoted, setting
from sfvjax.errors import InputError
from sfvjax.io.files import read_text
from sfvjax.io.json import follow
from sfvjax.io.paths import is_paths
from sfvjax.shapes.records.reading import normal_content, text_of
from sfvjax.types import Date, Number, ValueType

_COMBINATIONS = ("allOf", "anyOf", "oneOf")
_DESCRIBING = {"type", "enum", "const", "properties", "items"}


@dataclass(frozen=True, eq=False)
class Schema:
    """The schema of one field. With no options it says nothing.

    Attributes:
        root: The whole schema, which references point into.
        options: The schemas that a value other than null may follow, with references and combinations resolved.
    """

    root: Any = None
    options: tuple[Mapping[str, Any], ...] = ()

    @classmethod
    def of(cls, given: Any, encoding: str | None) -> "Schema":
        """From None, a dict, a JSON file, or a class with `model_json_schema`."""
        if given is None:
            return cls()
        if hasattr(given, "model_json_schema"):
            given = given.model_json_schema()
        elif is_paths(given):
            try:
                given = json.loads(read_text(str(given), encoding))
            except json.JSONDecodeError as error:
                raise InputError(f"{given}: this is not valid JSON ({error}). Give a JSON Schema.") from None
        schema = cls(given).narrowed([given])
        schema = schema.items if schema.is_list else schema
        if not schema.names:
            raise InputError(f"{setting('data.schema')} has no properties. Give the JSON Schema of one record.")
        return schema

    def field(self, name: str) -> "Schema":
        return self.narrowed([option.get("properties", {}).get(name) for option in self.options])

    @cached_property
    def items(self) -> "Schema":
        return self.narrowed([option.get("items") for option in self.options])

    @cached_property
    def names(self) -> list[str]:
        """The names of its fields."""
        return list(dict.fromkeys(name for option in self.options for name in option.get("properties", {})))

    @cached_property
    def is_list(self) -> bool | None:
        return "array" in self._json_types if self._json_types else None

    @cached_property
    def value_type(self) -> ValueType | None:
        """A record's numbers are taken for figures that were copied from a document."""
        if self.members is None and self._json_types and self._json_types <= {"number", "integer"}:
            return Number(tolerance=0)
        return Date() if {option.get("format") for option in self.options} == {"date"} else None

    @cached_property
    def members(self) -> dict[str, Any] | None:
        """The values of a closed set, by their text and by that in lower case. None if any value may occur."""
        sets = [_closed_set(option) for option in self.options]
        if not sets or None in sets:
            return None
        members = {text_of(member): member for each in sets for member in normal_content(each)}
        return {text.lower(): member for text, member in members.items()} | members

    @cached_property
    def _json_types(self) -> set[str]:
        return {name for option in self.options for name in _types(option)} - {"null"}

    def narrowed(self, nodes: list[Any]) -> "Schema":
        """The schema of a value that follows any of these parts of the whole."""
        return Schema(self.root, tuple(option for node in nodes for option in self._options(node, followed=())))

    def _options(self, node: Any, followed: tuple[str, ...]) -> Iterator[Mapping[str, Any]]:
        if not isinstance(node, Mapping):
            return
        _check(node)
        if (reference := node.get("$ref")) and reference not in followed:
            yield from self._options(self._target(reference), (*followed, reference))
        for combination in _COMBINATIONS:
            for part in node.get(combination, ()):
                yield from self._options(part, followed)
        if _DESCRIBING & node.keys() and _types(node) != ["null"]:
            yield node

    def _target(self, reference: str) -> Any:
        document, _, pointer = reference.partition("#")
        steps = [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]
        if document or (target := follow(self.root, steps)) is None:
            raise InputError(f"The schema refers to {quoted(reference)}, which is not in it. Put that under $defs.")
        return target


def _types(option: Mapping[str, Any]) -> list[str]:
    given = option.get("type", [])
    return [given] if isinstance(given, str) else given


def _closed_set(option: Mapping[str, Any]) -> list[Any] | None:
    if "const" in option:
        return [option["const"]]
    return option.get("enum", [True, False] if set(_types(option)) - {"null"} == {"boolean"} else None)


def _check(node: Mapping[str, Any]) -> None:
    kinds = {"$ref": str, "type": str | list, "enum": list, "properties": Mapping, **dict.fromkeys(_COMBINATIONS, list)}
    for keyword, kind in kinds.items():
        if keyword in node and not isinstance(node[keyword], kind):
            raise InputError(
                f"The schema has {quoted(node[keyword])} as {keyword!r}, which JSON Schema does not allow."
            )
