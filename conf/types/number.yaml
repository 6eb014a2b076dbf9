_target_: sfvjax.types.Number
tolerance: null  # an amount, or a share such as 1%; default: estimate it from the claims
decimal: null  # "." or ","; default: a point, unless the currency tells otherwise
