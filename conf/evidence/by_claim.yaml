_target_: sfvjax.evidence.ByClaim
