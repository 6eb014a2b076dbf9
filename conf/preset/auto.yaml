# @package _global_
# Our best, with labels or without.
defaults:
  - override /grouping: spellings
  - override /evidence: pooled
  - override /weights: uniform
  - override /loss: quadratic
  - override /constraints: [exclusion]
  - override /decision: expected_f
