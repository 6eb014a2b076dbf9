_target_: sfvjax.types.Date
order: null  # mdy, dmy or ymd
