# Nested records: a JSON or JSON Lines file for each source.
defaults:
  - override /preset@_global_.preset: auto

shape: records
path: null
id: id  # the field that identifies a record; null: match records by position
record: null  # the dotted path of the record within a reply, as in a batch's envelope
where: null  # keep the replies that match, as in data.where.response.status_code=200
keys: null  # the field that identifies the items of a list, as in data.keys.items=sku
schema: null  # a JSON Schema of one record
