"""Paths on the way in and on the way out.

What a user names becomes a list of files. An absolute path, which names the user and their folders, is kept out of the
files that they pass on.
"""

import glob
import os
import re
from collections.abc import Sequence
from contextlib import suppress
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

_ROOT = r"""(?<![^\s=,(\['"])(?:/|[A-Za-z]:[/\\]|\\\\)"""
# A folder's name may have spaces within it. A colon, a comma or a quote before a space ends the path.
_FOLDER = r"""(?!\s)(?:(?![:,'"]\s|,/)[^/\\\n])+(?<![\s'"=(\[])[/\\]+"""
_FOLDERS_OF_A_PATH = re.compile(f"{_ROOT}(?:{_FOLDER})+")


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
    files = {file.resolve(): file for path in named for file in _files(Path(os.path.expanduser(path)))}
    return sorted(files.values())


def files_in(*arguments: Any) -> frozenset[Path]:
    """The files that these arguments name. Data in memory names none, and a missing file is left to its reader."""
    files: set[Path] = set()
    for named in filter(is_paths, arguments):
        with suppress(InputError, OSError):
            files.update(file.absolute() for file in expand(named))
    return frozenset(files)


def data_files(folder: Path, pattern: str) -> list[Path]:
    """The files that match a pattern within a folder, but for hidden ones and the like. A file has none."""
    matches = (file for file in sorted(folder.glob(pattern)) if file.is_file())
    return [file for file in matches if not any(map(_NOT_DATA.fullmatch, file.relative_to(folder).parts))]


def partitions(file: Path) -> dict[str, str | None]:
    """The cells that the `name=value` folders directly above a file give to all its rows."""
    folders = takewhile(lambda name: "=" in name, reversed(file.absolute().parent.parts))
    pairs = (map(unquote, folder.split("=", 1)) for folder in folders)
    return {name: None if cell == _NULL_PARTITION else cell for name, cell in pairs}


def without_folders(text: str) -> str:
    """A message in which each absolute path is cut down to its last name.

    >>> without_folders("/home/ada/my data/claims.csv: ignored the column 'yes/no'.")
    "claims.csv: ignored the column 'yes/no'."
    """
    return _FOLDERS_OF_A_PATH.sub("", text)


def relative_path(text: str) -> str:
    """An absolute path as it is reached from the working folder, or from `~` if only the path lies in the home."""
    path, home = Path(text), Path(os.path.expanduser("~"))
    if not path.is_absolute():
        return text
    if path.is_relative_to(home) and not Path.cwd().is_relative_to(home):
        return str("~" / path.relative_to(home))
    with suppress(ValueError):  # On Windows, no path leads to another drive.
        return os.path.relpath(path)
    return path.name


def short_name(path: PathLike) -> str:
    """A file or a folder with the folder that holds it, as far as its `relative_path` tells that."""
    whole = Path(os.path.abspath(os.path.expanduser(path)))
    parts = [part for part in Path(relative_path(str(whole))).parts if part not in ("..", "~")]
    return "/".join(parts[-2:]) or whole.name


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
