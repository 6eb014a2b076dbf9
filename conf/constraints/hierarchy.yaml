hierarchy:
  _target_: sfvjax.constraints.Hierarchy
  path: ${data.hierarchy}
  chains: null  # such as [[town,region]]; null: slots named after city, state and country
  slots: null  # the slots whose values may lie within each other
