votes:
  _target_: sfvjax.factors.Votes
  most_trust: 5.0
