grouping:
  _target_: sfvjax.metrics.clusters.grouping.grouping
  _partial_: true
