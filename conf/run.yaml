defaults:
  - common
  - _self_
  # The parts of the paper's method. Other presets override them, in Python too.
  - grouping: exact
  - evidence: by_claim
  - weights: uniform
  - loss: quadratic
  - constraints: [exclusion, list_bound]
  - decision: top
  - factors: [votes, sources, classes, confusions, levels]  # of pooled evidence
  - engine: local
  - metrics: [f1, brier, log_loss, calibration_error]
  - preset: paper  # but see default/auto.yaml
  - data: simulated  # It comes after the preset, which data=records overrides.
  - sweep: null
  - override hydra/help: run
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

data:
  shape: table  # which data= selects; or the import path of a shape of your own
  path: null  # a file, a folder, a glob or a list of them
  gold: null  # only for scoring
  context: null  # a table of facts about the entities, such as each one's question
  slots: null  # the slots to score: a slot list or query XML
  list_slots: []  # the list-valued slots of a table
  types: null  # the value types of slots, as in data.types.total=money
  scores: probability  # rank: use percentiles for a source whose scores are not in [0, 1]
  # The table's names for our columns, as in data.columns.source=model.
  columns: {source: null, entity: null, slot: null, value: null, confidence: null, sample: null, group: null, provenance: null}
  gold_columns: {entity: null, slot: null, value: null}  # the same for data.gold and train.gold, where they differ
  wide: false  # a column of values for each source
  sources: []  # the columns of a wide table that are sources; default: all
  header: null  # whether a wide file with no entity column begins with names; default: judge by its first row
  no_answer: []  # values that are no claim, such as -1
  where: null  # keep the rows that match, as in data.where.status=done
  encoding: null  # of the files that are not Unicode; default: detected
  hierarchy: null  # for the hierarchy constraint

train:
  gold: null  # labels to fit on
  path: null  # the claims that they belong to; default: data.path
  folds: 0  # cross-validate on train.gold, by entity

corrections: null  # answers to keep: a table like gold, a filled-in review.csv, or a list of those

review:
  slots: 100  # how many decisions the queue has, in review.csv and in the report
  audit: 0  # draw so many entities at random into audit.csv, to label for train.gold
  seed: 0  # of that draw

estimate:  # figures of the whole data set, for estimates.csv
  rate: null  # the value whose share is wanted, as in estimate.rate=yes
  mean: false  # the mean of numbers or levels
  win_rate: null  # the two verdicts, each with the column that names its winner: {A:system_A,B:system_B}
  slot: null  # one name or a list; default: all
  by: null  # columns of data.context, or slot
  gold: null  # labels for a random sample; default: train.gold
  confidence: 0.95
  against: null  # the group that the others are compared with
  width: null  # say how many more labels an interval so wide would take
  paired_by: null  # the column of data.context that says which entities share a question; default: question

source_value: false  # measure what each source is worth, by a fit without it
costs: null  # a table of source,cost or a dict: also find the best subset for each budget

plan:  # whom to ask next about each slot
  budget: null  # with costs: fit plan.json on these claims, for this mean cost of a slot
  accuracy: null  # or for the lowest budget that reaches this accuracy
  path: null  # a saved plan.json: answer from the claims so far, and list the next calls in next.csv

model: null  # a saved model.json to apply, instead of fitting
prior: null  # a saved model.json to fit again, starting from what it knows
