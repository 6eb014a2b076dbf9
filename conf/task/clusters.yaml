# @package _global_
defaults:
  - /ace: default

task: clusters
level: null  # within, cross or documents; null: documents for WePS, otherwise within
linked: false  # the normalisation variant: cluster ids name a fixed list of entities
singletons: true
match: exact  # or head, for CoNLL-U
alpha: 0.5  # the weight of precision in the F-measures for documents
similarity: null  # for CEAF: {_target_: module.function, _partial_: true}
cluster_metrics: {}  # your own, by name: {mine: {_target_: module.function, _partial_: true}}
by_document: false
bootstrap: 0  # resamples for intervals, and for a paired test among several responses
