inverse:
  _target_: sfvjax.constraints.Inverse
  slot: ???
  other: ???
