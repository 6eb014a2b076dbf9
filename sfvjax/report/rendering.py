"""Fill the templates. Every plot is a macro in `templates/plots.html`, and users' text is always escaped."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import jinja2

from sfvjax._util.wording import shortened

MOST_CHARACTERS = 60
_LONGEST_LABEL = 90
_ILLEGAL_IN_XML = r"[\x00-\x1f\ufffe\uffff]"


def fill(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def bar_chart(title: str, bars: Sequence[tuple[str, float | str]]) -> str:
    """An SVG file with a bar on a scale of 0 to 1 for each label, or a word in its place."""
    labelled = [(shortened(re.sub(_ILLEGAL_IN_XML, " ", label), _LONGEST_LABEL), value) for label, value in bars]
    plots: Any = _environment().get_template("plots.html").module
    return str(plots.bar_chart(title, labelled))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sfvjax.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(short=_short, ends=_ends, decimal=_decimal, whole="{:,}".format)
    return environment


def _short(text: str, limit: int = MOST_CHARACTERS) -> str:
    return shortened(text, limit)


def _ends(text: str, limit: int) -> str:
    """Names of sources often differ only in their last part, so the middle goes."""
    return text if len(text) <= limit else f"{text[: (limit - 1) // 2]}\N{HORIZONTAL ELLIPSIS}{text[-(limit // 2) :]}"


def _decimal(number: float | None, places: int = 3) -> str:
    return "\N{EN DASH}" if number is None else f"{number:z.{places}f}"
