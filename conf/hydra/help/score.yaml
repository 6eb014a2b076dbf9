defaults:
  - default

template: |-
  Score slot fills or clusters against a key.

  Usage: python -m sfvjax.score [-m] key=FILE response=FILE [GROUP=OPTION ...] [KEY=VALUE ...]

  Examples:
    python -m sfvjax.score key=gold.csv response=fused/values.csv
    python -m sfvjax.score task=clusters key=key.conll response=system.conll
    python -m sfvjax.score -m key=gold.csv response=a.csv,b.csv    # a ranked sweep

  Groups (metrics takes a list, as in metrics=[f1,brier]):
  ${options:task,metrics,ace,sweep}

  Keys:
    key        the right answers
    response   the answers to score
    scoring.*  how answers match: anydoc, ignoreoffsets, nocase, answerable
    out        the folder for metrics.json; default: a new one in outputs/

  --cfg job shows every key with its value, and --hydra-help shows Hydra's flags.
