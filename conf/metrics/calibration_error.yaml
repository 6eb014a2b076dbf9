calibration_error:
  _target_: sfvjax.metrics.evaluation.calibration_error
  _partial_: true
  bins: 10
