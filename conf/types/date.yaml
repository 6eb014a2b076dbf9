_target_: sfvjax.types.Date
order: null  # mdy, dmy or ymd
language: null  # of the months' names besides English; default: any country's
