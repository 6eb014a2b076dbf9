"""How the command line has JAX keep its compiled kernels, and share a GPU.

JAX reads these settings from the environment when it is imported, which many runs never need. Workers inherit them.
"""

import os
from contextlib import suppress
from pathlib import Path

from sfvjax._util.threads import share_gpu_memory

MOST_CACHE_BYTES = 2**28  # A kernel takes well under a megabyte.
_FOLDER = "JAX_COMPILATION_CACHE_DIR"


def configure_jax() -> None:
    """Keep kernels in the user's cache folder unless JAX is told of another. The least recently used ones go first."""
    share_gpu_memory()
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    if _FOLDER in os.environ:
        return
    with suppress(OSError):
        _own_folder().mkdir(parents=True, exist_ok=True)
    if os.access(_own_folder(), os.W_OK):
        os.environ[_FOLDER] = str(_own_folder())
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(MOST_CACHE_BYTES))


def mends_cache(warning: Warning | str) -> bool:
    """If JAX warns of a damaged entry in our own cache, empty it: JAX compiles again, but never replaces an entry."""
    is_damaged = "persistent compilation cache entry" in str(warning) and os.environ.get(_FOLDER) == str(_own_folder())
    if is_damaged:
        for entry in (*_own_folder().glob("*-cache"), *_own_folder().glob("*-atime")):
            with suppress(OSError):
                entry.unlink()
    return is_damaged


def _own_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "sfvjax"
