"""Value types, which read a slot's values as numbers, money, ordered levels or dates."""

from sfvjax.types.ordinal import Ordinal
from sfvjax.types.quantities import Date, Money, Number
from sfvjax.types.readings import ValueType

__all__ = ["Date", "Money", "Number", "Ordinal", "ValueType"]
