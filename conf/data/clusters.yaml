# Clusterings: a file or a folder for each source, or one table with a column of sources.
defaults:
  - override /preset@_global_.preset: auto

shape: clusters
path: null
level: within  # or cross, where cluster ids hold across the documents
singletons: null  # keep the clusters of one item; null: yes, unless the items are spans and no source has any
columns: {item: null, cluster: null, document: null}
response_field: null  # the field of a JSON document that has its clusters
key_field: null  # likewise in data.gold
noise: null  # a label, such as -1, whose items each stand alone
partial_key: false  # score only the items that data.gold has
