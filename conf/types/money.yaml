_target_: sfvjax.types.Money
currency: null  # of the amounts that name none
tolerance: null
decimal: .
