equation:
  _target_: sfvjax.constraints.Equation
  formula: ???  # such as total == sum(lines.amount) + tax
  tolerance: 0.01  # an amount, or a share such as 1%
  any_currency: false
