facts:
  _target_: sfvjax.constraints.Facts
  path: null  # a table of entity,slot,value and optionally truth
