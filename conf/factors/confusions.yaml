confusions:
  _target_: sfvjax.factors.Confusions
