"""A dataclass field that may be worked out only when it is first read."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class Deferred(Generic[Value]):
    """The constructor takes the field's value, or a function of no arguments that gives it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, instance: Any, given: Value | Callable[[], Value]) -> None:
        vars(instance)[self._name] = given

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            raise AttributeError(self._name)  # This tells `dataclass` that there is no default.
        if callable(given := vars(instance)[self._name]):
            given = vars(instance)[self._name] = given()
        return given
