"""A user's aliases, as a map between normal forms."""

from collections.abc import Callable, Mapping

import polars as pl

from sfvjax.errors import SettingError


def alias_targets(aliases: Mapping[str, str], normal: Callable[[pl.Series], pl.Series]) -> dict[str, str]:
    """For the normal form of each alias, the normal form at the end of its chain of aliases."""
    keys, values = (normal(pl.Series("value", list(side), pl.String)) for side in (aliases, aliases.values()))
    targets: dict[str, str] = {}
    first: dict[str, str] = {}
    for alias, key, value in zip(aliases, keys, values, strict=True):
        if key == value:
            continue
        if targets.setdefault(key, value) != value:
            raise SettingError(
                f"The aliases {first[key]!r} and {alias!r} are spellings of one another, but have different values. "
                "Remove one, or give a grouping.key that tells them apart."
            )
        first.setdefault(key, alias)
    for key in targets:
        chain = set()
        while targets.get(key, key) != key and key not in chain:
            chain.add(key)
            key = targets[key]
        targets.update(dict.fromkeys(chain, key))
    return targets
