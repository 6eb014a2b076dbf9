"""What a worker does with a partition. Each task starts from the scratch files, so any can be run again."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from sfvjax._util.segments import sums
from sfvjax.constraints.coherence import gather
from sfvjax.decide import Threshold
from sfvjax.distributed.scratch import Partition, replacing
from sfvjax.errors import SfvjaxWarning
from sfvjax.fusion.inference import Inference, infer
from sfvjax.grouping.tabulate import tabulate
from sfvjax.method import Method
from sfvjax.pipeline.result import Result
from sfvjax.weights import feedback


@dataclass(frozen=True, eq=False)
class Written:
    """What a partition adds to the summary. `sources` has each source's number of `responses` too."""

    sources: pl.DataFrame
    slots: int
    candidates: int
    accepted: int
    warnings: tuple[str, ...]


def count_rows(partition: Partition) -> int:
    return len(partition.claims().rows)


def count_claims(partition: Partition, method: Method) -> int:
    return len(tabulate(partition.claims(), method.grouping).source)


def sample(partition: Partition, stride: int) -> pl.DataFrame:
    return partition.claims(stride).rows


def tally(partition: Partition, method: Method) -> pl.DataFrame:
    """The sources' feedback from the method's own result."""
    inference, _ = _infer(partition, method)
    return feedback.tally(inference.table, inference.decide(Threshold(single=None)).holds.astype(float))


def probabilities(partition: Partition, method: Method) -> pl.DataFrame:
    inference, _ = _infer(partition, method)
    return pl.DataFrame({"probability": inference.x, "eligible": inference.eligible})


def write(partition: Partition, method: Method, folder: Path, scratch: Path) -> Written:
    inference, warned = _infer(partition, method)
    table, name = inference.table, f"part-{partition.number}.parquet"
    result = Result(method, (), table, inference)
    for kind, frame in (("values", result.values), ("claims", result.claims)):
        with replacing(folder / f"{kind}.parquet" / name, scratch) as draft:
            frame.write_parquet(draft, compression="snappy")
    sources = result.sources.with_columns(responses=sums(table.is_response, table.source, len(table.sources)))
    return Written(sources, len(table.slots), len(table.slot), int(result.values["accepted"].sum()), warned)


def _infer(partition: Partition, method: Method) -> tuple[Inference, tuple[str, ...]]:
    """Also the constraints' warnings, which the user would not see on a worker."""
    table = tabulate(partition.claims(), method.grouping)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", SfvjaxWarning)
        coherence = gather(method.constraints, table)
    warned = tuple(str(warning.message) for warning in caught if warning.category is SfvjaxWarning)
    return infer(method, table, coherence), warned
