"""Rival slots as the pooled models of files up to version 6 read them. A new fit uses `detection`.

Each entity and value is a question, whose answer is a slot's name or none. A source's answer is shared out as

    support(slot) = max(its own confidence there, confidence * share of each of its near misses)
    support(none) = 1 - sum over the slots of support(slot)

It supports none only if it has a claim of its own for the value, which may be an abstention.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from sfvjax._util.columns import take
from sfvjax._util.segments import starts, sums
from sfvjax.data.claims import Claims, Gold, Structure
from sfvjax.data.table import ClaimTable, Nesting
from sfvjax.evidence.protocol import EvidenceModel, LabelledClaims, Terms, WeightedClaims
from sfvjax.grouping import Exact
from sfvjax.grouping.tabulate import tabulate

_NONE = ""  # As an answer. No slot has this name.
_SLOT = "label"  # That of every question. Models store it as a slot type.
_DECIMALS = 12  # The digits beyond these depend on the order of a sum.


@dataclass(frozen=True, eq=False)
class Questions:
    """Claims in rival slots, as answers to a single-valued question for each entity and value.

    Attributes:
        original: The table with the rival slots.
        original_weight: float[its claims], from the method's source weights.
    """

    original: ClaimTable
    original_weight: np.ndarray

    @classmethod
    def unweighted(cls, original: ClaimTable) -> "Questions":
        return cls(original, np.ones(len(original.source)))

    @cached_property
    def table(self) -> ClaimTable:
        """Each of its claims has one row, with its `weight`, and the original `candidate` and `claim` behind it.

        A question belongs to the sampling unit of its original entity.
        """
        support = self._support()
        support = support.hstack(take(self._by_candidate, support["candidate"].to_numpy()))
        rest = (1 - pl.sum("confidence")).round(_DECIMALS)
        replies = support.group_by("entity", "source").agg(
            pl.max("weight", "^group$"), pl.count("claim"), confidence=rest
        )
        denials = replies.filter(pl.col("confidence") > 0, pl.col("claim") > 0).drop("claim")
        # A candidate that has no confidence at all still needs an answer, to get its term from.
        is_kept = (pl.col("confidence") > 0) | (pl.max("confidence").over("candidate") == 0)
        rows = pl.concat([support.filter(is_kept), denials.with_columns(value=pl.lit(_NONE))], how="diagonal")
        rows = rows.with_columns(source=self.original.sources.gather(rows["source"]), slot=pl.lit(_SLOT))

        unit = self.original.structure.sampling_unit(self.original.slots["entity"]).gather(self.original.slot)
        units = dict(zip(self._by_candidate["entity"].to_list(), unit.to_list(), strict=True))
        return tabulate(Claims(rows, structure=Structure(units=units)), Exact())

    @property
    def weight(self) -> np.ndarray:
        """float[the claims of `table`]."""
        return self.table.rows["weight"].to_numpy()

    def terms(self, model: EvidenceModel) -> Terms:
        """A term for each original candidate, from a model that gives one for each answer."""
        no_pairs = np.zeros(0, np.intp)
        terms = model(WeightedClaims(self.table, self.weight, Nesting(no_pairs, no_pairs)))
        assert terms.contribution is not None
        claim, candidate = self.table.rows["claim"], self.table.rows["candidate"]
        own_contribution = terms.contribution[claim.is_not_null()]
        contribution = sums(own_contribution, claim.drop_nulls().to_numpy(), len(self.original.source))
        answer = np.empty(len(self.original.slot), np.intp)
        answer[candidate.drop_nulls()] = self.table.candidate[candidate.is_not_null()]
        target, weight = terms.target[answer], terms.weight[answer]
        return Terms(target, weight, np.arange(len(answer)), contribution, sources=terms.sources)

    def gold(self, label: np.ndarray) -> Gold:
        """The true answers, from float[original candidates] of 1, 0, or NaN where there is no label."""
        covered = self._by_candidate.filter(~np.isnan(label)).select("entity", slot=pl.lit(_SLOT)).unique()
        true = covered.join(self._by_candidate.filter(label == 1), on="entity", how="left")
        return Gold(true.with_columns(pl.col("value").fill_null(_NONE)), covered)

    def _support(self) -> pl.DataFrame:
        """For each source and original candidate, the strongest of its own claim and its near misses."""
        original = self.original
        own = pl.DataFrame(
            {
                "candidate": original.candidate,
                "source": original.source,
                "weight": self.original_weight,
                "confidence": original.confidence,
            }
        ).with_row_index("claim")
        if "group" in original.rows.columns:
            own = own.with_columns(original.rows["group"].gather(starts(original.claim)))
        near_misses = original.structure.near_misses
        support = own if near_misses is None else pl.concat([own, self._fractional(own, near_misses)])
        support = support.sort("confidence", descending=True, maintain_order=True)
        return support.unique(["candidate", "source"], keep="first", maintain_order=True)

    def _fractional(self, own: pl.DataFrame, near_misses: pl.DataFrame) -> pl.DataFrame:
        """Each claim again, for the candidates that it nearly is. Its `claim` is the source's own there, if any."""
        spelled = self.original.spelled()
        pairs = near_misses.join(spelled.rename({"id": "candidate"}), on=["entity", "slot", "value"])
        pairs = pairs.join(spelled.rename({"id": "near", "value": "other"}), on=["entity", "slot", "other"])
        pairs = pairs.select("candidate", "near", "share").sort("candidate", "near")

        near = own.drop("claim").filter(pl.col("confidence") > 0)
        near = near.join(pairs, on="candidate", maintain_order="left_right")
        near = near.with_columns(candidate="near", confidence=pl.col("confidence") * pl.col("share"))
        claims = own.select("candidate", "source", "claim")
        return near.join(claims, on=["candidate", "source"], how="left", maintain_order="left").select(own.columns)

    @cached_property
    def _by_candidate(self) -> pl.DataFrame:
        """For each original candidate, its question's name as the `entity`, and its slot's name as the `value`."""
        candidates = take(self.original.slots, self.original.slot).with_columns(value=self.original.value)
        # With the value's spaces escaped, no two pairs of entity and value have the same name.
        escaped = pl.col("value").str.replace_many(["%", " "], ["%25", "%20"])
        return candidates.select(entity=pl.format("{} {}", "entity", escaped), value="slot")


def labelled_questions(labelled: LabelledClaims) -> LabelledClaims:
    """The same labels, for the questions."""
    own, context = Questions(labelled.table, labelled.weight), Questions.unweighted(labelled.context)
    gold = context.gold(labelled.context.labels(labelled.gold))
    return replace(
        labelled,
        table=own.table,
        weight=own.weight,
        label=own.table.labels(gold),
        bound=np.ones(len(own.table.slots)),
        gold=gold,
        context=context.table,
        closed_sets={},
        is_correction=bool(np.all(labelled.is_correction)),
    )
