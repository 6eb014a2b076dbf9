"""What a JSON Schema says of each place in a record. A library judges the values and resolves the references."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

from sfvjax._util.wording import quoted, setting
from sfvjax.errors import InputError
from sfvjax.io.files import read_text
from sfvjax.io.paths import is_paths
from sfvjax.types import Date, Number, ValueType

_Keywords = Mapping[str, Any]
_NOTHING: _Keywords = {"type": []}  # As the schema `false` says.


class _Part(NamedTuple):
    """A subschema, with the validator of the whole and the resolver for the references in it."""

    contents: Any
    validator: Any
    resolver: Any

    def inner(self, contents: Any) -> "_Part":
        from referencing.jsonschema import specification_with

        draft = specification_with(self.validator.META_SCHEMA["$schema"])
        return _Part(contents, self.validator, self.resolver.in_subresource(draft.create_resource(contents)))

    @property
    def keywords(self) -> _Keywords:
        return self.contents if isinstance(self.contents, Mapping) else {} if self.contents else _NOTHING


@dataclass(frozen=True, eq=False)
class Schema:
    """What a value must satisfy. With no parts and no choices it allows anything.

    A field's schema is put together from those of its object, through `$ref`, `allOf`, `anyOf` and `oneOf`. Whatever
    ties several fields together is seen only in the object's own schema.

    Attributes:
        parts: It must satisfy all of these.
        choices: And one of the schemas in each of these.
    """

    parts: tuple[_Part, ...] = ()
    choices: tuple[tuple["Schema", ...], ...] = ()

    @classmethod
    def of(cls, contents: Any) -> "Schema":
        """A record's, from what `read_schema` gives. That of an array stands for that of its items."""
        if contents is None:
            return cls()
        schema = cls((_checked(contents),))
        schema = schema if schema.allows("object") else schema.item()
        if not any(schema.values(name) for name in ("properties", "patternProperties", "additionalProperties")):
            raise InputError(f"{setting('data.schema')} has no properties. Give the JSON Schema of one record.")
        return schema

    def __bool__(self) -> bool:
        return bool(self.parts or self.choices)

    def accepts(self, value: Any) -> bool:
        return self.fault(value) is None

    def fault(self, value: Any) -> Any:
        """The first `ValidationError` of a value, or None."""
        for contents, validator, resolver in self.parts:
            for error in validator.descend(value, contents, resolver=resolver):
                return error
        for branches in self.choices:
            if all(faults := [branch.fault(value) for branch in branches]):
                return faults[0]
        return None

    def field(self, key: str) -> "Schema":
        def subschemas(keywords: _Keywords) -> list[Any]:
            if "object" not in _types(keywords, ["object"]):
                return [False]
            named = [own for name, own in keywords.get("properties", {}).items() if name == key]
            named += [own for pattern, own in keywords.get("patternProperties", {}).items() if re.search(pattern, key)]
            return named or [keywords.get("additionalProperties", True)]

        return self.within("object", subschemas)

    def item(self, position: int | None = None) -> "Schema":
        """That of the element at a position of a tuple, or else of those that have none of their own."""

        def subschemas(keywords: _Keywords) -> list[Any]:
            by_position, others = _items(keywords)
            return [by_position[position] if position is not None and position < len(by_position) else others]

        return self.within("array", subschemas)

    def allows(self, *json_types: str) -> bool:
        """Whether a value may have any of these types, as far as the keyword `type` says."""
        wanted = {*json_types, *(["number"] if "integer" in json_types else [])}
        return self.may(lambda keywords: "type" not in keywords or not wanted.isdisjoint(_types(keywords)))

    def values(self, keyword: str) -> list[Any]:
        """What a keyword says, wherever it may apply."""
        parts, choices = self._expanded
        own = [part.keywords[keyword] for part in parts if keyword in part.keywords]
        return own + [value for branches in choices for branch in branches for value in branch.values(keyword)]

    @cached_property
    def keys(self) -> list[str]:
        """Those that it names, in its order."""
        return list(dict.fromkeys(key for properties in self.values("properties") for key in properties))

    @cached_property
    def required(self) -> list[str]:
        """The keys that every object must have."""

        def may_lack(key: str, keywords: _Keywords) -> bool:
            return key not in keywords.get("required", ()) and "object" in _types(keywords, ["object"])

        named = dict.fromkeys(key for keys in self.values("required") for key in keys)
        return [key for key in named if not self.may(partial(may_lack, key))]

    @cached_property
    def is_tuple(self) -> bool:
        return bool(self.values("prefixItems")) or any(isinstance(items, list) for items in self.values("items"))

    @cached_property
    def members(self) -> list[Any]:
        """The values that `enum` and `const` name."""
        return [member for members in self.values("enum") for member in members] + self.values("const")

    @cached_property
    def value_type(self) -> ValueType | None:
        """A record's numbers are taken for figures that were copied from a document."""
        if self.allows("integer") and not self.allows("string", "boolean") and not self.members:
            return Number(tolerance=0)
        may_be_other_text = self.may(lambda own: own.get("format") != "date" and "string" in _types(own, ["string"]))
        return Date() if "date" in self.values("format") and not may_be_other_text else None

    def may(self, permits: Callable[[_Keywords], bool]) -> bool:
        """Whether all the subschemas that apply permit something, for some choice of the branches."""
        parts, choices = self._expanded
        in_parts = all(permits(part.keywords) for part in parts)
        return in_parts and all(any(branch.may(permits) for branch in branches) for branches in choices)

    def within(self, json_type: str, subschemas: Callable[[_Keywords], list[Any]]) -> "Schema":
        """That of a part of an object or an array, from the `subschemas` that each of its own schemas has for it."""
        parts, choices = self._expanded
        inner = [part.inner(own) for part in parts for own in subschemas(part.keywords) if own is not True]
        fitting = [[branch for branch in branches if branch.allows(json_type)] or branches for branches in choices]
        narrowed = [tuple(branch.within(json_type, subschemas) for branch in branches) for branches in fitting]
        return Schema(tuple(inner), tuple(branches for branches in narrowed if all(branches)))

    @cached_property
    def _expanded(self) -> tuple[list[_Part], list[tuple["Schema", ...]]]:
        """The parts and the choices, with all that they refer to and combine."""
        parts = [each for part in self.parts for each in _with_conjuncts(part)]
        unions = [(part, part.keywords[name]) for part in parts for name in ("anyOf", "oneOf") if name in part.keywords]
        choices = [tuple(Schema((part.inner(branch),)) for branch in branches) for part, branches in unions]
        return parts, [*self.choices, *choices]


def read_schema(given: Any, encoding: str | None) -> Any:
    """A JSON Schema as a dict, from one, from a file, or from a class with `model_json_schema`. None stays None."""
    if hasattr(given, "model_json_schema"):
        return given.model_json_schema()
    if given is None or not is_paths(given):
        return given
    try:
        return json.loads(read_text(str(given), encoding))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{given}: this is not valid JSON ({error}). Give a JSON Schema.") from None


def _checked(contents: Any) -> _Part:
    """The whole schema. Its references must lead somewhere within it, since nothing is fetched."""
    # Only a run with a schema pays for these imports.
    import jsonschema
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import specification_with

    try:
        draft = _draft(contents)
        specification = specification_with(draft.META_SCHEMA["$schema"])
        validator = draft(contents, registry=Registry(), format_checker=jsonschema.FormatChecker(["date"]))
        whole = _Part(contents, validator, Registry().resolver_with_root(specification.create_resource(contents)))
        pending = [whole]
        for part in pending:
            Schema((part,)).values("type")
            pending += [part.inner(inner) for inner in specification.subresources_of(part.contents)]
    except Unresolvable as error:
        raise InputError(
            f"The schema refers to {quoted(error.ref)}, which is not in it. Put that under $defs."
        ) from None
    except RecursionError:
        raise InputError("The schema is too deep, or a part of it is defined as itself. Remove that $ref.") from None
    return whole


def _draft(contents: Any) -> Any:
    """The validator for the draft that the schema names, or else for the later of two usual ones that it follows."""
    from jsonschema import Draft7Validator, Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for

    if not isinstance(contents, Mapping):
        raise InputError(f"{setting('data.schema')} must be a JSON Schema, not {quoted(contents)}.")
    errors = []
    for default in (Draft202012Validator, Draft7Validator):
        try:
            (draft := validator_for(contents, default)).check_schema(dict(contents))
        except SchemaError as error:
            errors.append(error)
        else:
            return draft
    raise InputError(
        f"The schema has {quoted(errors[0].instance)} at {errors[0].json_path}, which JSON Schema does not allow."
    )


def _with_conjuncts(part: _Part) -> Iterator[_Part]:
    yield part
    if (reference := part.keywords.get("$ref")) is not None:
        target = part.resolver.lookup(reference)
        yield from _with_conjuncts(_Part(target.contents, part.validator, target.resolver))
    for conjunct in part.keywords.get("allOf", ()):
        yield from _with_conjuncts(part.inner(conjunct))


def _types(keywords: _Keywords, default: Any = None) -> list[str]:
    given = keywords.get("type", default)
    return [given] if isinstance(given, str) else given


def _items(keywords: _Keywords) -> tuple[list[Any], Any]:
    """The subschemas of an array's first elements, and that of the others. Draft 7 has other names for both."""
    items = keywords.get("items", True)
    return (
        (items, keywords.get("additionalItems", True))
        if isinstance(items, list)
        else (keywords.get("prefixItems", []), items)
    )
