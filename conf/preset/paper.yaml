# @package _global_
# The published method.
defaults:
  - override /weights: uniform
  - override /loss: quadratic
  - override /constraints: [exclusion, list_bound]
  - override /decision: top
