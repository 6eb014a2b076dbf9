_target_: sfvjax.decide.Precision
target: 0.9
distinct: true
