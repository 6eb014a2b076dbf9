"""TAC KBP runs as a shape."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import polars as pl

from sfvjax._util.parts import collect_iterators
from sfvjax.data.claims import Claims
from sfvjax.fusion.fused import Fused
from sfvjax.io.kbp.runs import read_runs, write_ensemble, write_filter
from sfvjax.io.paths import Paths
from sfvjax.io.tables.claims import slot_names
from sfvjax.shapes import hints
from sfvjax.shapes.protocol import Shape


@dataclass(frozen=True)
class Kbp(Shape):
    """Slot filling runs, in any year's layout. The output gains a merged run, and a verdict on each input line.

    Attributes:
        list_slots: Slots to take as list-valued, besides those that KBP defines so.
        encoding: That of the files that are not Unicode.

    >>> _ = Path("run.tsv").write_text("Q1\\tper:title\\tteam\\tD2:100-140\\tpotter\\tD2:10-15\\t0.5")
    >>> Kbp().encode("run.tsv").rows.select("entity", "slot", "value").rows()
    [('Q1', 'per:title', 'potter')]
    """

    list_slots: Iterable[str] = ()
    encoding: str | None = None
    preset: ClassVar[str | None] = None

    def __post_init__(self) -> None:
        collect_iterators(self)

    def encode(self, runs: Paths | Claims) -> Claims:
        claims = runs if isinstance(runs, Claims) else read_runs(runs, self.encoding)
        return replace(claims, list_slots=claims.list_slots | slot_names(self.list_slots), shape=self)

    def write(self, fused: Fused, folder: Path, asked: pl.DataFrame) -> None:
        """The merged run answers every slot that was asked, if need be with NIL."""
        table, values = fused.table, fused.values
        chosen = table.rows[fused.best_row].with_columns(values["probability"]).filter(values["accepted"])
        chosen = chosen.drop_nulls("line")  # A value that only a correction gives has no provenance, which a run needs.
        write_ensemble(folder / "ensemble.tsv", chosen, table.layout, asked)
        write_filter(folder / "filter.tsv", fused.claims().with_columns(accepted="verdict").collect())

    def hints(self, fused: Fused) -> Iterable[str]:
        """A key judges each filler as it is written, so no advice on values applies."""
        return hints.on_names(fused.table)

    def settings(self) -> dict[str, Any]:
        return {}
