# Nested records: a JSON or JSON Lines file for each source.
defaults:
  - override /preset@_global_.preset: auto

shape: records
path: null
id: id  # the field that identifies a record; null: match records by position
keys: null  # the field that identifies the items of a list, as in data.keys.items=sku
schema: null  # a JSON Schema of one record
