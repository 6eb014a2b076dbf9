_target_: sfvjax.weights.QuadraticPenalty
by_slot: false
