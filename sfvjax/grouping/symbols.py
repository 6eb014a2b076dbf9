"""Symbols whose case is part of their meaning, such as the `mW` that is not `MW`."""

from collections import Counter

import polars as pl

from sfvjax.grouping.patterns import change_matching, rewritten

# Each unit has only the prefixes in use. With all those of the SI, `3 PM` and `5 MM` would name units of their own.
_SI = ("m", "g", "s", "A", "Ah", "V", "W", "Wh", "J", "N", "Pa", "Hz", "\u03a9", "\u2126", "eV", "Bq", "L")
_PREFIXED = {
    ("p", "n", "\u00b5", "\u03bc", "m"): (*_SI, "M", "S", "T"),
    ("M",): (*_SI, "t"),
    ("P",): ("W", "Wh", "J"),
    ("k", "K", "M", "G", "T", "P", "Ki", "Mi", "Gi", "Ti"): ("b", "B", "bps", "Bps"),
    ("",): ("Pa", "Nm", "cal", "Cal", "bps", "Bps"),
}
_UNITS = [prefix + unit for prefixes, units in _PREFIXED.items() for prefix in prefixes for unit in units]
_NAMESAKES = Counter(unit.lower() for unit in _UNITS)
_UNIT = "|".join(unit for unit in _UNITS if _NAMESAKES[unit.lower()] > 1)
_NUMBER = r"(?:^|[^$€£¥₹0-9.,A-Za-z])[0-9.,]*[0-9]"  # Not an amount of money, after which m and M are both a million.
_FORMS = (
    rf"{_NUMBER} ?({_UNIT}|[mM])(?:$|[^A-Za-z])",
    rf"{_NUMBER} ([gGsStThHbBAÅ])(?:$|/)",  # Elsewhere these are letters, as in 221b and 12 S Main St.
    rf"^({_UNIT})(?:$|/)",
    r"(?:^| )(-[A-Za-z])(?:$| )",  # An option of a command.
    r"(\\[A-Za-z]+)",  # A command in LaTeX.
    # A chemical formula or an identifier: a word that mixes the cases after its first letter, and then has a digit.
    r"(?:^|[^A-Za-z0-9])([A-Za-z0-9]{0,30}(?:[A-Za-z0-9][A-Z][a-z]|[a-z][A-Z])[A-Za-z]{0,30}[0-9][A-Za-z0-9]*)",
)
HAS_SYMBOL = "|".join(_FORMS)
_ONLY_SYMBOLS = (
    (f"(?s).*?(?:{HAS_SYMBOL})|.+", "".join(f"${group + 1}" for group in range(len(_FORMS)))),
    ("K(b|B)", "k$1"),
)


def symbols(texts: pl.Series) -> pl.Series:
    """Each text's symbols end to end, in their own case. A unit in a case that names none, as in `5 mw`, is no symbol.

    >>> symbols(pl.Series(["5 mW", "5 MW", "5 mw", "2 Mb/s", "CoCl2", "London"])).to_list()
    ['mW', 'MW', '', 'Mb', 'CoCl2', '']
    """
    return change_matching(rewritten(texts, _ONLY_SYMBOLS), r"[^\x00-\x7f]", lambda some: some.str.normalize("NFKC"))
