# @package _global_
defaults:
  - /ace: default

task: clusters
level: null  # within, cross or documents; null: documents for WePS, otherwise within
linked: false  # the normalisation variant: cluster ids name a fixed list of entities
singletons: true
match: exact  # or head, for CoNLL-U
zeros: dependency  # or position: how mentions of CoNLL-U's empty nodes match
columns: {item: null, cluster: null, document: null, score: null}  # your names for them
key_field: null  # the column of a table, or the field of a JSON document, that has its clusters
response_field: null
noise: null  # the labels whose items each stand alone; null: -1
partial_key: false  # score only the items that the key has
alpha: 0.5  # the weight of precision in the F-measures for documents
similarity: null  # for CEAF: {_target_: module.function, _partial_: true}
cluster_metrics: {}  # your own, by name: {mine: {_target_: module.function, _partial_: true}}
by_document: false
bootstrap: 0  # resamples for intervals, and for a paired test among several responses
