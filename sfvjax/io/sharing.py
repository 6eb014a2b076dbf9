"""Keep absolute paths, which name the user and their folders, out of the files that they pass on."""

import os
import re
from contextlib import suppress
from pathlib import Path

_ROOT = r"""(?<![^\s=,(\['"])(?:/|[A-Za-z]:[/\\]|\\\\)"""
# A folder's name may have spaces within it. A colon, a comma or a quote before a space ends the path.
_FOLDER = r"""(?!\s)(?:(?![:,'"]\s|,/)[^/\\\n])+(?<![\s'"=(\[])[/\\]+"""
_FOLDERS_OF_A_PATH = re.compile(f"{_ROOT}(?:{_FOLDER})+")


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
