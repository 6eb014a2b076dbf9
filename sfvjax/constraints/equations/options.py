"""What the equations choose among: a value for each field, and whether each optional item is there."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from sfvjax._util.segments import maxima, pair_ranks, sums
from sfvjax.constraints.equations.amounts import EMPTY, INVALID, NO_CURRENCY
from sfvjax.constraints.equations.constraint import Equality
from sfvjax.constraints.equations.grammar import fields_in
from sfvjax.constraints.items import NO_HOLDER, Forest, Items

NO_CANDIDATE = -1  # That of the option to leave a field empty.
_LEAST_CHANCE = 1e-6  # A projection can give a claimed value exactly 0, and it may still be the only one that fits.


@dataclass(frozen=True, eq=False)
class Prior:
    """What is known before the equations. Each array is [candidates].

    Attributes:
        x: The probabilities.
        support: Breaks their ties.
        is_required, is_barred: What corrections and the other constraints force to be true, and to be false.
    """

    x: np.ndarray
    support: np.ndarray
    is_required: np.ndarray
    is_barred: np.ndarray


@dataclass(frozen=True, eq=False)
class Options:
    """A *variable* is a field of a place. Its options are its claimed values, and nothing if a source left it empty.

    Each value of a list-valued slot is made an item of its own, with one option. So a variable takes exactly one.

    Attributes:
        forest: The entities, and after them those values.
        fields: The names of the equations' fields.
        presence: float[places], the probability that each is there.
        is_optional: bool[places], whether it may be missing from a holder that is there.
        candidate_place: int[candidates].
        field, place: int[options], sorted by the one and then the other.
        candidate: int[options].
        amount: float[options, 2].
        weight: float[options], in proportion to the probabilities within a variable.
        support: float[options].
    """

    forest: Forest
    fields: list[str]
    presence: np.ndarray
    is_optional: np.ndarray
    candidate_place: np.ndarray
    field: np.ndarray
    place: np.ndarray
    candidate: np.ndarray
    amount: np.ndarray
    weight: np.ndarray
    support: np.ndarray

    @classmethod
    def of(cls, equalities: Sequence[Equality], items: Items, prior: Prior) -> "Options":
        table = items.table
        fields = list(dict.fromkeys(name for own in equalities for name in fields_in(own.sides)))
        values = _claimed_values(equalities, fields)
        ids = values["candidate"].to_numpy()
        is_settled = (sums(prior.is_required, table.slot) > 0)[table.slot] & ~table.is_list
        is_possible = prior.is_required | ((table.supporters > 0) & ~prior.is_barred & ~is_settled)

        listed = np.unique(ids[table.is_list[ids] & is_possible[ids]])
        place = items.slot_place[table.slot]
        forest = Forest(np.append(items.forest.holder, place[listed]))
        place[listed] = np.arange(len(items.names), len(forest.holder))
        silent, lacking = items.dissenters
        is_pinned = forest.with_holders(sums(prior.is_required, place, len(forest.holder)) > 0)
        is_optional = np.append(items.is_optional, lacking[listed] > 0) & ~is_pinned
        filled = np.where(table.is_list, prior.x, sums(prior.x, table.slot)[table.slot])
        presence = _presence(forest, is_optional, maxima(filled, place, len(forest.holder)))

        may_be_empty = (silent > 0)[table.slot] & ~is_settled | (sums(is_possible, table.slot) == 0)[table.slot]
        values = values.with_columns(place=place[ids], weight=prior.x[ids], support=prior.support[ids])
        nothing = values.with_columns(
            candidate=NO_CANDIDATE,
            number=EMPTY,
            currency=NO_CURRENCY,
            weight=(presence[place] - filled)[ids],
            support=0,
        )
        nothing = nothing.filter(may_be_empty[ids] & ~table.is_list[ids]).unique(["field", "place"], keep="first")
        options = pl.concat([values.filter(is_possible[ids]), nothing], how="vertical_relaxed")
        options = options.sort("field", "place", maintain_order=True)
        return cls(
            forest=forest,
            fields=fields,
            presence=presence,
            is_optional=is_optional,
            candidate_place=place,
            amount=options.select("number", "currency").to_numpy(order="c").astype(float),
            weight=options["weight"].to_numpy().clip(_LEAST_CHANCE),
            **{name: options[name].to_numpy() for name in ("field", "place", "candidate", "support")},
        )

    def by_candidate(self, values: np.ndarray) -> np.ndarray:
        """float[candidates], from a value for each option. It is 0 for one that is no option."""
        is_claimed = self.candidate != NO_CANDIDATE
        return sums(values[is_claimed], self.candidate[is_claimed], len(self.candidate_place))

    @cached_property
    def variable(self) -> np.ndarray:
        """int[options], ascending."""
        return pair_ranks(self.field, self.place)

    @cached_property
    def has(self) -> dict[str, np.ndarray]:
        """For each field, bool[places]: those at which it is a variable."""
        count = len(self.presence)
        return {
            name: np.bincount(self.place[self.field == k], minlength=count) > 0 for k, name in enumerate(self.fields)
        }

    @cached_property
    def chance(self) -> np.ndarray:
        """float[places]: the probability that an optional one is there, if its holder is."""
        return (self.presence / self.presence[self.forest.holder]).clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)

    @cached_property
    def is_involved(self) -> np.ndarray:
        """bool[places]: whether a variable lies in it."""
        return self.forest.with_holders(np.bincount(self.place, minlength=len(self.presence)) > 0)

    @cached_property
    def disputes(self) -> np.ndarray:
        """int[places]: for a record, how many of its variables and items leave a choice."""
        record, is_second = self.forest.record, np.diff(self.variable, prepend=-1) == 0
        disputed = self.place[is_second][np.unique(self.variable[is_second], return_index=True)[1]]
        places = np.append(disputed, np.flatnonzero(self.is_optional & self.is_involved))
        return np.bincount(record[places], minlength=len(record))


def _claimed_values(equalities: Sequence[Equality], fields: list[str]) -> pl.DataFrame:
    """`field` as an index, `candidate`, `number` and the code of the `currency`, in the candidates' order."""
    amounts = pl.concat([own.amounts.select("id", "field", "number", "unit") for own in equalities])
    return (
        amounts.unique(["id", "field"], keep="first")
        .sort("id")
        .select(
            field=pl.col("field").cast(pl.Enum(fields)).to_physical().cast(pl.Int64),
            candidate=pl.col("id").cast(pl.Int64),
            number=pl.col("number").cast(pl.Float64).fill_null(INVALID),
            currency=pl.col("unit").rank("dense").fill_null(NO_CURRENCY).cast(pl.Int64),
        )
    )


def _presence(forest: Forest, is_optional: np.ndarray, filled: np.ndarray) -> np.ndarray:
    """An optional item is as likely as its likeliest slot is to be `filled`, and any other as likely as its holder."""
    own = forest.greatest_within(filled).clip(_LEAST_CHANCE, 1)
    nearest = forest.nearest(is_optional)
    return np.where(nearest == NO_HOLDER, 1, own[nearest])
