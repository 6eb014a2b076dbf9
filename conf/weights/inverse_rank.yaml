_target_: sfvjax.weights.InverseRank
reciprocal: false  # true: 1 / rank
by_slot: false
