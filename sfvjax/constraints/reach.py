"""How far a rule reaches. Two slots *meet* if one entity has both, or if one's entity lies in the other's."""

import warnings
from collections.abc import Iterable, Sequence
from itertools import combinations, takewhile

import polars as pl

from sfvjax._util.wording import listed, quoted
from sfvjax.constraints.rows import is_named
from sfvjax.errors import SettingError, SfvjaxWarning
from sfvjax.notes import Kind

RECORD = pl.coalesce(pl.col("holders").list.first(), "entity")  # A candidate's outermost entity.
DEPTH = pl.col("holders").list.len()


def with_outer(rows: pl.DataFrame) -> pl.DataFrame:
    """For each `entity` among some candidates, a row with itself as `outer`, and one with each of its holders."""
    entities = rows.select("entity", outer="holders").unique("entity", maintain_order=True)
    holders = entities.explode("outer", empty_as_null=False)
    return pl.concat([entities.with_columns(outer="entity"), holders])


def facing(rows: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """Each row once for each entity that it may meet among the others, with that as its `entity`.

    A join on `entity` then gives all the pairs that a rule relates.
    """
    inward = with_outer(others).filter(pl.col("entity") != pl.col("outer")).select(entity="outer", met="entity")
    meetings = pl.concat([with_outer(rows).rename({"outer": "met"}), inward])
    return rows.join(meetings, on="entity", maintain_order="left_right").with_columns(entity="met").drop("met")


def sparing_optional_items(candidates: pl.DataFrame, links: pl.DataFrame) -> pl.DataFrame:
    """The links of `consequences`, such that a value implies nothing in an item that may not be there.

    The parent may then also be unclaimed, so the value still excludes the item's other values.
    """
    children = candidates.select("id", "optional_items")
    targets = candidates.select(target="slot_id", around_target="optional_items").unique("target")
    both = links.join(children, on="id").join(targets, on="target")
    spared = both.filter(pl.col("around_target") > pl.col("optional_items")).select("id", "target")
    return pl.concat([links, spared], how="diagonal")


def check_reach(candidates: pl.DataFrame, slot: str, other: str) -> None:
    """Refuse a rule between two slots that can never meet, and warn if the fields of items just happen not to."""
    refuse_separate_lists(candidates, (slot, other))
    if list_path(candidates, slot) or list_path(candidates, other):
        warn_if_apart(candidates, [slot], [other])


def refuse_separate_lists(candidates: pl.DataFrame, slots: Iterable[str]) -> None:
    paths = {slot: list_path(candidates, slot) for slot in slots}
    for (slot, path), (other, other_path) in combinations(paths.items(), 2):
        is_nested = path.startswith(other_path) or other_path.startswith(path)
        if not is_nested and _are_apart(candidates, [slot], [other]):
            raise separate_lists(slot, other)


def warn_if_apart(candidates: pl.DataFrame, slots: Sequence[str], others: Sequence[str]) -> None:
    if slots and others and _are_apart(candidates, slots, others):
        names = f"{listed(slots)} to {listed(others)}"
        message = f"A rule relates {names}, but no entity has both, so it has no effect. Check the slots' names."
        warnings.warn(SfvjaxWarning(message, kind=Kind.NO_MATCH, subject=names), stacklevel=2)


def list_path(candidates: pl.DataFrame, slot: str) -> str:
    """The path of the list whose items have a slot, such as `jobs.`, as far as their slots' names show it.

    It is empty for the slot of a record.
    """
    items = candidates.filter(is_named(slot), DEPTH > 0)
    if items.is_empty():
        return ""
    (depth,) = items.select(DEPTH.min()).row(0)
    names = candidates.join(items, on="entity", how="semi")["slot"].unique().to_list()
    # A name's last part is the field's own, unless the items are plain values, which take the name of their list.
    paths = [parts[: max(len(parts) - 1, depth)] for parts in (name.split(".") for name in names)]
    shared = takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))
    return "".join(f"{parts[0]}." for parts in shared)


def separate_lists(slot: str, other: str) -> SettingError:
    return SettingError(
        f"A rule relates {quoted(slot)} and {quoted(other)}, which lie in separate lists, so nothing says which of "
        "their items go together. Relate each to a field of the record or the item that holds both lists."
    )


def _are_apart(candidates: pl.DataFrame, slots: Sequence[str], others: Sequence[str]) -> bool:
    """Whether both sides have claims, and none of those meet."""
    sides = (candidates.filter(pl.any_horizontal(map(is_named, names))) for names in (slots, others))
    left, right = (side.select("entity", "holders") for side in sides)
    return bool(len(left) and len(right)) and facing(left, right).join(right, on="entity", how="semi").is_empty()
