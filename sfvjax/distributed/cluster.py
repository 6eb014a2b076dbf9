"""Start or join a cluster, and run tasks on it."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from distributed import Client, KilledWorker, LocalCluster

from sfvjax.errors import SettingError, SfvjaxError


@contextmanager
def connected(scheduler: str | None, workers: int) -> Iterator[Client]:
    """A client of the named scheduler, or of a cluster on the loopback interface that ends with the block."""
    with ExitStack() as stack:
        address = scheduler or stack.enter_context(local_cluster(workers))
        try:
            client = stack.enter_context(Client(address, set_as_default=False))
        except (OSError, ValueError) as error:
            raise SettingError(f"Cannot join the scheduler {scheduler} ({error}). Check engine.scheduler.") from None
        yield client


def local_cluster(workers: int) -> LocalCluster:
    """Each worker takes one task at a time, since Polars and JAX have threads of their own."""
    return LocalCluster(
        host="127.0.0.1",
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=0,
        dashboard_address=None,
        # Even without a dashboard the scheduler serves health checks, by default on a port that may be taken.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    )


def each(client: Client, task: Callable[..., Any], items: Sequence[Any], *shared: Any) -> list[Any]:
    """`task(item, *shared)` for each item, in order. Dask runs a task again if its worker dies."""
    futures = [client.submit(task, item, *shared, pure=False) for item in items]
    try:
        return client.gather(futures)
    except KilledWorker:
        raise SfvjaxError(
            "Several workers died on the same task, probably for lack of memory. Raise engine.partitions, "
            "and split any large input file that is not Parquet."
        ) from None
    finally:
        client.cancel(futures)
