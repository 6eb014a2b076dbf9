order:
  _target_: sfvjax.constraints.Order
  before: ???
  after: ???
  strict: false
