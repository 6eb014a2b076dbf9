"""What is said to users: their own text, counts, the names of settings, and the stages of a run."""

import io
import json
import logging
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

_LONGEST_QUOTE = 60

# For most settings, the Python argument is the last part of the config key. These are the others.
_ARGUMENTS = {"data.path": "claims", "train.gold": "train_gold", "train.path": "train_claims", "review.slots": "review"}
_ENTRY_OF_A_DICT = re.compile(r"(?:data\.)?(\w*columns|types|keys)\.(.*)", re.DOTALL)

ON_COMMAND_LINE = ContextVar("on_command_line", default=False)
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")  # With those that reverse text.
STAGES = logging.getLogger("sfvjax.progress")  # The command line shows these on a terminal.


@contextmanager
def command_line_names(enabled: bool = True) -> Iterator[None]:
    """Within the block, messages name config keys instead of Python arguments."""
    token = ON_COMMAND_LINE.set(enabled)
    try:
        yield
    finally:
        ON_COMMAND_LINE.reset(token)


def setting(key: str, value: str | bool | None = None) -> str:
    """A config key, with a value if one is given, as the caller would write it.

    >>> setting("train.gold"), setting("data.scores", "rank"), setting("data.columns.entity", "question")
    ('`train_gold`', 'scores="rank"', 'columns={"entity": "question"}')
    >>> with command_line_names():
    ...     setting("train.gold"), setting("data.wide", True)
    ('train.gold', 'data.wide=true')
    """
    if ON_COMMAND_LINE.get():
        written = str(value).lower() if isinstance(value, bool) else value
        return key if value is None else f"{key}={written}"
    if entry := _ENTRY_OF_A_DICT.fullmatch(key):
        mapping, last = entry.groups()
        return f'{mapping}["{last}"]' if value is None else f"{mapping}={json.dumps({last: value}, ensure_ascii=False)}"
    argument = _ARGUMENTS.get(key, key.rpartition(".")[2])
    if value is None:
        return f"`{argument}`"
    return f'{argument}="{value}"' if isinstance(value, str) else f"{argument}={value}"


def quoted(cell: object, limit: int = _LONGEST_QUOTE) -> str:
    """A user's text in quotes, cut short if it is long."""
    text = str(cell)
    return repr(text if len(text) <= limit else text[:limit] + "...")


def first_few(texts: Sequence[str], limit: int = 5) -> str:
    """The first texts, joined by commas, and how many more there are."""
    more = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + more


def listed(names: Sequence[str], limit: int = 20) -> str:
    """As `first_few`, with each name in quotes."""
    return first_few([quoted(name) for name in names], limit)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def printable(text: str) -> str:
    """The text with its control characters written out, apart from line ends, so that no terminal obeys them."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def escape_unwritable_output() -> None:
    """Where the output's encoding lacks a character, as it may on Windows, print an escape instead of raising."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
