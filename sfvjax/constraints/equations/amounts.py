"""Arithmetic on amounts, which are float[..., 2]: a number, and the code of its currency.

An empty amount adds nothing to a sum, and makes a product or a quotient empty. A value that is no number, and a
division by zero, are invalid, and so is all that is computed from them.
"""

from collections.abc import Callable

import numpy as np

NO_CURRENCY, MIXED = 0, -1  # Each currency has a positive code.
EMPTY, INVALID = np.nan, np.inf  # In place of the number.
_DIGITS = 15  # A float holds so many decimal digits exactly.
_MOST_DECIMALS = 300  # Keeps a power of ten finite.
_ROUNDING = 1e-14  # As a share of the sides, for the error that quotients leave in a sum.


def constant(number: float, *shape: int) -> np.ndarray:
    return np.broadcast_to([float(number), NO_CURRENCY], (*shape, 2))


def only_where(is_kept: np.ndarray, amount: np.ndarray) -> np.ndarray:
    """The amounts, made empty outside a mask."""
    return np.where(is_kept[..., None], amount, constant(EMPTY))


def add(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The sum is rounded to the digits that its terms hold, so that equal decimal sums are equal floats."""
    one, other = (np.where(is_empty(side), 0, side[..., 0]) for side in (left, right))
    with np.errstate(all="ignore"):
        whole_digits = np.floor(np.log10(np.maximum(abs(one), abs(other)))) + 1
        scale = 10 ** np.minimum(_DIGITS - whole_digits, _MOST_DECIMALS)
        total = np.round((one + other) * scale) / scale
    are_alike = (left[..., 1] == right[..., 1]) | (left[..., 1] == NO_CURRENCY) | (right[..., 1] == NO_CURRENCY)
    currency = np.where(are_alike, np.maximum(left[..., 1], right[..., 1]), MIXED)
    return only_where(~(is_empty(left) & is_empty(right)), _result(total, currency, left, right))


def subtract(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return add(left, right * np.array([-1, 1]))


def multiply(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The product has the currency of the one factor that has any."""
    has_one = (left[..., 1] == NO_CURRENCY) | (right[..., 1] == NO_CURRENCY)
    with np.errstate(all="ignore"):
        product = left[..., 0] * right[..., 0]
    currency = np.where(has_one, left[..., 1] + right[..., 1], NO_CURRENCY)
    return only_where(~is_empty(left) & ~is_empty(right), _result(product, currency, left, right))


def divide(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The quotient has a currency only if the divisor has none."""
    with np.errstate(all="ignore"):
        quotient = left[..., 0] / right[..., 0]
    currency = np.where(right[..., 1] == NO_CURRENCY, left[..., 1], NO_CURRENCY)
    return only_where(~is_empty(left) & ~is_empty(right), _result(quotient, currency, left, right))


OPERATIONS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "+": add,
    "-": subtract,
    "*": multiply,
    "/": divide,
}


def is_empty(amount: np.ndarray) -> np.ndarray:
    return np.isnan(amount[..., 0])


def are_close(left: np.ndarray, right: np.ndarray, tolerance: float, is_share: bool) -> np.ndarray:
    """Whether both are valid numbers, within a tolerance or within that share of the larger."""
    size = np.maximum(abs(left[..., 0]), abs(right[..., 0]))
    is_valid = np.isfinite(size)
    size = np.where(is_valid, size, 0)
    allowed = (tolerance * size if is_share else tolerance) + _ROUNDING * size
    return is_valid & (abs(subtract(left, right)[..., 0]) <= allowed)


def share_a_currency(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return add(left, right)[..., 1] != MIXED


def _result(number: np.ndarray, currency: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """An amount that is invalid or mixed if either operand is."""
    is_valid = np.isfinite(number) & ~np.isinf(left[..., 0]) & ~np.isinf(right[..., 0])
    is_mixed = (left[..., 1] == MIXED) | (right[..., 1] == MIXED)
    return np.stack([np.where(is_valid, number, INVALID), np.where(is_mixed, MIXED, currency)], axis=-1)
