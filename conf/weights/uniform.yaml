_target_: sfvjax.weights.Uniform
