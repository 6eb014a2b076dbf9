# @package _global_
# The same model as auto, under the log loss. It needs train.gold.
defaults:
  - override /grouping: spellings
  - override /evidence: learned
  - override /weights: uniform
  - override /loss: log
  - override /constraints: [exclusion]
  - override /decision: expected_f
