"""Hidden working folders, and the locks that keep concurrent runs apart.

The operating system releases a lock when its process dies. That tells a killed run's folder from one in use.
"""

import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

_NAME = re.compile(r"\.partial-[0-9a-f]{12}")


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """Hold a lock file, which is gone afterwards. Without `wait`, raise `Timeout` if another holds it."""
    with FileLock(path, blocking=wait):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows refuses, and removes the file when the lock is released.
                path.unlink()


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A new hidden folder in `parent`, which is removed afterwards if it is still there."""
    parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned(parent)
    folder = parent / f".partial-{uuid.uuid4().hex[:12]}"
    with locked(folder.with_suffix(".lock")):
        try:
            folder.mkdir()
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned(parent: Path) -> None:
    """Remove the scratch folders that killed runs left in `parent`."""
    for name in {path.name.removesuffix(".lock") for path in parent.glob(".partial-*")}:
        if _NAME.fullmatch(name):
            with suppress(Timeout, OSError), locked(parent / f"{name}.lock", wait=False):
                shutil.rmtree(parent / name, ignore_errors=True)
