_target_: sfvjax.losses.Quadratic
