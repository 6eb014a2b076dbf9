symmetric:
  _target_: sfvjax.constraints.Symmetric
  slot: ???
