_target_: sfvjax.decide.ExpectedF
beta: 1.0
distinct: false
