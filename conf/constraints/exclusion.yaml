exclusion:
  _target_: sfvjax.constraints.Exclusion
