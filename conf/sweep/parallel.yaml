# @package _global_
# Jobs side by side, each in its own process. Needs the `joblib` extra.
defaults:
  - override /hydra/launcher: joblib

hydra:
  mode: MULTIRUN
  launcher:
    n_jobs: 2  # each job holds its own copy of the claims, and uses several cores
