# Claim tables: CSV, TSV, JSON, Parquet or workbooks.
path: null
