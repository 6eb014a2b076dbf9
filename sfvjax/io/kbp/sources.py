"""Name the source of each line of a run, and give each claim an id of its own.

Column 3 holds either a run id, the same on all of a run's lines, or a candidate id, different on each.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from sfvjax.data.spelling import normal_name
from sfvjax.notes import Kind, Note

_SFV_ID = r"^(SFV.*_[0-9]+_[0-9]+)_[0-9]+$"
_MANY_IDS = 10  # A file is unlikely to hold this many runs.


def identify(lines: pl.DataFrame, files: Sequence[Path]) -> tuple[pl.DataFrame, list[Note]]:
    """Add `source` and `claim_id` to lines that have `file`, `number`, `run_id` and `nil`; with notes."""
    names = _distinct_names(files)
    run_id = pl.col("run_id")
    lines = lines.with_columns(
        name=pl.col("file").replace_strict(names, return_dtype=pl.String),
        sfv_run=run_id.str.extract(_SFV_ID),
    )
    lines = lines.with_columns(candidate_ids=_has_candidate_ids().over("file"))
    run = pl.when("candidate_ids").then("sfv_run").otherwise(run_id)
    lines = lines.with_columns(run=run.fill_null(pl.col("name")))
    lines = lines.with_columns(split=pl.col("run").n_unique().over("file") > 1)
    lines = lines.with_columns(source=pl.when("split").then("run").otherwise("name"))
    clash = pl.col("split") & (pl.col("file").n_unique().over("source") > 1)
    lines = lines.with_columns(source=pl.when(clash).then(pl.format("{}:{}", "name", "run")).otherwise("source"))
    lines = lines.with_columns(own_id=pl.col("candidate_ids") & run_id.is_unique())
    made_id = pl.format("{}:{}", "source", "number")
    lines = lines.with_columns(claim_id=pl.when("own_id").then(run_id).otherwise(made_id))
    return lines, _notes(lines)


def _has_candidate_ids() -> pl.Expr:
    """Whether one file's ids are of candidates. A few repeated lines must not turn each id into a source."""
    distinct = pl.col("run_id").n_unique()
    all_distinct = (distinct == pl.len()) & (distinct > 1)
    mostly_distinct = 2 * distinct > pl.len()
    return all_distinct | mostly_distinct & ((distinct >= _MANY_IDS) | pl.col("sfv_run").is_not_null().all())


def _distinct_names(files: Sequence[Path]) -> dict[str, str]:
    """Each file's name, after as many of its folders as tell it from the others."""
    parts = {str(file): file.absolute().parts for file in files}
    names: dict[str, str] = {}
    for depth in range(1, max(map(len, parts.values())) + 1):
        tails = {file: normal_name(Path(*whole[-depth:]).as_posix()) for file, whole in parts.items()}
        uses = Counter(tails.values())
        names = {file: tail for file, tail in tails.items() if uses[tail] == 1} | names
    return names


def _notes(lines: pl.DataFrame) -> list[Note]:
    split = lines.filter("split").group_by("name").agg(pl.col("source").n_unique()).sort("name")
    return [Note(f"{name} holds {count} runs; each is a source.", Kind.ASSUMED) for name, count in split.iter_rows()]
