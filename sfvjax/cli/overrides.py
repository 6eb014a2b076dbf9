"""Quote paths and names on the command line, which Hydra's grammar would refuse or misread."""

import os
import re

from hydra.core.override_parser.types import Quote, QuotedString

TEXT_KEYS = {
    *("data.path", "data.gold", "data.slots", "data.list_slots", "train.path", "train.gold", "weights.path"),
    *("data.hierarchy", "grouping.aliases", "constraints.facts.path", "constraints.rules.path"),
    "constraints.hierarchy.path",
    *("model", "out", "key", "response", "slots", "list_slots"),
}


def quoted(arguments: list[str]) -> list[str]:
    """The arguments with each path and name as literal text. One that the user has put in quotes is left to Hydra."""
    sweep = bool({"-m", "--multirun"} & set(arguments))
    return [_argument(argument, sweep) for argument in arguments]


def _argument(argument: str, sweep: bool) -> str:
    key, equals, value = argument.partition("=")
    if not equals or key.lstrip("+") not in TEXT_KEYS:
        return argument
    if key.lstrip("+") == "out":  # Hydra makes a sweep's folders itself, and would call one "~".
        value = os.path.expanduser(value)
    return f"{key}={_value(value, sweep)}"


def _value(value: str, sweep: bool) -> str:
    """A path that exists is taken whole. Otherwise brackets make a list, and commas a sweep under `-m`."""
    if os.path.exists(value):
        return _text(value)
    if value in ("null", "[]") or re.match(r"""\[?['"]""", value):
        return value
    if sweep and len(choices := re.split(r",(?![^\[]*\])", value)) > 1:
        return ",".join(_value(choice, False) for choice in choices)
    if value.startswith("[") and value.endswith("]"):
        return "[" + ",".join(_text(item.strip()) for item in value[1:-1].split(",")) + "]"
    return _text(value)


def _text(text: str) -> str:
    """The text in quotes, with any interpolation escaped. Backslashes just before one are escaped too."""
    literal = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    return QuotedString(literal, Quote.single).with_quotes()
