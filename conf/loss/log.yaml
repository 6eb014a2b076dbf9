_target_: sfvjax.losses.Log
