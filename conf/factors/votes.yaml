votes:
  _target_: sfvjax.factors.Votes
