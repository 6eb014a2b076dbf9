defaults:
  - common
  - _self_
  - task: slots
  - metrics: [f1, brier, log_loss, calibration_error]
  - sweep: null
  - override hydra/help: score
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

key: null
response: null
encoding: null  # of the files that are not Unicode; default: detected
