# Tables of spans, or tags for each token.
defaults:
  - override /preset@_global_.preset: auto
  - override /grouping@_global_.grouping: exact
  - override /constraints@_global_.constraints: [no_overlap]

shape: spans
path: null
nested: null  # a span may lie within another; null: only where the sources themselves nest them
exhaustive: null  # whether the sources try to mark every span; null: estimate that for each source and label
inclusive: false  # an end is the last token or character of its span, and not the one after it
columns: {document: null, start: null, end: null, label: null, tags: null, position: null, text: null}
gold_columns: {document: null, start: null, end: null, label: null, tags: null, position: null, text: null}
