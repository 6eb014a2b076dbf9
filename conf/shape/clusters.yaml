_target_: sfvjax.shapes.Clusters
