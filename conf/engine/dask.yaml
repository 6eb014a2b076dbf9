# Partition the claims by entity, on a Dask cluster. Needs the extra `dask`.
_target_: sfvjax.distributed.Dask
scheduler: null  # The address of a running scheduler. By default a cluster is started on 127.0.0.1.
workers: 2  # Worker processes to start, if no scheduler is named.
partitions: null  # By default one for every two million claims, and at least one for each worker.
