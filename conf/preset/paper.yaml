# @package _global_
# The published method.
defaults:
  - override /grouping: exact
  - override /evidence: by_claim
  - override /weights: uniform
  - override /loss: quadratic
  - override /constraints: [exclusion, list_bound]
  - override /decision: top
