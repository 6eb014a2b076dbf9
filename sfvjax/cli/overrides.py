"""Quote paths and names on the command line, which Hydra's grammar would refuse or misread."""

import os
import re

from hydra.core.override_parser.types import Quote, QuotedString

TEXT_KEYS = {
    *("data.path", "data.gold", "data.slots", "data.list_slots", "train.path", "train.gold", "weights.path"),
    *("data.hierarchy", "grouping.aliases", "constraints.facts.path", "constraints.rules.path"),
    *("model", "out", "key", "response", "slots", "list_slots"),
}


def quoted(arguments: list[str]) -> list[str]:
    sweep = bool({"-m", "--multirun"} & set(arguments))
    parts = (argument.partition("=") for argument in arguments)
    return [
        f"{key}={_value(value, sweep)}" if equals and key.lstrip("+") in TEXT_KEYS else key + equals + value
        for key, equals, value in parts
    ]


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
    literal = text.replace("${", r"\${") if os.path.exists(text) else text
    return QuotedString(literal, Quote.single).with_quotes()
