"""Turn what a user names into a list of files, and read what the names of their folders say."""

import glob
import os
import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any, TypeGuard
from urllib.parse import unquote

from sfvjax.errors import InputError

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]

# Hidden files, spreadsheets' locks, and what Spark, Windows and macOS leave in a folder.
_NOT_DATA = re.compile(
    r"(\.|~\$|_started_|_committed_).*|_SUCCESS|(_common)?_metadata|(?i:desktop\.ini|thumbs\.db)|__MACOSX"
)
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def is_paths(source: Any) -> TypeGuard[Paths]:
    """Whether an argument names files, rather than being a table in memory."""
    named = source if isinstance(source, list | tuple) else [source]
    return all(isinstance(item, str | os.PathLike) for item in named)


def expand(paths: Paths) -> list[Path]:
    """The files that a file, a folder, a glob or a list of them stands for, sorted and each once.

    A folder stands for the files directly in it or, if it has none, for the folders in it.
    """
    named = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not named:
        raise InputError("The list of files is empty. Name a file, a folder or a glob.")
    files = {file.resolve(): file for path in named for file in _files(Path(path).expanduser())}
    return sorted(files.values())


def files_in(*arguments: Any) -> frozenset[Path]:
    """The files that these arguments name. A table in memory, or None, names none."""
    return frozenset(file.absolute() for named in arguments if is_paths(named) and named for file in expand(named))


def partitions(file: Path) -> dict[str, str | None]:
    """The cells that the `name=value` folders directly above a file give to all its rows."""
    folders = takewhile(lambda name: "=" in name, reversed(file.absolute().parent.parts))
    pairs = (map(unquote, folder.split("=", 1)) for folder in folders)
    return {name: None if cell == _NULL_PARTITION else cell for name, cell in pairs}


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        inside = [entry for entry in path.iterdir() if not _NOT_DATA.fullmatch(entry.name)]
        matches = [entry for entry in inside if entry.is_file()] or [entry for entry in inside if entry.is_dir()]
        fault = "this folder holds no files. Name the folder that has them."
    elif path.exists():
        return [path]
    else:
        matches = [Path(name) for name in glob.glob(str(path), recursive=True)]
        matches = [match for match in matches if not _NOT_DATA.fullmatch(match.name)]
        fault = f"no such file or folder. Check the path; it is taken from {Path.cwd()}."
    if not matches:
        raise InputError(f"{path}: {fault}")
    return [file for match in matches for file in _files(match)]
