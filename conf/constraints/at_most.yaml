at_most:
  _target_: sfvjax.constraints.AtMost
  slot: ???
  k: ???
