_target_: sfvjax.decide.Threshold
single: 0.5
list: 0.5
distinct: false
