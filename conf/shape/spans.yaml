_target_: sfvjax.shapes.Spans
