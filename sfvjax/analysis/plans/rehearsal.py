"""Replay a pilot: what the model would answer to each slot after any set of calls, and what that is worth."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from sfvjax._util.columns import filled, take
from sfvjax.analysis.plans.calls import Calls
from sfvjax.analysis.plans.paths import Paths
from sfvjax.analysis.plans.policy import NO_ANSWER, Policy, Route, margins
from sfvjax.analysis.plans.verdicts import Verdicts
from sfvjax.analysis.subsets import cost_of
from sfvjax.data.claims import Claims, Gold
from sfvjax.pipeline.result import FittedModel

_BATCH_ROWS = 250_000  # Bounds the memory of one application of the model.
_CallSet = tuple[str, ...]  # The source of each call, sorted.


class Outcome(NamedTuple):
    """What some calls come to. The last axis is that of the paths. `worth` and `right` are as in `Verdicts`."""

    cost: np.ndarray
    margin: np.ndarray
    worth: np.ndarray
    right: np.ndarray

    def followed(self, thresholds: np.ndarray) -> "Outcome":
        """[policies, paths], from a route's [stages, paths] and from float[policies, steps]."""
        stops = self.margin[:-1] >= thresholds[..., None]
        last = np.where(stops.any(axis=1), stops.argmax(axis=1), len(self.margin) - 1)
        return Outcome(*(np.take_along_axis(own, last, axis=0) for own in self))


class Rehearsal:
    """A pilot under a model, which is applied to each set of calls once.

    Attributes:
        outcomes: Of each set of calls that has been played.
    """

    def __init__(
        self, model: FittedModel, pilot: Calls, costs: Mapping[str, float], gold: Gold | None, enough_paths: int
    ) -> None:
        self.costs, self.has_gold = costs, gold is not None
        self.paths = Paths.of(pilot, sorted(costs), enough_paths)
        self.outcomes: dict[_CallSet, Outcome] = {}
        self._model, self._claims = model, pilot.claims
        self._verdicts = Verdicts.of(model.apply(pilot.claims), self.paths.slots, gold)

    def outcome_of(self, policy: Policy) -> Outcome:
        """[1, paths]."""
        (stages,) = self.along([policy.route])
        return stages.followed(np.array([policy.thresholds]))

    def along(self, routes: Sequence[Route]) -> list[Outcome]:
        """[stages, paths] for each route: a stage for each of its steps, and a last one for its reserve."""
        alone = [(source,) for route in routes for source in route.reserve]
        self.play([*alone, *(calls for route in routes for calls in route.asked)])
        by_route = []
        for route in routes:
            stages = [self.outcomes[tuple(sorted(calls))] for calls in route.asked]
            stages.append(self._with_reserve(stages[-1], route.reserve))
            by_route.append(Outcome(*map(np.stack, zip(*stages, strict=True))))
        return by_route

    def play(self, call_sets: Iterable[Sequence[str]]) -> None:
        """Add these to the `outcomes`. Many go to the model at once, as if they were for other entities."""
        batch: dict[_CallSet, np.ndarray] = {}
        for calls in sorted({tuple(sorted(calls)) for calls in call_sets} - self.outcomes.keys()):
            if sum(map(len, batch.values())) > _BATCH_ROWS:
                self._play_batch(batch)
                batch = {}
            batch[calls] = self.paths.seen(calls)
        if batch:
            self._play_batch(batch)

    def _with_reserve(self, outcome: Outcome, reserve: Sequence[str]) -> Outcome:
        """Where nobody has answered, the first answer stands alone."""
        for source in reserve:
            if not (is_open := outcome.margin == NO_ANSWER).any():
                break
            alone = self.outcomes[source,]
            outcome = Outcome(*np.where(is_open, alone._replace(cost=outcome.cost + alone.cost), outcome))
        return outcome

    def _play_batch(self, batch: Mapping[_CallSet, np.ndarray]) -> None:
        """`batch` has the sightings of each set of calls. A *case* is one of those sets on one path."""
        paths, seen = self.paths, np.concatenate(list(batch.values()))
        case = np.repeat(np.arange(len(batch)) * len(paths), list(map(len, batch.values()))) + paths.path[seen]
        result = self._model.apply(self._as_entities(take(paths.rows, paths.row[seen]), case))

        beliefs, cases = result.inference.beliefs, len(batch) * len(paths)
        slot_case = beliefs.table.slots["entity"].cast(int).to_numpy()
        margin = np.full(cases, NO_ANSWER)
        margin[slot_case] = margins(beliefs)
        accepted = result.values.filter("accepted")
        answer = filled(None, cases, pl.String).scatter(accepted["entity"].cast(int), accepted["value"])
        worth, right = self._verdicts(np.tile(paths.slot, len(batch)), answer)

        by_set = np.stack([margin, worth, right]).reshape(3, len(batch), len(paths)).swapaxes(0, 1)
        for calls, own in zip(batch, by_set, strict=True):
            self.outcomes[calls] = Outcome(np.full(len(paths), cost_of(calls, self.costs)), *own)

    def _as_entities(self, rows: pl.DataFrame, case: np.ndarray) -> Claims:
        """Each case is an entity, with the facts of the one that it replays."""
        name, structure = pl.Series("entity", case).cast(pl.String), self._claims.structure
        if structure.context is not None:
            cases = pl.DataFrame({"name": name, "entity": rows["entity"]}).unique()
            structure = replace(structure, context=structure.facts(cases["entity"]).with_columns(entity=cases["name"]))
        return replace(self._claims, rows=rows.with_columns(name), structure=structure)
