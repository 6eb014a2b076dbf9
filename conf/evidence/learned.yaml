defaults:
  - pooled
  - _self_

_target_: sfvjax.evidence.Learned
shrinkage: 1.0
through_projection: true
