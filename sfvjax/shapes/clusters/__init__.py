"""Several clusterings into one."""
