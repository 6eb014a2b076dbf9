no_overlap:
  _target_: sfvjax.constraints.NoOverlap
  nested: ${oc.select:data.nested,null}
