"""Propositional formulas over named events. They are parsed into a tree, and never run as code.

From the loosest to the tightest:

    equivalence = implication [("==" | "<->" | "iff") implication]
    implication = disjunction [("->" | "implies") implication]
    disjunction = conjunction {"or" conjunction}
    conjunction = negation {"and" negation}
    negation    = "not" negation | "(" equivalence ")" | name | quoted name
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import NoReturn

import numpy as np

from sfvjax.data.spelling import normal_name
from sfvjax.errors import SettingError

_TOKEN = re.compile(r"""==|<->|->|"[^"]+"|'[^']+'|\w+|\S""")
_NAME = re.compile(r"""(["']).+\1|\w+""", re.DOTALL)
_IFF, _IMPLIES = ("==", "<->", "iff"), ("->", "implies")
_KEYWORDS = {*_IFF, *_IMPLIES, "or", "and", "not"}
_TRUTH: dict[str, Callable[..., np.ndarray]] = {
    "iff": np.equal,
    "implies": lambda premise, conclusion: ~premise | conclusion,
    "or": lambda *operands: reduce(np.logical_or, operands),
    "and": lambda *operands: reduce(np.logical_and, operands),
    "not": np.logical_not,
}


@dataclass(frozen=True)
class Compound:
    """A connective, which is a key of `_TRUTH`, with its operands."""

    connective: str
    operands: tuple["Formula", ...]


Formula = str | Compound  # A text is the name of an event.


def parse(text: str) -> Formula:
    """The tree of a formula, or a `SettingError` that says where it goes wrong."""
    try:
        return _Parser(text).whole()
    except RecursionError:
        raise SettingError(f"The formula that begins {text[:40]!r} is nested too deeply.") from None


def events(formula: Formula) -> Iterator[str]:
    if isinstance(formula, str):
        yield formula
    else:
        for operand in formula.operands:
            yield from events(operand)


def holds(formula: Formula, truth: Mapping[str, np.ndarray]) -> np.ndarray:
    """bool[worlds], from that of each event."""
    if isinstance(formula, str):
        return truth[formula]
    return _TRUTH[formula.connective](*[holds(operand, truth) for operand in formula.operands])


class _Parser:
    """Recursive descent, with a method for each rule of the grammar."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = _TOKEN.findall(text)[::-1]  # The next one is the last.

    def whole(self) -> Formula:
        formula = self._equivalence()
        if self._tokens:
            self._refuse("and, or, -> or ==")
        return formula

    def _equivalence(self) -> Formula:
        left = self._implication()
        if not self._take(*_IFF):
            return left
        right = self._implication()
        if self._take(*_IFF):
            raise SettingError(f"The formula {self._text!r} chains equivalences, which is ambiguous. Add parentheses.")
        return Compound("iff", (left, right))

    def _implication(self) -> Formula:
        premise = self._joined("or", self._conjunction)
        return Compound("implies", (premise, self._implication())) if self._take(*_IMPLIES) else premise

    def _conjunction(self) -> Formula:
        return self._joined("and", self._negation)

    def _joined(self, connective: str, operand: Callable[[], Formula]) -> Formula:
        operands = [operand()]
        while self._take(connective):
            operands.append(operand())
        return Compound(connective, tuple(operands)) if len(operands) > 1 else operands[0]

    def _negation(self) -> Formula:
        if self._take("not"):
            return Compound("not", (self._negation(),))
        if self._take("("):
            inner = self._equivalence()
            if not self._take(")"):
                self._refuse("a closing parenthesis")
            return inner
        name = _NAME.fullmatch(self._tokens[-1]) if self._tokens else None
        if name is None or name[0] in _KEYWORDS:
            self._refuse("the name of a slot")
        self._tokens.pop()
        return normal_name(name[0][1:-1] if name[1] else name[0])

    def _take(self, *options: str) -> bool:
        """Pass over the next token if it is one of these."""
        found = bool(self._tokens) and self._tokens[-1] in options
        if found:
            self._tokens.pop()
        return found

    def _refuse(self, wanted: str) -> NoReturn:
        found = f"has {self._tokens[-1]!r}" if self._tokens else "ends"
        raise SettingError(
            f"The formula {self._text!r} {found} where it needs {wanted}. "
            "A slot's name must be in quotes if it has other signs than letters, digits and _."
        )
