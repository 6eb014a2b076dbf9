# @package _global_
# Our best without labels.
defaults:
  - override /grouping: spellings
  - override /evidence: pooled
  - override /weights: uniform
  - override /loss: quadratic
  - override /constraints: [exclusion]
  - override /decision: expected_f
