_target_: sfvjax.evidence.Pooled
reliability: true
calibration: true
silence: true
redundancy: true
label_bias: true
shrinkage: 1.0
through_projection: true
priors: {}  # Set a field of sfvjax.evidence.Priors as in +evidence.priors.coincidence=0.001.
