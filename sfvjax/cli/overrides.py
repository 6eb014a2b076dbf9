"""Quote paths and names on the command line, which Hydra's grammar would refuse or misread."""

import json
import os
import re
from collections.abc import Callable

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

TEXT_KEYS = {
    *("data.path", "data.gold", "data.slots", "data.list_slots", "train.path", "train.gold", "weights.path"),
    *("data.hierarchy", "grouping.aliases", "constraints.facts.path", "constraints.rules.path"),
    *("constraints.hierarchy.path", "data.sources", "data.no_answer", "data.id", "data.schema"),
    *("corrections", "prior", "costs", "data.key_field", "data.response_field", "data.noise"),
    *("model", "out", "key", "response", "slots", "list_slots", "key_field", "response_field", "noise"),
}
_COLUMN_KEY = re.compile(r"(?:data\.(?:gold_)?)?columns\.(\w+)")
_SLOT_KEY = re.compile(r"constraints\.\w+\.(?:slots?|other|before|after|value|other_value|options)")
_BY_SLOT_KEY = re.compile(r"data\.(?:types|keys)\..+")  # Their names are the user's, so the config cannot list them.
_MAPPING = re.compile(r"\{[^{}]*:[^{}]*\}")
_NUMBER = re.compile(r" *-?[0-9]*\.?[0-9]+ *")
_WITH_SEVERAL_COLUMNS = ("value", "item")


def quoted(arguments: list[str]) -> list[str]:
    """The arguments with each path and name as literal text. One that the user has put in quotes is left to Hydra."""
    sweep = bool({"-m", "--multirun"} & set(arguments))
    return [_argument(argument, sweep) for argument in arguments]


def _argument(argument: str, sweep: bool) -> str:
    written, equals, value = argument.partition("=")
    key = written.lstrip("+")
    if _BY_SLOT_KEY.fullmatch(key):
        return f"++{key}={value if _parses(argument, sweep) else _value(value, sweep)}"
    if _MAPPING.fullmatch(value) and not os.path.exists(value):
        split = str.partition if key == "data.types" else str.rpartition  # A type may have a colon, or else a name.
        return argument if _parses(argument, sweep) else f"{written}={_mapping(value, split)}"
    column = _COLUMN_KEY.fullmatch(key)
    if not equals or not (key in TEXT_KEYS or column or (_SLOT_KEY.fullmatch(key) and not _parses(argument, sweep))):
        return argument
    if key == "out":  # Hydra makes a sweep's folders itself, and would call one "~".
        value = os.path.expanduser(value)
    if column and column[1] not in _WITH_SEVERAL_COLUMNS and value.startswith("["):
        return f"{written}={_text(value)}"
    return f"{written}={_value(value, sweep)}"


def _parses(argument: str, sweep: bool) -> bool:
    try:
        return not OverridesParser.create().parse_override(argument).is_sweep_override() or sweep
    except HydraException:
        return False


def _value(value: str, sweep: bool) -> str:
    """A path that exists is taken whole. Otherwise brackets make a list, and commas a sweep under `-m`."""
    if os.path.exists(value):
        return _text(value)
    if value in ("null", "[]") or re.match(r"""\[?['"]""", value):
        return value
    if sweep and len(choices := _split(value)) > 1:
        return ",".join(_value(choice, False) for choice in choices)
    if value.startswith("[") and value.endswith("]"):
        items = [item.strip() for item in _split(value[1:-1])]
        return "[" + ",".join(item if re.fullmatch(r"""(['"]).*\1""", item) else _text(item) for item in items) + "]"
    return _text(value)


def _mapping(value: str, split: Callable[[str, str], tuple[str, str, str]]) -> str:
    """A dict whose keys Hydra's grammar refuses, even in quotes, as a call of the resolver that reads YAML."""
    entries = (split(entry, ":") for entry in _split(value[1:-1]))
    content = {name.strip(): float(cell) if _NUMBER.fullmatch(cell) else cell.strip() for name, _, cell in entries}
    argument = QuotedString(json.dumps(content, ensure_ascii=False), Quote.single).with_quotes()
    return QuotedString(f"${{oc.create:{argument}}}", Quote.double).with_quotes()


def _split(text: str) -> list[str]:
    """The parts between those commas that are outside all brackets and quotes."""
    parts = [""]
    for piece in text.split(","):
        is_open = parts[-1].count("[") > parts[-1].count("]") or re.fullmatch(r"""\s*('[^']*|"[^"]*)""", parts[-1])
        parts[-1:] = [f"{parts[-1]},{piece}"] if is_open else [parts[-1], piece]
    return parts[1:]


def _text(text: str) -> str:
    """The text in quotes, with any interpolation escaped. Backslashes just before one are escaped too."""
    literal = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    return QuotedString(literal, Quote.single).with_quotes()
