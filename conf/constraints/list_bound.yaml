list_bound:
  _target_: sfvjax.constraints.ListBound
  precision: null  # null: fitted on train.gold
