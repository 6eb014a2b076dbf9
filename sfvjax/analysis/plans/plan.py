"""A plan as its users have it, and `plan.json`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from sfvjax._util.wording import counted, listed, quoted
from sfvjax.analysis.plans.calls import REPLY, Calls
from sfvjax.analysis.plans.policy import NO_ANSWER, Policy, margins
from sfvjax.data.layout import CLAIM_COLUMNS, SLOT
from sfvjax.errors import InputError, SettingError
from sfvjax.fusion import model_file
from sfvjax.io.documents import Document
from sfvjax.io.paths import PathLike, without_folders
from sfvjax.io.tables.reader import ONLY_SLOT, TableLike
from sfvjax.method import parts_of, resolved
from sfvjax.notes import Kind, Note
from sfvjax.pipeline.loading import encode_once, with_context
from sfvjax.pipeline.result import FittedModel, Result
from sfvjax.pipeline.run import Labels, MethodChoice, split_options
from sfvjax.report.frontier import FRONTIER, FrontierRow
from sfvjax.shapes.table import Table

PLAN_FILE = Document("plan", version=1)
# The arguments of `aggregate` that say how to read replies, and leave the model as it was rehearsed.
_READING = {"shape", "context", *(own.name for own in fields(Table))}
_FOR_ANSWERS = ("decision", "corrections", "gold_columns")
_SOURCES_SHOWN = 5


class _Stored(msgspec.Struct, forbid_unknown_fields=True):
    """The content of a plan's file."""

    format: str
    version: int
    policy: Policy
    slots: tuple[str, ...]
    sampled: tuple[str, ...]
    costs: dict[str, float]
    notes: list[tuple[str, Kind]]
    frontier: list[FrontierRow]
    model: dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """What `plan_queries` and `load_plan` give. It never changes and remembers no slot, so threads can share it.

    Its methods take the replies so far as `aggregate` takes claims, with any of its `context` and settings for reading.
    A row with no value is a failed call.

    Attributes:
        model: Fitted on the whole pilot.
        costs: Of one call to each source.
        frontier: The mean `cost` and the `accuracy` on held-out entities, with a 95% interval from `accuracy_low` to
            `accuracy_high`. Its `kind` of row is the "plan" or the best fixed "subset" for a `budget`, or one "source"
            alone. Each has the `sources` that it asks, in order. `basis` is "gold", or "pool" where the whole pool's
            answer counts as right. This plan's row is `chosen`.
        notes: As in `Result`.

    >>> import sfvjax
    >>> pilot = [{"source": name, "entity": k, "value": k % 3} for name in ("cheap", "dear") for k in range(30)]
    >>> plan = sfvjax.plan_queries(pilot, {"cheap": 1, "dear": 9}, budget=2)
    >>> rows = [{"source": "cheap", "entity": "q1", "value": 2}, {"source": "cheap", "entity": "q2", "value": None}]
    >>> plan.next_sources(rows).rows()
    [('q2', 'value', 'dear')]
    >>> plan.apply(rows).answers["entity", "value"].rows()
    [('q1', '2')]
    """

    model: FittedModel
    costs: Mapping[str, float]
    frontier: pl.DataFrame
    notes: tuple[Note, ...]
    _policy: Policy
    _slots: tuple[str, ...]
    _sampled: tuple[str, ...]

    def __repr__(self) -> str:
        chosen, calls = self.frontier.row(by_predicate=pl.col("chosen"), named=True), self._policy.usual_calls
        sources = listed(self._policy.sources, _SOURCES_SHOWN)
        measure = "accuracy" if chosen["basis"] == "gold" else "agreement with the whole pool"
        return (
            f"A plan of up to {counted(len(calls), 'call')}, to {sources}, for a budget of "
            f"{chosen['budget']:g}. On held-out entities it costs {chosen['cost']:.3g}, and its {measure} is "
            f"{chosen['accuracy']:.3f} ({chosen['accuracy_low']:.3f} to {chosen['accuracy_high']:.3f})."
        )

    def next_source(self, rows: TableLike, **options: Any) -> str | None:
        """Whom to ask next, given the replies so far to one slot, or None if it is time to stop."""
        calls = self._calls(rows, options)
        if (slots := calls.made.n_unique(SLOT)) > 1:
            raise InputError(f"These replies are to {slots} slots. Give those to one, or use `next_sources`.")

        def margin() -> float:
            return max(self._margins(calls).values(), default=NO_ANSWER)

        return self._policy.next_source(Counter(calls.made["source"]), margin)

    def next_sources(self, rows: TableLike, **options: Any) -> pl.DataFrame:
        """A row of `entity`, `slot` and the `source` to ask next, for each slot that is still open.

        With a `context`, its entities are open in each of the pilot's slots until they are settled, and its facts
        follow. So the first round needs no rows.
        """
        calls = self._calls(rows, options)
        structure, margin = calls.claims.structure, self._margins(calls)
        made: dict[tuple[str, str], Counter[str]] = {}
        if structure.context is not None:
            made = {(entity, slot): Counter() for entity in structure.context["entity"] for slot in self._slots}
        for entity, slot, source in calls.made.select(REPLY).iter_rows():
            made.setdefault((entity, slot), Counter())[source] += 1

        def next_source(slot: tuple[str, str]) -> str | None:
            return self._policy.next_source(made[slot], lambda: margin.get(slot, NO_ANSWER))

        schema = dict.fromkeys(REPLY, pl.String)
        wanted = pl.DataFrame([(*slot, next_source(slot)) for slot in sorted(made)], schema, orient="row").drop_nulls()
        return wanted.hstack(structure.facts(wanted["entity"]).drop("entity").get_columns())

    def apply(self, rows: TableLike, **options: Any) -> Result:
        """The answers from the replies so far, to any number of slots. It also takes `decision` and `corrections`."""
        for_answers = {name: options.pop(name) for name in _FOR_ANSWERS if name in options}
        return self._model.apply(self._calls(rows, options).claims, context=options.get("context"), **for_answers)

    def save(self, path: PathLike) -> None:
        """Write the plan as JSON, with its model, in one step. Only a plan is replaced."""
        PLAN_FILE.save(self._content, Path(path).expanduser())

    def to_json(self) -> str:
        """The text that `save` writes."""
        return PLAN_FILE.dumps(self._content)

    @property
    def _content(self) -> dict[str, Any]:
        stored = _Stored(
            **PLAN_FILE.header,
            policy=self._policy,
            slots=self._slots,
            sampled=self._sampled,
            costs=dict(self.costs),
            notes=[(without_folders(note), note.kind) for note in self.notes],
            frontier=msgspec.convert(self.frontier.to_dicts(), list[FrontierRow]),
            model=model_file.content_of(self.model),
        )
        return msgspec.to_builtins(stored)

    @cached_property
    def _model(self) -> FittedModel:
        """The first call needs no model, but a later one must not wait for it to be compiled."""
        self.model.apply([])
        return self.model

    def _calls(self, rows: TableLike, options: Mapping[str, Any]) -> Calls:
        for name in sorted(options.keys() - _READING):
            raise SettingError(f"A plan keeps the method that it was fitted with, so it takes no `{name}` here.")
        shape, _, labels = split_options(options)
        claims = encode_once(rows if options else _with_values(rows), shape, MethodChoice(model=self._model))
        (claims,) = with_context([claims], Labels(context=labels.context))
        calls = Calls.of(claims, self._sampled)
        named = set(calls.made["slot"])
        if named == {ONLY_SLOT} and len(self._slots) == 1:
            return calls.in_slot(self._slots[0])
        for name in sorted(named.difference(self._slots)):
            raise InputError(f"The plan's pilot had no slot {quoted(name)}. It is for {listed(self._slots)}.")
        return calls

    def _margins(self, calls: Calls) -> dict[tuple[str, str], float]:
        """By the entity and the slot, for those that have claims."""
        if calls.claims.rows.is_empty():
            return {}
        beliefs = self._model.apply(calls.claims).inference.beliefs
        return dict(zip(beliefs.table.slots[SLOT].iter_rows(), margins(beliefs).tolist(), strict=True))


def load_plan(path: PathLike, **parts: Any) -> Plan:
    """Read a `plan.json`, which runs no code. As for `load_model`, give again any part that the file could not hold.

    >>> import sfvjax
    >>> pilot = [{"source": name, "entity": k, "value": k % 3} for name in ("cheap", "dear") for k in range(30)]
    >>> sfvjax.plan_queries(pilot, {"cheap": 1, "dear": 9}, budget=2).save("plan.json")
    >>> load_plan("plan.json").next_source([])
    'cheap'
    """
    content = PLAN_FILE.read(path)
    PLAN_FILE.check(content, path)
    with PLAN_FILE.reporting_damage(path):
        stored = msgspec.convert(content, _Stored)
        route = stored.policy.route
        if sum(row.chosen for row in stored.frontier) != 1 or not stored.slots:
            raise InputError("It must have slots, and one chosen row in its frontier")
        if unknown := sorted({*route.asked[-1], *route.reserve} - stored.costs.keys()):
            raise InputError(f"It asks {listed(unknown)} at no known cost")
    model = FittedModel(**parts_of(model_file.load_content(stored.model, path, resolved(parts))))
    frontier = pl.DataFrame(msgspec.to_builtins(stored.frontier), FRONTIER)
    notes = tuple(Note(*note) for note in stored.notes)
    return Plan(model, stored.costs, frontier, notes, stored.policy, stored.slots, stored.sampled)


def _with_values(rows: Any) -> Any:
    """Dicts for calls that have all failed may lack the key, which the reader would take for a missing column."""
    if isinstance(rows, list) and all(isinstance(row, dict) and row.keys() <= set(CLAIM_COLUMNS) for row in rows):
        return [{"value": None, **row} for row in rows]
    return rows
