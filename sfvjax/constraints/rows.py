"""Ways to write rows of a `Linear` from the candidates' ids. The built-in constraints use them too."""

import numpy as np
import polars as pl
import scipy.sparse as sp
from numpy.typing import ArrayLike

from sfvjax.errors import SettingError
from sfvjax.solver.linear import Linear


def implies(candidates: pl.DataFrame, premise: ArrayLike, conclusion: ArrayLike) -> Linear:
    """`x[premise[k]] <= x[conclusion[k]]` for each `k`."""
    left, right = _ids(premise), _ids(conclusion)
    if len(left) != len(right):
        raise SettingError(f"`implies` needs ids in pairs, but has {len(left)} and {len(right)} of them.")
    row = np.tile(np.arange(len(left)), 2)
    return Linear(_matrix(candidates, row, np.concatenate([left, right]), np.repeat([1, -1], len(left))), 0)


def sum_at_most(candidates: pl.DataFrame, ids: ArrayLike, group: ArrayLike, bound: float = 1) -> Linear:
    """For each distinct value in `group`, the `x` of the `ids` beside it sum to at most `bound`."""
    row = np.unique(np.asarray(group), return_inverse=True)[1]
    return Linear(_matrix(candidates, row, _ids(ids), np.ones(len(row))), bound)


def from_terms(candidates: pl.DataFrame, terms: pl.DataFrame) -> Linear:
    """From a frame of `row`, `id`, `sign` and `limit`. `row` may be of any type; repeated terms add up."""
    row = terms["row"].rank("dense").to_numpy().astype(np.intp) - 1
    limit = np.zeros(row.max(initial=-1) + 1)
    limit[row] = terms["limit"]
    return Linear(_matrix(candidates, row, _ids(terms["id"]), terms["sign"].to_numpy()), limit)


def consequences(candidates: pl.DataFrame, links: pl.DataFrame, rivals: pl.DataFrame) -> Linear:
    """Each child implies one of its possible parents in a target slot.

    Args:
        links: `id` of a child, `target` slot, and `parent`: a candidate there, or null for an unclaimed value.
        rivals: `id` and `slot_id` of the candidates that exclude any unclaimed value of their slot.

    An unclaimed parent has whatever probability its rivals leave. Children that exclude each other share their
    parents: for each set of possible parents, the children with no parent outside it sum to at most the set.
    """
    sibling = pl.when("exclusive").then("slot_id").otherwise(-1 - pl.col("id")).alias("family")
    children = (
        links.with_columns(pl.col("parent").fill_null(-1))
        .join(candidates.select("id", sibling), on="id")
        .group_by("family", "target", "id")
        .agg(parents=pl.col("parent").unique().sort())
    )
    sets = children.drop("id").unique().sort("family", "target", "parents").with_row_index("row")
    members = sets.explode("parents", empty_as_null=False).rename({"parents": "parent"})
    within = (
        children.with_columns(needed=pl.col("parents").list.len())
        .explode("parents", empty_as_null=False)
        .join(members, left_on=["family", "target", "parents"], right_on=["family", "target", "parent"])
        .filter(pl.len().over("row", "id") == pl.col("needed"))
    )
    open_ = members.filter(parent=-1)
    against = open_.join(rivals, left_on="target", right_on="slot_id")
    terms = pl.concat(
        [
            within.select("row", "id", sign=1).unique(),
            members.filter(pl.col("parent") >= 0).select("row", id="parent", sign=-1),
            against.select("row", "id", sign=1),
        ]
    )
    unopposed = open_.join(against, on="row", how="anti")
    limit = pl.col("row").is_in(open_["row"].implode()).cast(pl.Float64)
    return from_terms(candidates, terms.join(unopposed, on="row", how="anti").with_columns(limit=limit))


def conflicts(candidates: pl.DataFrame, pairs: pl.DataFrame) -> Linear:
    """`id` and `other` are not both true. Where the others exclude each other, one row holds them all."""
    slots = candidates.select(other="id", family=pl.when("exclusive").then("slot_id").otherwise(-1 - pl.col("id")))
    pairs = pairs.filter(pl.col("id") != pl.col("other")).join(slots, on="other")
    rows = pairs.with_columns(row=pl.struct("id", "family"))
    terms = pl.concat([rows.select("row", "id"), rows.select("row", id="other")]).unique()
    return from_terms(candidates, terms.with_columns(sign=1, limit=1))


def spelled(candidates: pl.DataFrame) -> pl.DataFrame:
    """A row for each spelling of each candidate, in lower case, as `name`."""
    names = candidates.explode("spellings", empty_as_null=False).with_columns(
        name=pl.col("spellings").str.to_lowercase()
    )
    return names.drop("spellings").unique(["id", "name"], maintain_order=True)


def _ids(ids: ArrayLike) -> np.ndarray:
    return np.asarray(ids, np.intp).ravel()


def _matrix(candidates: pl.DataFrame, row: np.ndarray, ids: np.ndarray, entries: np.ndarray) -> sp.csr_array:
    if len(row) != len(ids) or ((ids < 0) | (ids >= len(candidates))).any():
        raise SettingError("A constraint's ids must come from the `id` column of all the candidates, one a term.")
    return sp.csr_array((entries.astype(float), (row, ids)), (row.max(initial=-1) + 1, len(candidates)))
