"""Value types, which read a slot's values as numbers, money, ordered levels, dates, free text or worked replies."""

from sfvjax.types.ordinal import Ordinal
from sfvjax.types.quantities import Date, Money, Number
from sfvjax.types.readings import ValueType
from sfvjax.types.replies.final import Final
from sfvjax.types.replies.similarity import Similarity, shared_terms
from sfvjax.types.replies.slots import ComparingType
from sfvjax.types.replies.text import Text

__all__ = [
    "ComparingType",
    "Date",
    "Final",
    "Money",
    "Number",
    "Ordinal",
    "Similarity",
    "Text",
    "ValueType",
    "shared_terms",
]
