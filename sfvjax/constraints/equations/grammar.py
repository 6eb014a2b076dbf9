"""An equation is parsed into two trees, and never run as code. Its grammar runs from the loosest to the tightest:

equation = side "==" side
side     = product {("+" | "-") product}
product  = factor {("*" | "/") factor}
factor   = "-" factor | "(" side ")" | "sum" "(" side ")" | number | name | quoted name
"""

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NoReturn

from sfvjax._util.wording import quoted
from sfvjax.data.spelling import normal_name
from sfvjax.errors import SettingError

MAX_CHARACTERS, MAX_TOKENS, MAX_POSITIONS = 10_000, 256, 128  # No tree is then too deep for Python's stack.
_CACHED_EQUATIONS = 64

_NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_NAME = re.compile(r""""[^"]+"|'[^']+'|[^\W\d]\w*(?:\.\w+)*""")
_TOKEN = re.compile(rf"==|{_NUMBER.pattern}|{_NAME.pattern}|\S")


@dataclass(frozen=True)
class Field:
    name: str


@dataclass(frozen=True)
class Constant:
    number: float


@dataclass(frozen=True, eq=False)
class Operation:
    sign: str
    left: "Term"
    right: "Term"


@dataclass(frozen=True, eq=False)
class Sum:
    """A term, summed over the items that have its fields. With `is_position`, those are one position of a tuple."""

    summand: "Term"
    is_position: bool = False


Term = Field | Constant | Operation | Sum


@lru_cache(_CACHED_EQUATIONS)
def parse_equation(text: str) -> Operation:
    """The two sides, joined by `==`, or a `SettingError` that says where the text goes wrong."""
    if len(text) > MAX_CHARACTERS or len(tokens := _TOKEN.findall(text)) > MAX_TOKENS:
        raise SettingError(
            f"The equation {quoted(text)} is too long. It may have {MAX_CHARACTERS:,} characters, and {MAX_TOKENS} "
            "names, numbers and signs. Put the terms of a long sum in a list, and use sum()."
        )
    try:
        equation = _Parser(text, tokens).equation()
    except RecursionError:
        raise SettingError(f"The equation {quoted(text)} is nested too deeply.") from None
    if not fields_in(equation) or not all(map(fields_in, sums_in(equation))):
        raise SettingError(f"The equation {quoted(text)}, and each sum in it, must name a field.")
    if any(sums_in(own.summand) for own in sums_in(equation)):
        raise SettingError(
            f"The equation {quoted(text)} has a sum within a sum. One is enough, since it reaches items at any depth."
        )
    return equation


def fields_in(term: Term, within_sums: bool = True) -> list[str]:
    """The names in a term, each once, from the left."""
    names = (leaf.name for leaf in _leaves(term, within_sums) if isinstance(leaf, Field))
    return list(dict.fromkeys(names))


def sums_in(term: Term) -> list[Sum]:
    return [leaf for leaf in _leaves(term, within_sums=False) if isinstance(leaf, Sum)]


def positions_of(field: str, names: Collection[str]) -> list[str]:
    """Those of the names that are a position of a tuple, as `box.0` is of `box`."""
    return [name for name in names if re.fullmatch(rf"{re.escape(field)}\.[0-9]+", name)]


def with_positions(equation: Operation, names: Collection[str]) -> Operation:
    """The equation with a further term in each sum for each position that its fields have among these names."""

    def expanded(term: Sum) -> Term:
        tuples = {field: own for field in fields_in(term) if (own := positions_of(field, names))}
        positions = sorted({name.rpartition(".")[2] for own in tuples.values() for name in own}, key=int)
        if len(positions) > MAX_POSITIONS:
            raise SettingError(
                f"An equation sums {quoted(min(tuples))}, which has over {MAX_POSITIONS} numbered slots. "
                "Give its numbers as the items of a list."
            )
        total: Term = term
        for position in positions:
            renamed: dict[Term, Term] = {Field(field): Field(f"{field}.{position}") for field in tuples}
            total = Operation("+", total, Sum(_replaced(term.summand, renamed), is_position=True))
        return total

    sums: dict[Term, Term] = {term: expanded(term) for term in sums_in(equation)}
    return Operation("==", _replaced(equation.left, sums), _replaced(equation.right, sums))


def _replaced(term: Term, leaves: Mapping[Term, Term]) -> Term:
    if isinstance(term, Operation):
        return Operation(term.sign, _replaced(term.left, leaves), _replaced(term.right, leaves))
    return leaves.get(term, term)


def _leaves(term: Term, within_sums: bool) -> Iterator[Term]:
    pending = [term]
    while pending:
        match pending.pop():
            case Operation(_, left, right):
                pending += [right, left]
            case Sum(summand) if within_sums:
                pending.append(summand)
            case leaf:
                yield leaf


class _Parser:
    """Recursive descent, with a method for each rule of the grammar."""

    def __init__(self, text: str, tokens: list[str]) -> None:
        self._text = text
        self._tokens = tokens[::-1]  # The next one is the last.

    def equation(self) -> Operation:
        left = self._side()
        if not self._take("=="):
            self._refuse("+, -, *, / or ==")
        right = self._side()
        if self._tokens:
            self._refuse("+, -, *, / or its end")
        return Operation("==", left, right)

    def _side(self) -> Term:
        return self._joined(("+", "-"), self._product)

    def _product(self) -> Term:
        return self._joined(("*", "/"), self._factor)

    def _joined(self, signs: tuple[str, ...], operand: Callable[[], Term]) -> Term:
        term = operand()
        while sign := self._take(*signs):
            term = Operation(sign, term, operand())
        return term

    def _factor(self) -> Term:
        if self._take("-"):
            return Operation("*", Constant(-1), self._factor())
        if self._take("("):
            return self._enclosed()
        token = self._tokens[-1] if self._tokens else ""
        if _NUMBER.fullmatch(token) and math.isfinite(float(token)):
            return Constant(float(self._tokens.pop()))
        if not _NAME.fullmatch(token):
            self._refuse("a field or a finite number")
        self._tokens.pop()
        if not self._take("("):
            return Field(normal_name(token[1:-1] if token[0] in "'\"" else token))
        if token != "sum":
            raise SettingError(f"The equation {quoted(self._text)} calls {quoted(token)}. Its only function is sum.")
        return Sum(self._enclosed())

    def _enclosed(self) -> Term:
        inner = self._side()
        if not self._take(")"):
            self._refuse("a closing parenthesis")
        return inner

    def _take(self, *options: str) -> str | None:
        """Pass over the next token if it is one of these."""
        return self._tokens.pop() if self._tokens and self._tokens[-1] in options else None

    def _refuse(self, wanted: str) -> NoReturn:
        found = f"has {quoted(self._tokens[-1])}" if self._tokens else "ends"
        raise SettingError(
            f"The equation {quoted(self._text)} {found} where it needs {wanted}. A field's name must be in quotes if "
            "it begins with a digit, or has other signs than letters, digits, _ and dots."
        )
