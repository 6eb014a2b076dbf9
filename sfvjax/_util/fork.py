"""Refuse to work in a process that was forked from one whose threads were running, where it would hang.

Polars and JAX start their threads on first use. A forked child has none of them, and waits for them for ever.
"""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sfvjax.errors import SfvjaxError

_WORKER_THREAD = re.compile(r"polars-\d+|async-executor|tf_XLA")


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
