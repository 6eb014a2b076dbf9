_target_: sfvjax.shapes.Records
