excludes:
  _target_: sfvjax.constraints.Excludes
  slot: ???
  other: ???
  value: null
  other_value: null
