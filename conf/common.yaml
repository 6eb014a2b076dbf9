# What both commands share.
out: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}

scoring:
  anydoc: false  # ignore provenance
  ignoreoffsets: false  # compare only the documents of a provenance
  nocase: false  # ignore the case of values
  answerable: false  # score only the slots that have an answer, by string

# The commands write their own folder, and only when they succeed.
hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${out}
  callbacks:
    sweep:
      _target_: sfvjax.cli.sweep.Starter
