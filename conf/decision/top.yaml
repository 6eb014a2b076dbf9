_target_: sfvjax.decide.Top
