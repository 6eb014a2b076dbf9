_target_: sfvjax.weights.from_table
path: null  # a table of source,weight and optionally slot
default: null  # for sources that it leaves out
encoding: ${data.encoding}
