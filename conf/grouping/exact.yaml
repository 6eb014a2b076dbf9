_target_: sfvjax.grouping.Exact
