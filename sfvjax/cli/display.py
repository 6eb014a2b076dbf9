"""What the commands print. Users' text is never read as markup, or as a command to the terminal."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sfvjax._util.wording import STAGES, counted, printable, shortened

if TYPE_CHECKING:  # `--help` need not wait for Polars.
    import polars as pl

SHOWN_ROWS = 12
_LONGEST_CELL = 200  # A reply may run to pages.
_PIPE_WIDTH = 1000  # Wide enough that no row is folded.


@contextmanager
def progress() -> Iterator[None]:
    """A spinner with the current stage, on a terminal only."""
    with Console(stderr=True).status("Starting") as status:

        def show(record: logging.LogRecord) -> bool:
            status.update(record.getMessage())
            return False

        STAGES.setLevel(logging.INFO)
        STAGES.addFilter(show)
        try:
            yield
        finally:
            STAGES.removeFilter(show)


def show(text: object) -> None:
    print(printable(str(text)))


def show_result(headline: object, notes: Iterable[str]) -> None:
    show(headline)
    for note in notes:
        show(f"Note: {note}")
    print()


def show_table(rows: Sequence[Mapping[str, Any]]) -> None:
    """Print rows that share their keys, with numbers to the right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in rows[0]:
        is_text = any(isinstance(row[name], str) for row in rows)
        table.add_column(Text(cell(name)), justify="left" if is_text else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(cell(value)) for value in row.values()))
    console = Console()
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    console.print(table)


def show_first_rows(table: "pl.DataFrame", file: str) -> None:
    if len(table):
        show_table(table.head(SHOWN_ROWS).to_dicts())
    if len(table) > SHOWN_ROWS:
        show(f"and {counted(len(table) - SHOWN_ROWS, 'more row')} in {file}")


def cell(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, int):
        return f"{value:,}"
    return printable(shortened(str(value), _LONGEST_CELL)).replace("\n", r"\n")


def show_pairs(title: str, pairs: Iterable[tuple[str, Any]]) -> None:
    if text := ", ".join(f"{name} {cell(value)}" for name, value in pairs):
        show(f"{title}: {text}")


def show_other_scores(scores: Mapping[str, Any]) -> None:
    """The single numbers that a table of counts leaves out, and the settings of the scoring."""
    counts = ("correct", "responses", "answers", "precision", "recall", "f1")
    show_pairs("Scores", ((k, v) for k, v in scores.items() if k not in counts and isinstance(v, float | int)))
    show_pairs("Scoring", ((k, v) for k, v in scores.get("settings", {}).items() if v is not False))
