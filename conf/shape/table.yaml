_target_: sfvjax.shapes.Table
