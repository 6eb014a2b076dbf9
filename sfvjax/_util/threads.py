"""Work side by side, and refuse to work in a forked process that has lost its threads.

NumPy, SciPy and Polars let go of Python's lock while they compute. Polars and JAX start threads of their own on first
use. A forked child has none of them, and would wait for them for ever.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import current_thread
from typing import TYPE_CHECKING, Any, TypeVar

from sfvjax.errors import SfvjaxError

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_THREADS, _NAME = 16, "sfvjax"
_WORKER_THREAD = re.compile(r"polars-\d+|async-executor|tf_XLA")


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """The threads stay, since each has its own pool of freed memory. A forked process needs threads of its own."""
    return ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS), _NAME)


def each(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """The function of each item, in order. It must not add a note or warn."""
    is_nested = current_thread().name.startswith(_NAME)  # A thread that waited for the others could wait for ever.
    return list((map if is_nested else _pool(os.getpid()).map)(function, items))


@contextmanager
def meanwhile(work: Callable[[], object]) -> Iterator[None]:
    """Do some work beside the block, which does not end before it. It must not add a note or warn."""
    with ThreadPoolExecutor(1, _NAME) as pool:
        done = pool.submit(work)
        yield
        done.result()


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


@dataclass
class _Threads:
    started: bool = False
    lost: bool = False


_THREADS = _Threads()


def require_threads() -> None:
    """Call this before any work that Polars or JAX may hand to their threads."""
    if _THREADS.lost:
        raise SfvjaxError(
            "This process was forked from one that had already used Polars or JAX, so it would hang. Start processes "
            'with multiprocessing.get_context("spawn"), fork before the first use, or share the model among threads.'
        )
    _THREADS.started = True


def watch_forks() -> None:
    if hasattr(os, "register_at_fork"):  # Windows cannot fork.
        os.register_at_fork(before=_look_for_threads, after_in_child=_lose_threads)


def _look_for_threads() -> None:
    """The program may have used Polars or JAX by itself. Linux shows that in the names of its threads."""
    for name in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # The thread has just ended.
            _THREADS.started |= bool(_WORKER_THREAD.match(name.read_text(errors="replace")))


def _lose_threads() -> None:
    _THREADS.lost = _THREADS.started
