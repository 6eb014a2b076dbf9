"""A table's claims as the pooled model's data: weighted counts, in sparse matrices."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from sfvjax._util.columns import positions
from sfvjax._util.segments import distinct_pairs, maxima, ranks, sums
from sfvjax._util.threads import cached_property
from sfvjax.data.table import ClaimTable
from sfvjax.evidence.panel import Panel
from sfvjax.solver.arrays import Matrix
from sfvjax.weights.dependence import effective_weight

_DECIMALS = 6  # The digits of a count of voters beyond these depend on the order of a sum.
_MOST_DENSE = 1024  # A matrix of no more entries is made and used sooner than a sparse one is made.


@dataclass(frozen=True, eq=False)
class Observations:
    """What is observed of each slot. It depends on its entity's claims and on the panel alone.

    Attributes:
        source_weight: float[claims], from the method's source weights.
        usual_voters: Only a part of the pool was asked about a slot that has fewer `voters`. There a source that says
            nothing of the entity has not looked.
    """

    panel: Panel
    table: ClaimTable
    source_weight: np.ndarray
    usual_voters: float = 0.0

    # Where each slot, candidate and claim belongs.

    @cached_property
    def source_index(self) -> np.ndarray:
        """int[the table's sources], each one's index in the panel. A new one gets -1, the typical source."""
        return positions(self.panel.sources, self.table.sources)

    @cached_property
    def is_list(self) -> np.ndarray:
        """bool[slots]: whether each of its values is true or false by itself."""
        return self.table.slots["is_list"].to_numpy() | self.panel.confidences.is_yes_or_no(self.table)

    @cached_property
    def in_list(self) -> np.ndarray:
        """bool[candidates]."""
        return self.is_list[self.table.slot]

    @cached_property
    def label_set(self) -> np.ndarray:
        """int[slots]."""
        return np.where(self.is_list, self.panel.classes.list_set, self.panel.classes.label_sets(self.table))

    @cached_property
    def column(self) -> np.ndarray:
        """int[candidates]."""
        return self.panel.classes.columns(self.table)

    @cached_property
    def is_unclaimed(self) -> np.ndarray:
        """bool[slots, columns]: the classes that no source gave, and always the last column, for any other value."""
        is_unclaimed = self.panel.classes.exists[self.label_set]
        is_unclaimed[self.table.slot, self.column] = False
        is_unclaimed[:, -1] = True
        return is_unclaimed

    @property
    def cell(self) -> np.ndarray:
        """int[claims], a place in `cells`."""
        return self._cells[0]

    @cached_property
    def cells(self) -> tuple[np.ndarray, ...]:
        """The source, the label set and the column of each cell that occurs."""
        return np.unravel_index(self._cells[1], self.panel.cell_shape)

    @cached_property
    def confusion(self) -> np.ndarray:
        """int[cells], a place among the panel's confused cells: its own, or else the typical source's, or else -1."""
        _, label_set, column = self.cells
        typical = np.ravel_multi_index((self.panel.typical, label_set, column), self.panel.cell_shape)
        own = _places(self.panel.confused_cells, self._cells[1])
        return np.where(own < 0, _places(self.panel.confused_cells, typical), own)

    # How much each counts.

    @cached_property
    def amount(self) -> np.ndarray:
        """float[claims], how much of an answer each is."""
        return self.panel.confidences.amounts(self.table)

    @cached_property
    def rank(self) -> np.ndarray:
        """float[claims], of its confidence among its source's, from -1 to 1."""
        return self.panel.confidences.ranks(self.table, self.source_index)

    @cached_property
    def reply_weight(self) -> np.ndarray:
        """float[replies]: the weight of its source and its draws, as it counts among its family and abstentions."""
        weight = maxima(self._own_weight, self.table.reply)
        if self.panel.abstentions:
            weight = weight * self.panel.abstentions.reply_weight(self.table)
        return weight if self._is_independent else weight * self._weight_in_slot

    @cached_property
    def claim_weight(self) -> np.ndarray:
        """float[claims]. A claim counts for less if the rest of its family agrees, and also if the rest does not.

        So it gets the geometric mean of two effective weights: among those that agree, and among all that attend.
        """
        if self._is_independent:
            return self._own_weight
        table, source = self.table, self._claim_source
        agreeing = ranks(table.candidate * len(self.panel.family) + self.panel.family[source])
        among_agreeing = effective_weight(sums(self.amount, agreeing)[agreeing], self.panel.correlation[source])
        return self._own_weight * np.sqrt(among_agreeing * self._weight_in_slot[table.reply])

    @cached_property
    def count(self) -> np.ndarray:
        """float[claims]: how many answers each counts as in the likelihood. A denial takes one away."""
        confidences = self.panel.confidences
        answers = self.amount * (1 + confidences.weight * self.rank) - confidences.denials(self.table)
        return self.claim_weight * answers

    @cached_property
    def absent_weight(self) -> np.ndarray:
        """float[sources + 1]: its effective weight where it has no reply."""
        panel = self.panel
        family_attending = sums(panel.attention, panel.family)[panel.family]
        return effective_weight(1 + family_attending - panel.attention, panel.correlation)

    @cached_property
    def voters(self) -> np.ndarray:
        """float[slots]: the sources that reply, by their independent draws.

        Where silence counts, a source that speaks of the entity has a say in all of its slots.
        """
        table, draws = self.table, self.panel.confidences.effective_draws(self.table)
        by_reply = maxima(draws, table.reply) if isinstance(draws, np.ndarray) else None
        voters = np.bincount(table.reply_slot, by_reply).round(_DECIMALS)
        if not self.panel.attention.any():
            return voters
        return np.maximum(voters, np.diff(self._speakers.indptr)[table.entity])

    # The vote.

    @cached_property
    def vote(self) -> np.ndarray:
        """float[claims], how much of an independent answer each is."""
        return self.amount * self.claim_weight

    @cached_property
    def votes(self) -> np.ndarray:
        """float[candidates]."""
        return sums(self.vote, self.table.candidate)

    @cached_property
    def vote_share(self) -> np.ndarray:
        """float[candidates]. The shares of a single-valued slot sum to at most 1."""
        return self.weighted_vote_share(np.ones(len(self.panel.family)))

    def weighted_vote_share(self, weight: np.ndarray) -> np.ndarray:
        """`vote_share`, with a float[sources + 1] weight on each one's vote."""
        slot, votes = self.table.slot, sums(self.vote * weight[self._claim_source], self.table.candidate)
        cast = np.where(self.is_list, maxima(votes, slot), sums(votes, slot))
        voters = np.maximum(self.over_attending(weight), cast)
        return votes / (voters + (voters == 0))[slot]

    # Sums over the claims and the sources.

    @cached_property
    def support(self) -> Matrix:
        """[candidates, cells], the claims' counts."""
        shape = len(self.table.slot), len(self._cells[1])
        return _matrix(self.count, self.table.candidate, self.cell, shape)

    @cached_property
    def confused(self) -> Matrix:
        """[slots, confused cells], the claims' counts."""
        return self.by_confusion(self.count)

    def by_confusion(self, values: np.ndarray) -> Matrix:
        """float[claims] as [slots, confused cells]."""
        shape = len(self.table.slots), len(self.panel.confused_cells)
        if not self.panel.confused_cells:
            return np.zeros(shape)
        confusion = self.confusion[self.cell]
        used = confusion >= 0
        return _matrix(values[used], self.table.claim_slot[used], confusion[used], shape)

    def over_replying(self, by_source: np.ndarray) -> np.ndarray:
        """[slots]: the weighted sum of a number for each source that replies."""
        return self._weighted_replies @ by_source

    def over_absent(self, by_source: np.ndarray) -> np.ndarray:
        """[slots]: the sum of a number for each source that answers the slot's type but has no reply here."""
        over_type = (self.panel.attendance.expected @ by_source)[self._type]
        if self.usual_voters and self.panel.attention.any():
            over_type[self.voters < self.usual_voters] = self._expected_speakers @ by_source
        return over_type - self._expected_replies @ by_source

    def over_attending(self, by_source: np.ndarray) -> np.ndarray:
        """[slots]: the weighted sum of a number for each source that replies, or is expected to have looked."""
        return self.over_replying(by_source) + self.over_absent(self.absent_weight * self.panel.attention * by_source)

    def exposure(self, by_slot: np.ndarray) -> np.ndarray:
        """float[sources + 1]: the expected sum of a number for each slot that the source looked at."""
        expected = self.panel.attendance.expected
        over_types = expected.T @ sums(by_slot, self._type, expected.shape[0])
        over_absences = over_types - self._expected_replies.T @ by_slot
        return self._replies.T @ by_slot + self.panel.attention * over_absences

    @cached_property
    def _own_weight(self) -> np.ndarray:
        """float[claims], whatever the other sources say."""
        weight = self.source_weight * self.panel.confidences.effective_draws(self.table)
        if self.panel.consistency_weight is None:
            return weight
        return weight * np.append(self.panel.consistency_weight, 1)[self._claim_source]

    @cached_property
    def _claim_source(self) -> np.ndarray:
        return (self.source_index % len(self.panel.family))[self.table.source]

    @cached_property
    def _reply_source(self) -> np.ndarray:
        return (self.source_index % len(self.panel.family))[self.table.reply_source]

    @cached_property
    def _type(self) -> np.ndarray:
        """int[slots], a row of `Attendance.expected`."""
        types = self.panel.attendance.types
        return positions(types, self.table.slots["type"]) % (len(types) + 1)

    @cached_property
    def _cells(self) -> tuple[np.ndarray, np.ndarray]:
        table, classes = self.table, self.panel.classes
        within_source = self.label_set[table.slot] * (classes.other + 1) + self.column
        number = self._claim_source * classes.exists.size + within_source[table.candidate]
        cell = ranks(number)
        numbers = np.empty(cell.max() + 1, np.intp)
        numbers[cell] = number
        return cell, numbers

    @cached_property
    def _is_independent(self) -> bool:
        return not self.panel.correlation.any()

    @cached_property
    def _weight_in_slot(self) -> np.ndarray:
        panel, source = self.panel, self._reply_source
        family_in_slot = ranks(self.table.reply_slot * len(panel.family) + panel.family[source])
        expected = sums(panel.attention, panel.family)[panel.family[source]]
        beyond_expected = sums(1 - panel.attention[source], family_in_slot)[family_in_slot]
        return effective_weight(expected + beyond_expected, panel.correlation[source])

    def _by_reply(self, values: np.ndarray) -> Matrix:
        shape = len(self.table.slots), len(self.panel.family)
        return _matrix(values, self.table.reply_slot, self._reply_source, shape)

    @cached_property
    def _replies(self) -> Matrix:
        return self._by_reply(np.ones(len(self._reply_source)))

    @cached_property
    def _weighted_replies(self) -> Matrix:
        return self._by_reply(self.reply_weight)

    @cached_property
    def _speakers(self) -> sp.csr_array:
        """[entities, sources + 1], 1 where the source has a reply in any of the entity's slots."""
        entity, sources = self.table.entity, len(self.panel.family)
        _, (speaker_entity, speaker) = distinct_pairs(entity[self.table.reply_slot], self._reply_source)
        row_starts = speaker_entity.searchsorted(np.arange(entity[-1] + 2))
        return sp.csr_array((np.ones(len(speaker)), speaker, row_starts), (entity[-1] + 1, sources))

    @cached_property
    def _expected_speakers(self) -> sp.csr_array:
        """[slots with fewer voters than usual, sources + 1]."""
        is_partial = self.voters < self.usual_voters
        of_entities = self._speakers[self.table.entity[is_partial]]
        return of_entities.multiply(self.panel.attendance.expected[self._type[is_partial]])

    @cached_property
    def _expected_replies(self) -> Matrix:
        is_expected = self.panel.attendance.is_expected[self._type[self.table.reply_slot], self._reply_source]
        return self._by_reply(is_expected.astype(float))


def _matrix(values: np.ndarray, row: np.ndarray, column: np.ndarray, shape: tuple[int, int]) -> Matrix:
    """The rows are in order already, so nothing need be sorted or copied."""
    if (size := shape[0] * shape[1]) <= _MOST_DENSE:
        return sums(values, row * shape[1] + column, size).reshape(shape)
    row_starts = np.append(0, np.cumsum(np.bincount(row, minlength=shape[0])))
    return sp.csr_array((values, column, row_starts), shape)


def _places(ascending: list[int], wanted: np.ndarray) -> np.ndarray:
    """The place of each wanted number, or -1."""
    place = np.searchsorted(ascending, wanted)
    return np.where(np.append(ascending, -1)[place] == wanted, place, -1)
