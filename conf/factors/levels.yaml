levels:
  _target_: sfvjax.factors.Levels
