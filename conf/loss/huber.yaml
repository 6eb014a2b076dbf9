_target_: sfvjax.losses.Huber
delta: 0.1
