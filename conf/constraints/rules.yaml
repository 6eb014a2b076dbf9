rules:
  _target_: sfvjax.constraints.from_yaml
  path: null  # a YAML list of rules
  encoding: ${data.encoding}
