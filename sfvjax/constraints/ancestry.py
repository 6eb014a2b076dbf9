"""Walk a hierarchy from the candidates up to their nearest claimed ancestors."""

import numpy as np
import polars as pl
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from sfvjax.errors import InputError
from sfvjax.io.tables import TableLike, read_hierarchy


def load(source: TableLike) -> pl.DataFrame:
    """`node`, its `name` in lower case, and the node `above` it, or null. A node may have several rows."""
    rows = read_hierarchy(source)
    own_parent = (pl.col("id") == pl.col("parent")) & (pl.col("id") == pl.col("name"))
    ids = pl.Enum(rows["id"].unique().sort())
    tree = rows.select(
        node=pl.col("id").cast(ids).to_physical().cast(pl.Int64),
        name=pl.col("name").str.to_lowercase(),
        # In a table of names, "New York, New York" tells nothing that a value's name could show.
        above=pl.when(~own_parent).then("parent").cast(ids).to_physical().cast(pl.Int64),
    )
    edges = tree.drop_nulls("above")
    looped = in_cycle(edges["node"].to_numpy(), edges["above"].to_numpy())
    if looped.any():
        members = ids.categories.gather(edges["node"].filter(looped).unique().sort().head(8))
        name = source if isinstance(source, str) else getattr(source, "name", "The hierarchy")
        raise InputError(
            f"{name}: these nodes are their own ancestors: {', '.join(members)}. Break the cycle. If one name "
            "stands for several nodes, give each an id, in a table of id,name,parent."
        )
    return tree


def in_cycle(child: np.ndarray, parent: np.ndarray) -> np.ndarray:
    """bool[edges]: whether an edge lies on a cycle."""
    size = max(child.max(initial=0), parent.max(initial=0)) + 1
    _, part = connected_components(
        sp.csr_array((np.ones(len(child)), (child, parent)), (size, size)), connection="strong"
    )
    return part[child] == part[parent]


def nearest(tree: pl.DataFrame, starts: pl.DataFrame, claimed: pl.DataFrame) -> pl.DataFrame:
    """For each way up from a candidate, the first other candidate that it meets in a target slot.

    Args:
        starts: `id`, `target` slot, and a `node` that the candidate may stand for.
        claimed: `id`, `slot_id` and `node` of the candidates that can be met.

    Returns:
        `id`, `target`, `parent` (null for a way that meets none) and the `steps` to it.
    """
    meets = claimed.select("node", target="slot_id", parent="id")
    found, front, steps = [], starts.select("id", "target", "node"), 0
    while True:
        met = front.join(meets, on=["target", "node"]).filter(pl.col("id") != pl.col("parent"))
        up = front.join(met, on=["id", "target", "node"], how="anti").join(tree.drop("name"), on="node")
        ends = up.filter(pl.col("above").is_null()).rename({"above": "parent"})
        found += [frame.select("id", "target", "parent", steps=steps) for frame in (met, ends)]
        front, steps = up.drop_nulls("above").select("id", "target", node="above").unique(), steps + 1
        if front.is_empty():
            return pl.concat(found).group_by("id", "target", "parent").min()
