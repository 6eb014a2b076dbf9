_target_: sfvjax.evidence.Pooled
reliability: true
calibration: true
silence: true
redundancy: true
label_bias: true
