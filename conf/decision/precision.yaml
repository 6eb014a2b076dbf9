_target_: sfvjax.decide.Precision
target: 0.9
distinct: false
confidence: null  # with train.gold, the chance that the target is promised with
