"""The marks that a model puts around an answer: Markdown's emphasis and code ticks, and LaTeX's boxes."""

import polars as pl

from sfvjax.grouping.text import rewritten

_DEEPEST_BRACES = 6  # A pattern cannot count, so it has a level for each.


def _braced(depth: int) -> str:
    """A pattern for text whose braces are balanced."""
    return r"[^{}]*" if depth == 0 else rf"(?:[^{{}}]|\{{{_braced(depth - 1)}\}})*"


BOX = rf"\\(?:boxed|fbox) ?\{{\s*({_braced(_DEEPEST_BRACES)})\}}"
# Emphasis begins and ends with a word, so a product such as 2*3*4 and a power such as x**2 have none.
_BEFORE, _AFTER = r"(^|[^A-Za-z0-9*_)\\])", r"($|[^A-Za-z0-9*_(])"
_RULES = (
    (r"(?s)^```[a-z]*\n\s*(.*?)\s*```$", "$1"),
    (r"`+([^`\n]+)`+", "$1"),
    (rf"\$+\s*{BOX}\s*\$+|\\[(\[]\s*{BOX}\s*\\[)\]]|{BOX}", "$1$2$3"),
    (r"^\\(?:text|textbf|mathrm|mathbf) ?\{([^{}]*)\}$", "$1"),
    # The next two come twice, for emphasis within emphasis and for matches that overlap.
    *[(rf"{_BEFORE}\*{{1,3}}([^*\s](?:[^*\n]*[^*\s])?)\*{{1,3}}{_AFTER}", "$1$2$3")] * 2,
    *[(rf"{_BEFORE}_([^_\s](?:[^_\n]*[^_\s])?)_{_AFTER}", "$1$2$3")] * 2,
    (rf"{_BEFORE}__([^_\n]*[^_a-z\n][^_\n]*)__{_AFTER}", "$1$2$3"),  # Python's __init__ is a name.
)
MAYBE_MARKUP = r"[*`]|(?:^|[^A-Za-z0-9])_|\\(?:boxed|fbox|text|math)"


def without_markup(texts: pl.Series) -> pl.Series:
    r"""The texts as they would be shown.

    >>> without_markup(pl.Series(["**D**", r"$\boxed{\frac{1}{2}}$", "Use `ls`.", "2*3*4"])).to_list()
    ['D', '\\frac{1}{2}', 'Use ls.', '2*3*4']
    """
    return rewritten(texts, _RULES, containing=MAYBE_MARKUP)
