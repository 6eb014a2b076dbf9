# Claim tables: CSV, TSV, JSON Lines or Parquet.
path: null
