_target_: sfvjax.shapes.Kbp
