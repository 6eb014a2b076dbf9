"""Quote the user's paths, names and values on the command line, which Hydra's grammar would refuse or misread.

Unquoted, it reads `3.10`, `007` and `1e3` as numbers, `true` as a truth value and `null` as none.
"""

import json
import os
import re

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from sfvjax._util import catalogue

_RULE = rf"constraints\.(?:{'|'.join(catalogue.names('constraints'))})"  # A user's own may take numbers by these names.
_COLUMNS = r"(?:data\.(?:gold_)?)?columns"

# The keys that take text, each with how deep its brackets make lists. The first pattern that matches a key decides.
_TEXT_KEYS = {
    rf"{_RULE}\.chains": 2,
    rf"{_COLUMNS}\.(?:value|item)": 1,
    rf"{_COLUMNS}\..+": 0,
    rf"{_RULE}\.(?:slot|other|before|after|value|other_value|names\..+)": 0,
    rf"{_RULE}\.(?:options|formulas|path)": 1,
    r"constraints\.\w+\.slots?": 1,
    r"data\.(?:path|gold|context|hierarchy|sources|no_answer|id|schema|keys\..+|where\..+|types\..+\.levels)": 1,
    r"(?:data\.)?(?:slots|list_slots|key_field|response_field|noise|encoding)": 1,
    r"train\.(?:path|gold)|(?:weights|plan)\.path|grouping\.aliases(?:\..+)?": 1,
    r"estimate\.(?:slot|by|gold|against)": 1,
    r"estimate\.(?:rate|paired_by|win_rate\..+)": 0,
    r"corrections|prior|costs|model|out|key|response": 1,
}
_VALUE_KEY = re.compile(rf"data\.no_answer|estimate\.rate|(?:data\.)?noise|{_RULE}\.(?:value|other_value|names\..+)")
_NAME_KEY = re.compile(rf"{_RULE}\.(?:slot|other|before|after)|(?:data\.)?(?:list_slots|sources)|out")
_BY_SLOT_KEY = re.compile(r"data\.(?:types|keys|where)\..+")  # The config cannot list the user's own names.
_CONDITION = re.compile(r"\+*data\.where\.(?P<path>[^=]+)=(?P<value>.*)", re.DOTALL)
# What Hydra's grammar takes as a key.
_PLAIN_PATH = re.compile(r"[A-Za-z_][\w-]*(?:\.(?:[A-Za-z_][\w-]*|0|[1-9][0-9]*))*", re.ASCII)
_RANGE = re.compile(r"(?:\w+\()*(?:range|interval)\(.*\)")  # Of numbers, for a sweep.
_MAPPING = re.compile(r"\{.*:.*\}", re.DOTALL)
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""", re.DOTALL)


def quoted(arguments: list[str]) -> list[str]:
    """The arguments with each path, name and value as literal text. One that the user has quoted is left to Hydra."""
    sweep = bool({"-m", "--multirun"} & set(arguments))
    written = [_argument(argument, sweep) for argument in arguments]
    conditions = {place: found for place, text in enumerate(arguments) if (found := _CONDITION.fullmatch(text))}
    if all(_PLAIN_PATH.fullmatch(found["path"]) for found in conditions.values()):
        return written
    # No key may have a `*` or a space, but a dict can. So one takes the place of all the conditions.
    cells = {found["path"]: _value(f"data.where.{found['path']}", found["value"]) for found in conditions.values()}
    first, *others = conditions
    written[first] = f"data.where={_dict(cells)}"
    return [argument for place, argument in enumerate(written) if place not in others]


def _argument(argument: str, sweep: bool) -> str:
    written, equals, value = argument.partition("=")
    key = written.lstrip("+")
    by_slot = _BY_SLOT_KEY.fullmatch(key)
    written = f"++{key}" if by_slot and equals else written
    may_have_text = by_slot or key.startswith("constraints.") or _depth(key) is not None or _MAPPING.fullmatch(value)
    if not equals or not may_have_text or (sweep and _RANGE.fullmatch(value)):
        return written + equals + value
    if key == "out":  # Hydra makes a sweep's folders itself, and would call one "~".
        value = os.path.expanduser(value)
    choices = _choices(value) if sweep and not os.path.exists(value) else [value]
    return f"{written}={','.join(_value(key, choice) for choice in choices)}"


def _choices(value: str) -> list[str]:
    """Those of a sweep."""
    if listed := re.fullmatch(r"choice\((.*)\)", value):
        return [choice.strip() for choice in _split(listed[1])]
    return _split(value)


def _depth(key: str) -> int | None:
    """None for a key that does not take text."""
    return next((depth for pattern, depth in _TEXT_KEYS.items() if re.fullmatch(pattern, key)), None)


def _value(key: str, value: str) -> str:
    """One value of a key in Hydra's grammar. A path that exists is taken whole."""
    depth, is_value = _depth(key), _VALUE_KEY.fullmatch(key)
    if depth is not None and os.path.exists(value):
        return _text(value)
    if _MAPPING.fullmatch(value) and not is_value:
        return _mapping(key, value)
    if depth is None:
        parsed = _parsed(value)
        return value if parsed and not parsed.is_sweep_override() else _texts(value, depth=1)
    # The word unsets a key, unless the key takes one of the data's values, or a name that is never unset.
    if value == "null" and not (is_value or _NAME_KEY.fullmatch(key)):
        return value
    return _texts(value, depth, keeps_null=key.startswith("data.where."))


def _texts(value: str, depth: int, keeps_null: bool = False) -> str:
    """A text, or where brackets may make one, a list."""
    if _QUOTED.fullmatch(value) or (keeps_null and value == "null"):
        return value
    if depth and value.startswith("[") and value.endswith("]"):
        items = _split(value[1:-1]) if value[1:-1].strip() else []
        return "[" + ",".join(_texts(item.strip(), depth - 1, keeps_null) for item in items) + "]"
    return _text(value)


def _mapping(key: str, value: str) -> str:
    """A dict as the user wrote it, whose keys are text."""
    written = [entry.strip() for entry in _split(value[1:-1])]
    if not all(":" in entry for entry in written):
        return _text(value)
    entries = (_entry(entry, key) for entry in written)
    return _dict({name: _value(f"{key}.{name}", cell) for name, cell in entries})


def _dict(cells: dict[str, str]) -> str:
    """Hydra's grammar allows no quotes on a dict's keys, so some need the resolver of YAML."""
    if all((parsed := _parsed(f"{{{name}:0}}")) and parsed.value() == {name: 0} for name in cells):
        return "{" + ",".join(f"{name}:{cell}" for name, cell in cells.items()) + "}"
    content = {name: OverridesParser.create().parse_override(f"key={cell}").value() for name, cell in cells.items()}
    argument = QuotedString(json.dumps(content, ensure_ascii=False), Quote.single).with_quotes()
    return QuotedString(f"${{oc.create:{argument}}}", Quote.double).with_quotes()


def _entry(entry: str, key: str) -> tuple[str, str]:
    """A name and its value. A spare colon is the name's, as in `per:age`, unless the value is a type or a setting."""
    if in_quotes := re.match(rf"({_QUOTED.pattern})\s*:", entry):
        return in_quotes[1][1:-1], entry[in_quotes.end() :].strip()
    name, _, cell = (part.strip() for part in entry.partition(":"))
    is_setting = _depth(key) is None and _depth(f"{key}.{name}") is not None
    if key == "data.types" or is_setting:
        return name, cell
    opening = re.search(r""":\s*[\[{'"$]""", entry)
    colon = opening.start() if opening else entry.rfind(":")
    return entry[:colon].strip(), entry[colon + 1 :].strip()


def _parsed(value: str) -> Override | None:
    try:
        return OverridesParser.create().parse_override(f"key={value}")
    except HydraException:
        return None


def _split(text: str) -> list[str]:
    """The parts between those commas that are outside all brackets, braces and quotes."""
    parts = [""]
    for piece in text.split(","):
        bare = re.sub(rf"(^|[:,\[{{])\s*(?:{_QUOTED.pattern})", r"\1", parts[-1])
        is_open = bare.count("[") > bare.count("]") or bare.count("{") > bare.count("}")
        is_open = is_open or bool(re.search(r"""(?:^|:)\s*['"]""", bare))
        parts[-1:] = [f"{parts[-1]},{piece}"] if is_open else [parts[-1], piece]
    return parts[1:]


def _text(text: str) -> str:
    """The text in quotes, with any interpolation escaped. Backslashes just before one are escaped too."""
    literal = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    return QuotedString(literal, Quote.single).with_quotes()
