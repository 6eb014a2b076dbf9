"""Fuse conflicting claims from many systems into coherent probabilities.

Names are imported on first use, so that scoring needs no JAX and `solve` needs no Polars.
"""

from sfvjax._util.lazy import exports

__all__, __getattr__, __dir__ = exports(
    __name__,
    {
        "sfvjax.pipeline.aggregation": ["aggregate"],
        "sfvjax.pipeline.cross_validation": ["cross_validate"],
        "sfvjax.metrics.clusters.api": ["compare_clusters", "score_clusters"],
        "sfvjax.pipeline.result": ["Result"],
        "sfvjax.solver": ["Solution", "solve"],
        "sfvjax.metrics.slots": ["score_slots"],
    },
    modules=["constraints", "decide", "errors", "evidence", "grouping", "losses", "metrics", "testing", "weights"],
)
