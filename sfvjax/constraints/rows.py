"""Ways to write rows of a `Linear` from the candidates' ids. The built-in constraints use them too."""

import numpy as np
import polars as pl
import scipy.sparse as sp
from numpy.typing import ArrayLike

from sfvjax.errors import SettingError
from sfvjax.solver.linear import Linear

_UNCLAIMED = -1  # Stands for a parent that is no candidate.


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
    row = terms["row"].rank("dense").to_numpy().astype(np.intp) - 1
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


def _ids(ids: ArrayLike) -> np.ndarray:
    return np.asarray(ids, np.intp).ravel()


def _matrix(candidates: pl.DataFrame, row: np.ndarray, ids: np.ndarray, entries: np.ndarray) -> sp.csr_array:
    if len(row) != len(ids) or ((ids < 0) | (ids >= len(candidates))).any():
        raise SettingError("A constraint's ids must come from the `id` column of all the candidates, one a term.")
    return sp.csr_array((entries.astype(float), (row, ids)), (row.max(initial=-1) + 1, len(candidates)))
