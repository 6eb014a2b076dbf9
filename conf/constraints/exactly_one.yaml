exactly_one:
  _target_: sfvjax.constraints.ExactlyOne
  slot: ???
  options: null
