classes:
  _target_: sfvjax.factors.Classes
