"""Items that a clustering labels as noise. Each is a cluster of its own."""

import polars as pl

from sfvjax._util.wording import quoted
from sfvjax.data.spelling import as_numbers, is_among
from sfvjax.errors import InputError
from sfvjax.io.clusters.clustering import name_of
from sfvjax.io.clusters.layout import ClusterLayout

_USUAL_NOISE = "-1"  # As DBSCAN and its relatives label it. They number their clusters from 0.
_NEGATIVE = r"^-[0-9]+$"


def with_noise_alone(rows: pl.DataFrame, layout: ClusterLayout) -> pl.DataFrame:
    """One side's rows, with a new id in place of each label that marks noise."""
    labels = rows["cluster"].unique()
    tokens = [_USUAL_NOISE] if layout.noise is None else [name_of(label) for label in layout.noise]
    noise = labels.filter(is_among(labels, pl.Series(tokens, dtype=pl.String)))
    if noise.is_empty():
        return rows
    is_noise = rows["cluster"].is_in(noise.implode())
    if layout.noise is None and is_noise.sum() > 1:
        _check_unsigned(labels, layout)
    own_id = pl.format("noise: {} {}", "document", "item")
    return rows.with_columns(cluster=pl.when(is_noise).then(own_id).otherwise("cluster"))


def _check_unsigned(labels: pl.Series, layout: ClusterLayout) -> None:
    """Among other negative labels, or as one of the two classes -1 and 1, it may well be a cluster."""
    numbers = labels.to_frame().select(as_numbers(pl.first())).to_series()
    others = numbers.filter(numbers != _USUAL_NOISE).unique().sort()
    signed = others if others.to_list() == ["1"] else others.filter(others.str.contains(_NEGATIVE))
    if len(signed):
        name = layout.setting("noise").strip("`")
        raise InputError(
            f"Beside the label {quoted(signed[0])}, the label -1 may mark noise or be a cluster. "
            f"List the labels that mark noise, as in {name}=[-1], or set {name}=[] if none does."
        )
