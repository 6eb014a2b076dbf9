log_loss:
  _target_: sfvjax.metrics.evaluation.log_loss
  _partial_: true
