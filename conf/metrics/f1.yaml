f1:
  _target_: sfvjax.metrics.evaluation.f1
  _partial_: true
