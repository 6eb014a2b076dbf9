"""Value types, which read a slot's values as numbers, money, ordered levels or dates."""

from sfvjax.types.date import Date
from sfvjax.types.numbers import Money, Number
from sfvjax.types.ordinal import Ordinal
from sfvjax.types.protocol import ValueType

__all__ = ["Date", "Money", "Number", "Ordinal", "ValueType"]
