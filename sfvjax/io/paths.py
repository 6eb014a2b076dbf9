"""Turn what a user names into a list of files."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path

from sfvjax.errors import InputError

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]


def expand(paths: Paths) -> list[Path]:
    """The files that a file, a folder, a glob or a list of them stands for, sorted and each once.

    A folder stands for the files directly in it, apart from hidden ones and spreadsheets' lock files.
    """
    named = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not named:
        raise InputError("The list of files is empty. Name a file, a folder or a glob.")
    files = {file.resolve(): file for path in named for file in _files(Path(path).expanduser())}
    return sorted(files.values())


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        found = [f for f in path.iterdir() if f.is_file() and not f.name.startswith((".", "~$"))]
        if not found:
            raise InputError(f"{path}: this folder holds no files. Name the folder that has them.")
        return found
    if path.exists():
        return [path]
    found = [file for match in glob.glob(str(path), recursive=True) for file in _files(Path(match))]
    if not found:
        raise InputError(f"{path}: no such file or folder. Check the path; it is taken from {Path.cwd()}.")
    return found
