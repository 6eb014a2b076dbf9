defaults:
  - pooled
  - _self_

_target_: sfvjax.evidence.Learned
