_target_: sfvjax.types.Text
kind: null  # answers, or versions of one text such as transcripts; default: judge from the claims
similarity: null  # your own function of pairs of replies; default: their shared terms
