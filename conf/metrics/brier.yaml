brier:
  _target_: sfvjax.metrics.evaluation.brier
  _partial_: true
