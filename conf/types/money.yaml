_target_: sfvjax.types.Money
currency: null  # of the amounts that name none
tolerance: null  # default: 0
decimal: null  # "." or ","; default: a point, unless the currency tells otherwise
