"""Print users' text safely."""

import io
import re
import sys

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")  # With those that reverse text.


def printable(text: str) -> str:
    """The text with its control characters written out, apart from line ends, so that no terminal obeys them."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def escape_unwritable_output() -> None:
    """Where the output's encoding lacks a character, as it may on Windows, print an escape instead of raising."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
