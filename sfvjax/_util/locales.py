"""Babel's locales, which hold Unicode's data on currencies and dates. Only a run that needs one loads it."""

from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from babel import Locale

_OFFICIAL = ("official", "de_facto_official")


@cache
def locale(name: str) -> "Locale | None":
    """The locale called `de` or `pt_BR`, or None if there is none."""
    import babel

    try:
        return babel.Locale.parse(name)
    except (ValueError, babel.UnknownLocaleError):
        return None


def global_table(table: Any) -> Any:
    """One of the tables that hold for all locales."""
    from babel.core import get_global

    return get_global(table)


@cache
def official_languages() -> tuple[str, ...]:
    """The official languages of all countries, about a hundred. Loading them all takes about half a second."""
    spoken = (entry for languages in global_table("territory_languages").values() for entry in languages.items())
    return tuple(sorted({language for language, use in spoken if use["official_status"] in _OFFICIAL}))
