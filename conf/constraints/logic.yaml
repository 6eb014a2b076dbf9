logic:
  _target_: sfvjax.constraints.Logic
  formulas: ???
  value: "yes"
