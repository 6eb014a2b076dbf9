implies:
  _target_: sfvjax.constraints.Implies
  slot: ???
  other: ???
  value: null
  other_value: null
