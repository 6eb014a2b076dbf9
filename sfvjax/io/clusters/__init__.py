"""Read one clustering. `sfvjax.metrics.clusters.pairing` matches it with another."""
