defaults:
  - default

template: |-
  Fuse conflicting claims into probabilities and decisions.

  Usage: python -m sfvjax.run [-m] [GROUP=OPTION ...] [KEY=VALUE ...]

  Examples:
    python -m sfvjax.run                                      # simulated claims
    python -m sfvjax.run data.path=claims.csv out=fused
    python -m sfvjax.run data.path=claims.csv preset=learned train.gold=gold.csv train.folds=5
    python -m sfvjax.run data=records data.path=replies data.types.total=money
    python -m sfvjax.run data=spans data.path=spans.csv data.gold=gold.csv
    python -m sfvjax.run data=clusters data.path=responses data.gold=key.conll
    python -m sfvjax.run -m loss=quadratic,huber,log          # a ranked sweep

  Groups (factors, constraints and metrics take lists, as in metrics=[f1,brier]):
  ${options:preset,data,grouping,evidence,factors,weights,loss,constraints,decision,metrics,engine,sweep}

  Keys:
    data.path    the claims: a file, a folder, a glob or a list
    data.context facts about the entities, such as each question or document
    data.gold    labels to score against
    train.gold   labels to fit on
    train.folds  how many folds to cross-validate with
    corrections  answers to keep, such as a download from report.html or a filled-in review.csv
    review.audit how many entities to draw at random into audit.csv
    estimate     a rate=VALUE, mean=true or win_rate with its interval, as in estimate.rate=yes estimate.by=system
    source_value true to measure what each source is worth; costs=FILE adds the best subsets
    plan         a budget=COST or accuracy=SHARE, with costs, fits plan.json; plan.path=FILE lists the next calls
    prior        a saved model.json to fit again on these claims
    model        a saved model.json to apply
    out          the folder for the results; default: a new one in outputs/

  --cfg job shows every key with its value, and --hydra-help shows Hydra's flags.
