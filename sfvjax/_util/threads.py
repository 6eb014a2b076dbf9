"""Work side by side. NumPy, SciPy and Polars let go of Python's lock while they compute."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import current_thread
from typing import TYPE_CHECKING, Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_THREADS, _NAME = 16, "sfvjax"


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """The threads stay, since each has its own pool of freed memory. A forked process needs threads of its own."""
    return ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS), _NAME)


def each(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """The function of each item, in order. It must not add a note or warn."""
    is_nested = current_thread().name.startswith(_NAME)  # A thread that waited for the others could wait for ever.
    return list((map if is_nested else _pool(os.getpid()).map)(function, items))


def share_gpu_memory() -> None:
    """Have JAX take a GPU's memory as it needs it. By default each process takes three quarters when it starts."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property:
        """As in `functools`. In Python 3.11 that one has a lock, which all the instances of a class share."""

        def __init__(self, method: Callable[[Any], Any]) -> None:
            self._method, self.__doc__ = method, method.__doc__

        def __get__(self, instance: Any, owner: type) -> Any:
            if instance is None:
                return self
            return vars(instance).setdefault(self._method.__name__, self._method(instance))
