"""`score_slots`: read a key and a response, and count."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from sfvjax._util.catalogue import PARTS
from sfvjax._util.checks import check_flag
from sfvjax._util.wording import setting
from sfvjax.data.layout import SLOT
from sfvjax.errors import InputError, SettingError
from sfvjax.fusion import model_file
from sfvjax.grouping import Exact
from sfvjax.io import tables
from sfvjax.io.files import format_of
from sfvjax.io.kbp.layouts import holds_kbp, reject
from sfvjax.io.kbp.runs import read_run_lines
from sfvjax.io.kbp.slots import is_single
from sfvjax.io.paths import PathLike, Paths, expand, is_paths
from sfvjax.io.tables.claims import slot_names
from sfvjax.io.tables.context import CONTEXT_FILE
from sfvjax.method import Method, preset
from sfvjax.metrics.evaluation import Evaluation, checked, f1
from sfvjax.metrics.slots.key import Key, describe, load_key

_RUN_TABLES = ("answers.csv", "values.csv", "values.parquet")


@dataclass(frozen=True, eq=False)
class _Response:
    """A run or a table. `asked` also has the slots that it leaves unanswered."""

    answers: pl.DataFrame
    asked: pl.DataFrame
    list_slots: frozenset[str]
    layout: str | None = None


def score_slots(
    key: Any,
    response: Any,
    *,
    slots: Paths | pl.DataFrame | None = None,
    anydoc: bool = False,
    ignoreoffsets: bool = False,
    nocase: bool = False,
    answerable: bool = False,
    list_slots: Iterable[str] = (),
    encoding: str | None = None,
    exact: bool = False,
) -> dict[str, Any]:
    """Score a response against a key. The first response to give an answer earns a point.

    Args:
        key: A KBP key of 2012, 2013 or 2014, or a gold table as a path or a frame.
        response: A KBP run, or a table of answers such as `values.csv`, whose accepted rows count.
        slots: The slots to score: a slot list, query XML, or a frame with `entity` and `slot`. By default,
            those that a gold table covers; with a KBP key, those in the response.
        anydoc: Ignore provenance.
        ignoreoffsets: Compare only the documents of a provenance.
        nocase: Ignore the case of values.
        answerable: Score only the slots that have an answer, ignoring provenance and case. This is the
            scoring under which the paper's figures appear.
        list_slots: Names of a gold table's list-valued slots, besides those that the response marks so.
        encoding: That of the files that are not Unicode.
        exact: Compare values with a gold table as they are written. By default a run's own file is matched by the
            grouping and types of the `model.json` beside it, and any other response by the default grouping.

    Returns:
        The counts `correct`, `responses` and `answers`, and `precision`, `recall` and `f1`, each None where
        its denominator is 0. `single`, `list` and each entry of `by_slot` hold the same six, and `settings`
        says how they were reached.

    Raises:
        InputError: A file is malformed, or the key and the response do not belong together.

    Warns:
        SfvjaxWarning: A KBP key has no slot list, which inflates recall.

    >>> gold = pl.DataFrame({"entity": ["Ada", "Bo"], "value": ["London", "Oslo"]})
    >>> scores = score_slots(gold, pl.DataFrame({"entity": ["Ada"], "value": ["London"]}))
    >>> scores["precision"], scores["recall"]
    (1.0, 0.5)
    """
    matching = {"anydoc": anydoc, "ignoreoffsets": ignoreoffsets, "nocase": nocase, "answerable": answerable}
    evaluation = evaluate(key, response, slots=slots, list_slots=list_slots, exact=exact, encoding=encoding, **matching)
    return f1(evaluation)


def evaluate(
    key: Any,
    response: Any,
    *,
    slots: Paths | pl.DataFrame | None,
    list_slots: Iterable[str],
    exact: bool = False,
    encoding: str | None = None,
    **matching: bool,
) -> Evaluation:
    """Read a key and a response, and check that they belong together."""
    name = describe(response, "The response table")
    given = _read_run(response, encoding) if _is_run(response) else _read_table(response, encoding)
    lists = slot_names(list_slots) | given.list_slots
    check_flag("exact", exact)
    method = None if holds_kbp(key) else _matching_method(response, exact)
    loaded = load_key(
        key, slots=slots, list_slots=lists, columns=None, origin=None, method=method, encoding=encoding, **matching
    )
    if loaded.layout and given.layout:
        _check_run(loaded, given, name)
    answers = _with_questions(given.answers, response) if method and method.styles else given.answers
    return checked(Evaluation(loaded, answers, given.asked), name)


def _with_questions(answers: pl.DataFrame, run_file: PathLike) -> pl.DataFrame:
    """A run's answers in free text are judged with the questions of its context, as the run itself judges them."""
    file = Path(run_file).expanduser().with_name(CONTEXT_FILE)
    if not file.is_file():
        return answers
    questions = pl.read_parquet(file, glob=False).select("entity", "^question$")
    return answers.join(questions, on="entity", how="left", maintain_order="left")


def _matching_method(response: Any, exact: bool) -> Method | None:
    """The method whose grouping and types compare a response with a gold table. None stands for the default one."""
    paper = preset("paper")
    if exact:
        return replace(paper, grouping=Exact())
    if not isinstance(response, str | os.PathLike):
        return None
    file = Path(response).expanduser()
    if file.name not in _RUN_TABLES or not (model := file.with_name("model.json")).is_file():
        return None
    unused = {group: getattr(paper, group) for group in PARTS if group != "grouping"}  # These may be a user's own.
    try:
        return model_file.load(model, unused)
    except SettingError:
        raise InputError(
            f"{file} comes from a run with a grouping or a type of your own, which {model} cannot hold. Give the gold "
            f"to the run itself, or compare the values as they are written with {setting('exact', True)}."
        ) from None


def _is_run(response: Any) -> bool:
    """An empty file is a run too: it is what a filter leaves of one that it rejects entirely."""
    empty = is_paths(response) and all(format_of(file) == "empty" for file in expand(response))
    return empty or holds_kbp(response)


def _read_run(path: Paths, encoding: str | None) -> _Response:
    if len(files := expand(path)) > 1:
        raise InputError(f"{describe(path, 'The response')}: this names {len(files)} runs. Score one at a time.")
    run = read_run_lines(path, encoding)
    answers = run.answers.with_columns(accepted=True, probability="confidence")
    return _Response(answers, run.slots, run.list_slots, run.layout)


def _read_table(source: Any, encoding: str | None) -> _Response:
    values = tables.read_values(source, encoding)
    lists = values.filter(kind="list")["slot"].unique() if "kind" in values.columns else ()
    return _Response(values, values.select(SLOT), frozenset(lists))


def _check_run(key: Key, run: _Response, name: str) -> None:
    if run.layout != key.layout:
        raise InputError(
            f"{name} has the {run.layout} layout, but {key.name} is a {key.layout} key. Give the key of the run's year."
        )
    if key.layout == "2012":
        return
    scored = run.answers
    if key.slots is not None:
        scored = scored.join(key.slots, on=SLOT, how="semi", maintain_order="left")
    reject(
        scored.with_columns(first=pl.col("number").min().over(SLOT)),
        is_single(pl.col("slot")) & (pl.col("number") > pl.col("first")),
        lambda row: (
            f"{row['entity']}:{row['slot']} is single-valued, and line {row['first']} answers it already. "
            f"NIST's {key.layout} scorer stops here too. Keep one of the lines."
        ),
    )
