sources:
  _target_: sfvjax.factors.Sources
  skew: 3.0
