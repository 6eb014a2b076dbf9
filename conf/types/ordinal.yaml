_target_: sfvjax.types.Ordinal
levels: []  # from the lowest to the highest; default: the values are numbers
