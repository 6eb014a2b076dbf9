"""Start or join a cluster, and run tasks on it."""

import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from distributed import Client, KilledWorker, LocalCluster

from sfvjax._util.threads import share_gpu_memory
from sfvjax._util.wording import ON_COMMAND_LINE, command_line_names, counted, setting
from sfvjax.errors import SettingError, SfvjaxError, SfvjaxWarning
from sfvjax.notes import Kind, Note, add_note, collecting_notes


class _Outcome(NamedTuple):
    value: Any
    notes: list[Note]
    warnings: list[SfvjaxWarning]


@contextmanager
def connected(scheduler: str | None, workers: int) -> Iterator[Client]:
    """A client of the named scheduler, or of a cluster on the loopback interface that ends with the block."""
    with ExitStack() as stack:
        address = scheduler or stack.enter_context(local_cluster(workers))
        try:
            client = stack.enter_context(Client(address, set_as_default=False))
        except (OSError, ValueError) as error:
            raise SettingError(f"Cannot join the scheduler {scheduler} ({error}). Check its address.") from None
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


def run_each(
    client: Client, task: Callable[..., Any], items: Sequence[Any], *shared: Any, warn: bool = False
) -> list[Any]:
    """`task(item, *shared)` for each item, in order. Dask runs a task again if its worker dies.

    The workers' notes are added to this run's. With `warn`, their warnings are repeated here.
    """
    futures = [client.submit(_observe, ON_COMMAND_LINE.get(), task, item, *shared, pure=False) for item in items]
    try:
        outcomes: list[_Outcome] = client.gather(futures)
    except KilledWorker:
        raise SfvjaxError(
            "Several workers died on the same task, probably for lack of memory. "
            f"Raise {setting('engine.partitions')}, and split any large input file that is not Parquet."
        ) from None
    finally:
        client.cancel(futures)
    for outcome in outcomes:
        for note in outcome.notes:
            add_note(note, note.kind)
    if warn:
        _repeat_warnings([outcome.warnings for outcome in outcomes])
    return [outcome.value for outcome in outcomes]


def _observe(on_command_line: bool, task: Callable[..., Any], *arguments: Any) -> _Outcome:
    """Run a task on a worker, where the user would not see what it has to say."""
    share_gpu_memory()
    with (
        command_line_names(on_command_line),
        collecting_notes() as notes,
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always", SfvjaxWarning)
        value = task(*arguments)
    return _Outcome(value, notes, [record.message for record in caught if isinstance(record.message, SfvjaxWarning)])


def _repeat_warnings(by_partition: Sequence[list[SfvjaxWarning]]) -> None:
    """Warn once of each subject. That something has no match is true only if every partition says so."""
    found: dict[tuple[Kind, str], dict[int, SfvjaxWarning]] = {}
    for number, warned in enumerate(by_partition):
        for warning in warned:
            found.setdefault((warning.kind, warning.subject or str(warning)), {})[number] = warning
    for alike in found.values():
        first = next(iter(alike.values()))
        if first.kind != Kind.NO_MATCH:
            message = f"In {len(alike)} of {counted(len(by_partition), 'partition')}, such as this one: {first}"
            warnings.warn(SfvjaxWarning(message, kind=first.kind, subject=first.subject), stacklevel=4)
        elif len(alike) == len(by_partition):
            warnings.warn(first, stacklevel=4)
