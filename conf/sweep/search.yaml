# @package _global_
# Search the ranges on the command line for the best cross-validated F1. Needs the `optuna` extra.
defaults:
  - override /hydra/sweeper: optuna

hydra:
  mode: MULTIRUN
  sweeper:
    direction: maximize
    storage: null  # in memory: the Optuna that this sweeper pins fails with SQLite
    n_trials: 20
    n_jobs: 1  # trials proposed at a time
    sampler:
      seed: 0
