# @package _global_
# Our best with train.gold.
defaults:
  - override /grouping: spellings
  - override /evidence: learned
  - override /weights: uniform
  - override /loss: log
  - override /constraints: [exclusion]
  - override /decision: expected_f
