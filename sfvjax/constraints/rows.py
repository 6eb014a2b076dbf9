"""What constraints are written with: ways to find the candidates that a rule speaks of, and to make rows of them."""

import warnings
from collections.abc import Sequence

import numpy as np
import polars as pl
import scipy.sparse as sp
from numpy.typing import ArrayLike

from sfvjax._util.segments import ranks
from sfvjax._util.wording import first_few
from sfvjax.data.layout import SLOT
from sfvjax.data.spelling import normal_name
from sfvjax.errors import SettingError, SfvjaxWarning
from sfvjax.grouping.forms import symbols
from sfvjax.notes import Kind
from sfvjax.solver.linear import Linear
from sfvjax.types.readings import NO_TYPES, READING_COLUMNS, Types, parse_claimed_values, units_agree

_UNCLAIMED = -1  # Stands for a parent that is no candidate.
_SLOTS_NAMED = 10  # In a warning.


def implies(candidates: pl.DataFrame, premise: ArrayLike, conclusion: ArrayLike) -> Linear:
    """`x[premise[k]] <= x[conclusion[k]]` for each `k`.

    >>> implies(pl.DataFrame({"id": [0, 1, 2]}), premise=[0], conclusion=[2]).A.toarray()
    array([[ 1.,  0., -1.]])
    """
    left, right = _ids(premise), _ids(conclusion)
    if len(left) != len(right):
        raise SettingError(f"`implies` needs ids in pairs, but has {len(left)} and {len(right)} of them.")
    row = np.tile(np.arange(len(left)), 2)
    return Linear(_matrix(candidates, row, np.concatenate([left, right]), np.repeat([1, -1], len(left))), 0)


def sum_at_most(candidates: pl.DataFrame, ids: ArrayLike, group: ArrayLike, bound: float = 1) -> Linear:
    """For each distinct value in `group`, the `x` of the `ids` beside it sum to at most `bound`.

    >>> candidates = pl.DataFrame({"id": [0, 1, 2], "value": ["Acme", "Bolt", "Acme"]})
    >>> sum_at_most(candidates, candidates["id"], group=candidates["value"]).A.toarray()
    array([[1., 0., 1.],
           [0., 1., 0.]])
    """
    row = np.unique(np.asarray(group), return_inverse=True)[1]
    return Linear(_matrix(candidates, row, _ids(ids), np.ones(len(row))), bound)


def from_terms(candidates: pl.DataFrame, terms: pl.DataFrame) -> Linear:
    """`sum of sign * x[id] <= limit` for each `row` of a frame. `row` may be of any type; repeated terms add up."""
    row = ranks(terms["row"])
    limit = np.zeros(row.max(initial=-1) + 1)
    limit[row] = terms["limit"]
    return Linear(_matrix(candidates, row, _ids(terms["id"]), terms["sign"].to_numpy()), limit)


def exclusive_group(suffix: str = "") -> pl.Expr:
    """A number shared by candidates that exclude each other. `suffix` is that of the columns after a join."""
    alone = -1 - pl.col(f"id{suffix}")  # Negative, so that it is no slot's number.
    return pl.when(f"exclusive{suffix}").then(f"slot_id{suffix}").otherwise(alone).alias("group")


def consequences(candidates: pl.DataFrame, links: pl.DataFrame, rivals: pl.DataFrame) -> Linear:
    """Each child implies one of its possible parents in a target slot.

    Children that exclude each other share their parents. So for each set `P` of possible parents,

        sum of x over the children with no parent outside P  <=  sum of x over P.

    An unclaimed parent in `P` has whatever probability its rivals leave: `1 - sum of x over the rivals`. If it has no
    rivals, the row is dropped.

    Args:
        links: `id` of a child, `target` slot, and `parent`: a candidate there, or null for an unclaimed value.
        rivals: `id` and `slot_id` of the candidates that exclude any unclaimed value of their slot.
    """
    children = (
        links.with_columns(pl.col("parent").fill_null(_UNCLAIMED))
        .join(candidates.select("id", exclusive_group()), on="id")
        .group_by("group", "target", "id")
        .agg(parents=pl.col("parent").unique().sort())
    )
    parent_sets = children.drop("id").unique().sort("group", "target", "parents").with_row_index("row")
    parents = parent_sets.explode("parents", empty_as_null=False).rename({"parents": "parent"})
    covered_children = (
        children.with_columns(needed=pl.col("parents").list.len())
        .explode("parents", empty_as_null=False)
        .join(parents, left_on=["group", "target", "parents"], right_on=["group", "target", "parent"])
        .filter(pl.len().over("row", "id") == pl.col("needed"))
    )
    unclaimed = parents.filter(parent=_UNCLAIMED)
    their_rivals = unclaimed.join(rivals, left_on="target", right_on="slot_id")
    terms = pl.concat(
        [
            covered_children.select("row", "id", sign=1).unique(),
            parents.filter(pl.col("parent") != _UNCLAIMED).select("row", id="parent", sign=-1),
            their_rivals.select("row", "id", sign=1),
        ]
    )
    unopposed = unclaimed.join(their_rivals, on="row", how="anti")
    limit = pl.col("row").is_in(unclaimed["row"].implode()).cast(pl.Float64)
    return from_terms(candidates, terms.join(unopposed, on="row", how="anti").with_columns(limit=limit))


def conflicts(candidates: pl.DataFrame, pairs: pl.DataFrame) -> Linear:
    """`x[id] + x[other] <= 1` for each pair. Where the others exclude each other, one row sums them all."""
    groups = candidates.select(exclusive_group(), other="id")
    pairs = pairs.filter(pl.col("id") != pl.col("other")).join(groups, on="other")
    rows = pairs.with_columns(row=pl.struct("id", "group"))
    terms = pl.concat([rows.select("row", "id"), rows.select("row", id="other")]).unique()
    return from_terms(candidates, terms.with_columns(sign=1, limit=1))


def check_slots(*slots: object) -> None:
    for slot in slots:
        if not isinstance(slot, str):
            raise SettingError(f"A rule's slot must be a name, not {slot!r}. Put it in quotes.")


def is_named(slot: str) -> pl.Expr:
    """Whether a candidate's slot has this name."""
    return (pl.col("slot") == normal_name(slot)) | (pl.col("type") == normal_name(slot))


def in_slot(candidates: pl.DataFrame, slot: str) -> pl.DataFrame:
    """The candidates of one slot name, with a warning if there are none, since the name may be mistyped."""
    slot = normal_name(slot)
    found = candidates.filter(is_named(slot))
    if found.is_empty():
        known = first_few(candidates["slot"].unique().sort().to_list(), _SLOTS_NAMED)
        message = f"A rule names the slot {slot!r}, which no claim has. The claims have: {known}."
        warnings.warn(SfvjaxWarning(message, kind=Kind.NO_MATCH, subject=slot), stacklevel=2)
    return found


def shared_types(types: Types, slot: str, other: str) -> Types:
    """The types of two slots whose values are compared. One that has none is read as the other is."""
    own = {name: types[name] for name in map(normal_name, (slot, other)) if name in types}
    return {normal_name(name): value_type for value_type in own.values() for name in (slot, other)} | own


def by_spelling(candidates: pl.DataFrame, types: Types = NO_TYPES) -> pl.DataFrame:
    """A row for each spelling of each candidate, with that as its `value`, and with the columns of `with_names`."""
    spellings = candidates.drop("value").explode("spellings", empty_as_null=False).rename({"spellings": "value"})
    return with_names(spellings, types)


def with_names(rows: pl.DataFrame, types: Types) -> pl.DataFrame:
    """Rows of `entity`, `slot` and `value`, with the columns of their slot's type and a `name` to compare them by.

    The name is the type's reading, or else the text, in lower case. The `unit` of a text is its cased symbols.
    """
    read = parse_claimed_values(rows.select(*SLOT, "value", confidence=1), types).select(list(READING_COLUMNS))
    cased = pl.lit(symbols(rows["value"]).replace("", None))
    return rows.hstack(read).with_columns(
        name=pl.coalesce("reading", "value").str.to_lowercase(),
        unit=pl.when(pl.col("reading").is_null()).then(cased).otherwise("unit"),
    )


def same_values(wanted: pl.DataFrame, spellings: pl.DataFrame, on: Sequence[str]) -> pl.DataFrame:
    """Join two frames that have names, where they have one value. The columns of the spellings end in `_right`.

    A pair `is_closest` unless the slot has another spelling that is the wanted one exactly.
    """
    keys = [*on, "name"]
    pairs = wanted.with_row_index().join(spellings.rename(_right), left_on=keys, right_on=list(map(_right, keys)))
    pairs = pairs.filter(units_agree("unit_right"))
    is_exact = pl.col("value") == pl.col("value_right")
    return pairs.with_columns(is_closest=is_exact | ~is_exact.any().over("index", "slot_id_right")).drop("index")


def matching_values(candidates: pl.DataFrame, values: Sequence[object], types: Types) -> pl.DataFrame:
    """The candidates that a rule's values stand for, each with that value as its `name`, and with `is_closest`."""
    given = pl.Series("value", list(map(normal_name, values)), pl.String).to_frame()
    # Each value is its own entity, so that it is read alone.
    wanted = candidates.select("slot").unique().join(given, how="cross").with_columns(entity="value")
    pairs = same_values(with_names(wanted, types), by_spelling(candidates, types), on=["slot"])
    found = pairs.group_by(id="id_right", name="value").agg(pl.col("is_closest").any())
    return candidates.join(found, on="id", maintain_order="left")


def _ids(ids: ArrayLike) -> np.ndarray:
    return np.asarray(ids, np.intp).ravel()


def _matrix(candidates: pl.DataFrame, row: np.ndarray, ids: np.ndarray, entries: np.ndarray) -> sp.csr_array:
    if len(row) != len(ids) or ((ids < 0) | (ids >= len(candidates))).any():
        raise SettingError("A constraint's ids must come from the `id` column of all the candidates, one a term.")
    return sp.csr_array((entries.astype(float), (row, ids)), (row.max(initial=-1) + 1, len(candidates)))


def _right(column: str) -> str:
    return f"{column}_right"
