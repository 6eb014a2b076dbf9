# Tables of spans, or tags for each token.
defaults:
  - override /preset@_global_.preset: auto
  - override /grouping@_global_.grouping: exact
  - override /constraints@_global_.constraints: [no_overlap]

shape: spans
path: null
nested: null  # a span may lie within another
exhaustive: null  # whether the sources try to mark every span; null: judge by how often they confirm each other
columns: {document: null, start: null, end: null, label: null, tags: null, position: null}
gold_columns: {document: null, start: null, end: null, label: null, tags: null, position: null}
