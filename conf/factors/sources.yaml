sources:
  _target_: sfvjax.factors.Sources
