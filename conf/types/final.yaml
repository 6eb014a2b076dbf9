_target_: sfvjax.types.Final
pattern: null  # a regular expression for the final answer; default: the usual ways to state one
