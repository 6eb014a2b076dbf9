r"""Tell whether two mathematical expressions are equal, by working each out at one arbitrary point.

Each letter stands for a fixed irrational number. So `2(x+1)` and `2x + 2` have one value, as have `\sqrt{8}` and
`2\sqrt2`, while different expressions agree to twelve digits only by a remote chance.
"""

import ast
import cmath
import math
import operator
import re
from collections.abc import Callable
from itertools import pairwise

_LONGEST = 200  # Characters. It bounds the depth of an expression, and the work.
DIGITS = 12  # Further ones are rounding error.

_CONSTANTS = {"pi": math.pi, "e": math.e, "i": 1j}
_FUNCTIONS: dict[str, Callable[..., complex]] = {
    **{name: getattr(cmath, name) for name in ("sqrt", "sin", "cos", "tan", "exp")},
    "ln": cmath.log,
}
_OPERATORS: dict[type, Callable[..., complex]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_SYMBOLS = (
    (r"\\(?:cdot|times)|[×·]", "*"),
    (r"\\div|÷", "/"),
    ("−", "-"),
    (r"\\pi|π", " pi "),
    ("√", r"\\sqrt"),
    ("²", "^2"),
    ("³", "^3"),
    (r"([0-9]+) *(\\[dt]?frac *(?:\{[0-9]+\}|[0-9]) *(?:\{[0-9]+\}|[0-9]))", r"(\1+\2)"),  # A mixed number.
)
# From the innermost braces outward.
_COMMANDS = (
    (r"\\[dt]?frac *(\{[^{}]*\}|\w) *(\{[^{}]*\}|\w)", r"((\1)/(\2))"),
    (r"\\sqrt *\[(\w+)\] *(\{[^{}]*\}|\w)", r"((\2)^(1/\1))"),
    (r"\\(sqrt|sin|cos|tan|exp|ln) *(\{[^{}]*\}|[0-9]+|\w)", r" \1(\2)"),
    (r"(?<![a-z}\]])\{([^{}]*)\}", r"(\1)"),
)
_NAMES = re.compile("|".join([*_FUNCTIONS, "pi"]))
_TOKEN = re.compile(rf"[0-9]*\.?[0-9]+|{_NAMES.pattern}|[A-Za-z]|\*\*|\S")
_WORD = re.compile(r"[A-Za-z]{3}|^[A-Za-z ]+$|[0-9] +[0-9]")  # Or two numbers side by side.


def value_of(text: str) -> str | None:
    r"""The value of an expression in plain notation or in LaTeX, or None if it is none.

    >>> value_of(r"\frac{\sqrt{8}}{2}") == value_of("sqrt(2)") != value_of("1.41")
    True
    """
    if len(text) > _LONGEST:
        return None
    try:
        value = _evaluated(ast.parse(_as_python(text), mode="eval").body)
    except (SyntaxError, ArithmeticError, ValueError, KeyError):
        return None
    if not abs(value.real) + abs(value.imag) < 10**DIGITS:  # Two larger whole numbers might round to one.
        return None
    real, imaginary = (float(f"{part:.{DIGITS}g}") + 0.0 for part in (value.real, value.imag))
    is_real = abs(imaginary) <= abs(real) * 10**-DIGITS
    return str(real if is_real else complex(real, imaginary))


def _as_python(text: str) -> str:
    """The text in Python's notation, with every product written out."""
    for pattern, replacement in _SYMBOLS:
        text = re.sub(pattern, replacement, text)
    before = None
    while text != before:
        before = text
        for pattern, replacement in _COMMANDS:
            text = re.sub(pattern, replacement, text)
    text = re.sub(rf"\\(?={_NAMES.pattern})", "", text)
    if _WORD.search(_NAMES.sub("()", text)):
        raise ValueError("Words are no products of letters.")
    tokens = _TOKEN.findall(text)
    written = tokens[:1]
    for left, right in pairwise(tokens):
        ends_factor = left not in _FUNCTIONS and (left[-1].isalnum() or left == ")")
        begins_factor = right[-1].isalnum() or right == "("
        written += ["*", right] if ends_factor and begins_factor else [right]
    return " ".join(written).replace("^", "**")


def _evaluated(node: ast.expr) -> complex:
    match node:
        case ast.Constant(value=int() | float() as number):
            return complex(number)
        case ast.Name(id=name) if name not in _FUNCTIONS:
            return complex(_CONSTANTS.get(name) or math.log(ord(name) + math.pi) % 1 + 1)
        case ast.UnaryOp(op=sign, operand=operand):
            return _OPERATORS[type(sign)](_evaluated(operand)) + 0j  # Adding 0 drops the sign of -0.
        case ast.BinOp(left=left, op=operation, right=right):
            return _OPERATORS[type(operation)](_evaluated(left), _evaluated(right))
        case ast.Call(func=ast.Name(id=name), args=[argument]):
            return _FUNCTIONS[name](_evaluated(argument))
    raise ValueError("It is not arithmetic.")
