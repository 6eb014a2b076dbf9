"""A path is where a value stands in a record, whichever record that is. It names a slot, and has a schema."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sfvjax.shapes.records.nodes import dotted_path, name_of_key
from sfvjax.shapes.records.schema import Schema


@dataclass(frozen=True, eq=False)
class FieldPath:
    """The path of the records themselves, or one that its methods give.

    Attributes:
        name: The dotted path, which is the name of the slot. The items of a list have the list's.
        address: The same with `[]` after it for each list that these are the items of, which tells the two apart.
        step: From the `parent`: a key, the position in a tuple, or None for an item.
    """

    schema: Schema
    name: str = ""
    address: str = ""
    parent: "FieldPath | None" = None
    step: str | int | None = None
    _inner: dict[str | int | None, "FieldPath"] = field(default_factory=dict)

    def inner(self, step: str | int | None) -> "FieldPath":
        if step not in self._inner:
            if step is None:
                schema, name, address = self.schema.item(), self.name, f"{self.address}[]"
            else:
                schema = self.schema.field(step) if isinstance(step, str) else self.schema.item(step)
                name = address = dotted_path(self.name, name_of_key(str(step)))
            self._inner[step] = FieldPath(schema, name, address, self, step)
        return self._inner[step]

    @cached_property
    def is_required(self) -> bool:
        """Whether the schema asks for it wherever its parent is."""
        return self.parent is not None and self.step in self.parent.schema.required

    @cached_property
    def takes_null(self) -> bool:
        return self.schema.accepts(None)

    @cached_property
    def needs_value(self) -> bool:
        """Whether the schema lets it be empty in no way."""
        return self.is_required and not self.empty_forms and not self.schema.accepts("")

    @cached_property
    def takes_lists(self) -> bool | None:
        """Whether the schema allows only lists here, apart from null, or none at all. None if it allows both."""
        if not self.schema.allows("array"):
            return False
        return None if self.schema.allows("object", "string", "integer", "boolean") else True

    @cached_property
    def empty_forms(self) -> list[Any]:
        """Those of null, an empty list and an empty object that the schema accepts."""
        forms: list[Any] = [None, [], {}]
        return [form for form in forms if self.schema.accepts(form)]

    def keys_from(self, holder: "FieldPath") -> list[str] | None:
        """The keys that lead here from a record or an item, or None if this is no field of it."""
        if self.parent is None or not isinstance(self.step, str):
            return None
        earlier = [] if self.parent is holder else self.parent.keys_from(holder)
        return None if earlier is None else [*earlier, self.step]
