"""A pilot: slots that all the sources were asked about, on which a model is fitted and policies are rehearsed."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from sfvjax._util.wording import STAGES, listed, setting
from sfvjax.analysis.plans.calls import REPLY, Calls
from sfvjax.analysis.plans.frontier import Fold
from sfvjax.analysis.plans.rehearsal import Rehearsal
from sfvjax.analysis.plans.search import Search
from sfvjax.data.claims import Gold
from sfvjax.data.layout import SLOT
from sfvjax.data.table import lots
from sfvjax.errors import InputError, SfvjaxWarning
from sfvjax.notes import Kind, Note
from sfvjax.pipeline.result import FittedModel, Local, Result
from sfvjax.pipeline.run import Labels, MethodChoice, run

_FOLDS = 5
_LEAST_ENTITIES = 2 * _FOLDS
_MOST_REHEARSED = 3000  # Slots. So many settle a policy's accuracy to about half a point.
_ENOUGH_PATHS = 1000  # More orders of the same samples hardly move a threshold.
_LEAST_ASKED = 0.5  # Of the slots. If most sources have fewer, the table is a crowd's and not a pilot.
_NEARLY_ALL = 0.9  # A source may fail now and then without a note.


@dataclass(frozen=True, eq=False)
class Pilot:
    """Calls with their costs and any labels.

    Attributes:
        sampled: The sources that can be asked again.
    """

    calls: Calls
    costs: Mapping[str, float]
    sampled: tuple[str, ...]
    gold: Gold | None

    def checked(self) -> list[Note]:
        """Refuse a pilot that cannot bear a plan, and return the notes on one that can."""
        if (count := self._in_scored_slots(self.calls.claims.rows)["entity"].n_unique()) < _LEAST_ENTITIES:
            which = "" if self.gold is None else f" with labels in {setting('train.gold')}"
            raise InputError(f"A pilot needs at least {_LEAST_ENTITIES} entities{which}, and this has {count}.")
        if self.gold is not None:
            self.gold.require_sample("A plan")
        asked = self._calls_by_reply.group_by("source").agg(share=pl.len() / self.calls.made.n_unique(SLOT))
        if np.median(asked["share"]) < _LEAST_ASKED:
            raise InputError(
                "In a pilot every source is asked about every slot, but here most have under half of them. "
                "For a crowd, give all the rows one `source`, and make the worker their `sample`."
            )
        if not (absent := asked.filter(pl.col("share") < _NEARLY_ALL)["source"].sort().to_list()):
            return []
        text = (
            f"Many of the pilot's slots have no row from {listed(absent)}. Each such gap counts as a failed call, so "
            "leave out the entities that a source was never asked about."
        )
        return [Note(text, Kind.ASSUMED)]

    def fused(self, choice: MethodChoice) -> Result:
        claims = self.calls.claims
        return run(claims, claims.shape, choice, Labels(train_gold=self.gold), Local())

    def search(self, model: FittedModel) -> Search:
        return Search(self.rehearsal(model), self._draws)

    def folds(self, choice: MethodChoice) -> list[Fold]:
        """The entities are dealt out in turn, so each fold has its share of the labels."""
        entities = self._shuffled_entities
        fold = np.arange(len(entities)) % _FOLDS
        folds = []
        for number in range(_FOLDS):
            STAGES.info("Testing the plans on fold %s of %s", number + 1, _FOLDS)
            rest, held_out = (self.of_entities(entities.filter(own)) for own in (fold != number, fold == number))
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", SfvjaxWarning)  # Those about the whole pilot have been given.
                model = rest.fused(choice).model
                search = Search(rest.rehearsal(model), self._draws)
                folds.append(Fold(search, held_out.rehearsal(model, parts=_FOLDS)))
        return folds

    def rehearsal(self, model: FittedModel, parts: int = 1) -> Rehearsal:
        """Of all the entities or of a sample, in which those with labels come first. It is one of so many `parts`."""
        entities = self._shuffled_entities
        count = math.ceil(len(entities) * _MOST_REHEARSED / parts / self.calls.made.n_unique(SLOT))
        sample = self.of_entities(entities.head(max(count, _LEAST_ENTITIES)))
        return Rehearsal(model, sample.calls, self.costs, sample.gold, _ENOUGH_PATHS // parts)

    def of_entities(self, entities: pl.Series) -> "Pilot":
        """A part of a pilot whose labels have been found sound."""
        gold = self.gold
        if gold is not None:
            others = gold.covered["entity"].filter(~gold.covered["entity"].is_in(entities.implode()))
            gold = replace(gold.without(others), is_checked=True)
        return replace(self, calls=self.calls.of_entities(entities), gold=gold)

    def _in_scored_slots(self, rows: pl.DataFrame) -> pl.DataFrame:
        """With no gold, every slot is scored."""
        return rows if self.gold is None else rows.join(self.gold.covered, on=self.gold.covered.columns, how="semi")

    @cached_property
    def _shuffled_entities(self) -> pl.Series:
        """Those that have labels and then the others, each in the order of their lots."""
        entities = self.calls.made["entity"].unique().sort()
        is_labelled = entities.is_in(self._in_scored_slots(self.calls.made)["entity"].implode()).to_numpy()
        return entities.gather(np.lexsort((lots(entities), ~is_labelled)))

    @cached_property
    def _calls_by_reply(self) -> pl.DataFrame:
        return self.calls.made.group_by(REPLY).len("calls")

    @cached_property
    def _draws(self) -> dict[str, int]:
        """How often each source can be asked about a slot: as often as in half of those that it was asked about."""
        usual = self._calls_by_reply.group_by("source").agg(pl.col("calls").quantile(0.5, "higher").cast(int))
        return {source: calls if source in self.sampled else 1 for source, calls in sorted(usual.rows())}
