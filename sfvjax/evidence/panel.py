"""The panel: all that is settled about the sources and the slot types before any truth is inferred.

That is how to read their answers, which slots each source looked at, what an abstention is worth, and which sources
share their errors.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np
import polars as pl
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from sfvjax._util.segments import maxima, ranks, sums
from sfvjax.data.table import ClaimTable
from sfvjax.evidence.answers import Classes, Confidences
from sfvjax.evidence.consistency import consistency_weights
from sfvjax.evidence.priors import Priors
from sfvjax.evidence.stored import check_array, check_length, check_names
from sfvjax.weights.dependence import Dependence, families_by_errors

_MOST_SOURCES = 500  # The work grows with the square of the sources, so only the most active are compared.
_MOST_PAIRS = 2e7  # Of replies to one slot. To bound the work, a regular sample of the slots is compared beyond it.
_LEAST_SOURCES = 4  # The agreements of any three can be explained by their skills alone.
_LEAST_OVERLAP = 8  # An agreement that rests on fewer answers is mostly sampling error.
_DENSE_SHARE = 0.1  # A fuller matrix is multiplied faster as a dense one.


@dataclass(frozen=True)
class Attendance:
    """Tells a source that looked at a slot and found nothing from one that was never asked.

    A source is taken to look at the entities that it speaks of, in the slot types that it ever answers.

    Attributes:
        types: The slot types.
        answered: [sources], the types in which its silence counts, as places in `types`.
        attention: [sources], the chance that it looked at a slot of such a type that it has no reply to.
    """

    types: list[str]
    answered: list[list[int]]
    attention: list[float]

    @classmethod
    def fit(cls, table: ClaimTable) -> "Attendance":
        count, entity = len(table.sources), table.entity
        spoken_of = _pairs(table.reply_source, entity[table.reply_slot], count)
        answered = _pairs(table.reply_source, table.type[table.reply_slot], count)
        coverage = spoken_of @ np.bincount(entity) / len(table.slots)
        askable = answered @ np.bincount(table.type)
        replies = np.bincount(table.reply_source, minlength=count)
        attention = ((coverage * askable - replies) / (askable - replies).clip(1)).round(12).clip(0)
        types = np.split(answered.indices, answered.indptr[1:-1])
        watched: list[list[int]] = [
            own.tolist() if chance > 0 else [] for own, chance in zip(types, attention, strict=True)
        ]
        return cls(table.types, watched, attention.tolist())

    @classmethod
    def unknown(cls, sources: int) -> "Attendance":
        """No source is expected in any slot."""
        return cls([], [[] for _ in range(sources)], [0.0] * sources)

    def check(self, sources: int) -> None:
        check_names("types", self.types)
        check_length("answered", self.answered, sources)
        check_array("attention", self.attention, (sources,), least=0, most=1)
        places = [place for own in self.answered for place in own]
        check_array("answered", places, (len(places),), least=0, most=len(self.types) - 1)

    @cached_property
    def expected(self) -> sp.csr_array:
        """[types + 1, sources + 1], 1 where silence counts. The last row and column, for new ones, are empty."""
        source = np.repeat(np.arange(len(self.answered)), [len(own) for own in self.answered])
        slot_type = np.array([place for own in self.answered for place in own], np.intp)
        shape = len(self.types) + 1, len(self.answered) + 1
        return sp.csr_array((np.ones(len(source)), (slot_type, source)), shape).sign()

    @cached_property
    def is_expected(self) -> np.ndarray:
        """`expected`, as a dense array of booleans."""
        return self.expected.astype(bool).toarray()


@dataclass(frozen=True)
class AbstentionEffects:
    """What the model adds where each source either answers or says that it found nothing.

    Sources that read one text misread the same passages, so their skills differ more than their agreement shows. The
    first three fields are as in `Priors`.

    Attributes:
        empty_leader: As `leader`, for the best source's abstention. A fit makes it 0: a source's skill at reading says
            little of what it leaves out.
    """

    most_omissions: float | None
    leader: float
    leader_power: float
    empty_leader: float

    @classmethod
    def fit(cls, table: ClaimTable, priors: Priors) -> "AbstentionEffects | None":
        if table.abstentions is None:
            return None
        return cls(priors.most_omissions, priors.leader, priors.leader_power, empty_leader=0.0)

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_array(name, value or 0, (), least=0)

    def reply_weight(self, table: ClaimTable) -> np.ndarray:
        """float[replies]: `min(1, most_omissions / the slot's abstentions)` for an abstention, and otherwise 1."""
        if self.most_omissions is None:
            return np.ones(len(table.reply_slot))
        abstains = sums(table.is_abstention, table.reply) > 0
        abstentions = sums(abstains, table.reply_slot)[table.reply_slot]
        return np.where(abstains, np.minimum(self.most_omissions / abstentions.clip(1), 1), 1)

    def lead(
        self, table: ClaimTable, skill: np.ndarray, weight: np.ndarray, amount: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The log-odds that each of the [candidates], and no answer in the [slots], gets from its best supporter.

        That is `leader * skill ^ leader_power`, scaled by the supporter's share of the slot's greatest weight.

        Args:
            skill: float[claims], its source's accuracy over the best source's.
            weight, amount: float[claims], as in `Observations`.
        """
        greatest = maxima(weight, table.claim_slot)[table.claim_slot]
        share = skill**self.leader_power * weight / (greatest + (greatest == 0))
        lead = self.leader * maxima(share * amount, table.candidate)
        return lead, self.empty_leader * maxima(share * table.is_abstention, table.claim_slot)


@dataclass(frozen=True)
class Families:
    """Each source's family, from a `group` column and from what `sfvjax.weights.dependence` finds.

    Attributes:
        first: [sources], the first member of its family.
        correlation: [sources], that of the errors of any two members. It is 1 for a declared `group`.
    """

    first: list[int]
    correlation: list[float]

    @classmethod
    def fit(cls, table: ClaimTable, classes: Classes, detect: bool, label: np.ndarray | None) -> "Families":
        """`label` is float[candidates]: 1, 0, or NaN where there is none."""
        family, correlation = np.arange(len(table.sources)), np.zeros(len(table.sources))
        if detect:
            members, cluster, member_correlation = _related_by_agreement(table, classes)
            family[members] = len(family) + cluster
            correlation[members] = member_correlation
        if detect and label is not None:
            members, cluster, member_correlation = _related_by_errors(table, label, np.flatnonzero(correlation == 0))
            family[members] = 2 * len(family) + cluster
            correlation[members] = member_correlation
        found = _families(family, correlation)
        return _with_groups(table, found) if "group" in table.rows.columns else found

    def joined(self, earlier: "Families", place: np.ndarray) -> "Families":
        """Sources of one family in either are of one in the result. `place` is int[earlier sources], among these."""
        correlation = np.array(self.correlation)
        correlation[place] = np.maximum(correlation[place], earlier.correlation)
        return self.linked(place, np.array(earlier.first), correlation)

    def linked(self, member: np.ndarray, group: np.ndarray, correlation: np.ndarray) -> "Families":
        """Also join the members of each numbered group. A family gets the highest `correlation` of its sources."""
        count = len(self.first)
        # A graph that links each source to a node for its family, and to one for each of its groups.
        source, node = np.append(np.arange(count), member), count + np.append(self.first, count + group)
        links = sp.csr_array((np.ones(len(source)), (source, node)), (node.max() + 1, node.max() + 1))
        family = connected_components(links)[1][:count]
        return _families(family, maxima(correlation, family)[family])

    def check(self, sources: int) -> None:
        check_array("first", self.first, (sources,), least=0, most=sources - 1)
        check_array("correlation", self.correlation, (sources,), least=0, most=1)


class Panel(msgspec.Struct, frozen=True, dict=True):
    """How a table's claims are to be read.

    Arrays over sources have one more element, for the *typical* source, which stands for any that was not seen. A
    *cell* is a source, a label set and a column of `Classes`, numbered in that order.

    Attributes:
        sources: Their names.
        counts_silence: Whether it counts against a value that a source did not give it.
        confused_cells: The cells that have confusions, ascending. A source with few answers uses the typical one's.
        abstentions: None unless the sources report abstentions.
        consistency_weight: [sources], by how well its samples of one slot agree. None if no source has several.
    """

    sources: list[str]
    confidences: Confidences
    classes: Classes
    attendance: Attendance
    families: Families
    counts_silence: bool
    confused_cells: list[int]
    abstentions: AbstentionEffects | None = msgspec.field(name="records")  # Its key in model.json.
    consistency_weight: list[float] | None

    @classmethod
    def fit(
        cls,
        table: ClaimTable,
        priors: Priors,
        label: np.ndarray | None,
        earlier_classes: Classes | None,
        *,
        reliability: bool,
        ranked: bool,
        silence: bool,
        redundancy: bool,
        label_bias: bool,
    ) -> "Panel":
        confidences = Confidences.fit(table, priors, ranked)
        amount = confidences.amounts(table)
        may_be_class = ~confidences.is_yes_or_no(table)[table.claim_slot]
        classes = Classes.fit(table, amount * may_be_class)
        classes = classes if earlier_classes is None else earlier_classes.followed_by(classes)
        return cls(
            sources=table.sources.to_list(),
            confidences=confidences,
            classes=classes,
            attendance=Attendance.fit(table) if silence else Attendance.unknown(len(table.sources)),
            families=Families.fit(table, classes, redundancy, label),
            counts_silence=silence,
            confused_cells=_confused_cells(table, classes, amount, priors.answers) if label_bias else [],
            abstentions=AbstentionEffects.fit(table, priors),
            consistency_weight=consistency_weights(table, priors) if reliability else None,
        )

    def check(self) -> None:
        count = len(self.sources)
        check_names("sources", self.sources, least=1)
        self.confidences.check(count)
        self.classes.check()
        self.attendance.check(count)
        self.families.check(count)
        if self.consistency_weight is not None:
            check_array("consistency_weight", self.consistency_weight, (count,), least=0)
        cells = self.confused_cells
        check_array("confused_cells", cells, (len(cells),), least=0, most=math.prod(self.cell_shape) - 1)
        check_array("steps between confused_cells", np.diff(cells), (max(len(cells) - 1, 0),), least=1)

    @property
    def typical(self) -> int:
        return len(self.sources)

    @property
    def cell_shape(self) -> tuple[int, ...]:
        return len(self.sources) + 1, *self.classes.exists.shape

    @cached_property
    def attention(self) -> np.ndarray:
        """float[sources + 1]."""
        return np.append(self.attendance.attention, 0.0)

    @cached_property
    def family(self) -> np.ndarray:
        """int[sources + 1]."""
        return np.append(self.families.first, self.typical)

    @cached_property
    def correlation(self) -> np.ndarray:
        """float[sources + 1]."""
        return np.append(self.families.correlation, 0.0)


def _confused_cells(table: ClaimTable, classes: Classes, amount: np.ndarray, least_answers: float) -> list[int]:
    """Each cell that occurs for a source with enough answers in its label set, and all of the typical source's."""
    if not classes.types:
        return []
    label_set, column = classes.label_sets(table)[table.claim_slot], classes.columns(table)[table.candidate]
    source_in_set = ranks(label_set * len(table.sources) + table.source)
    has_own = (label_set < classes.open_set) & (sums(amount, source_in_set)[source_in_set] >= least_answers)
    shape = len(table.sources) + 1, *classes.exists.shape
    own = np.ravel_multi_index((table.source[has_own], label_set[has_own], column[has_own]), shape)
    typical = len(table.sources) * classes.exists.size + np.flatnonzero(classes.guess[: classes.open_set])
    return np.union1d(own, typical).tolist()


def _pairs(source: np.ndarray, other: np.ndarray, sources: int) -> sp.csr_array:
    """[sources, others], 1 for each pair that occurs."""
    return sp.csr_array((np.ones(len(source)), (source, other)), (sources, other.max() + 1)).sign()


def _families(family: np.ndarray, correlation: np.ndarray) -> Families:
    """From any numbering of the sources' families."""
    _, first, place = np.unique(family, return_index=True, return_inverse=True)
    return Families(first[place].tolist(), correlation.round(9).tolist())


def _related_by_agreement(table: ClaimTable, classes: Classes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sources that are in a family, and for each its cluster and its correlation."""
    answers = sums(table.is_response, table.source)
    active = np.sort(np.argsort(-answers, kind="stable")[:_MOST_SOURCES])
    agreement, overlap, open_share = _agreements(table, classes, active)
    compared = overlap.max(axis=1) >= _LEAST_OVERLAP
    if compared.sum() < _LEAST_SOURCES:
        return active[:0], active[:0], np.zeros(0)
    active, agreement, overlap = active[compared], agreement[compared][:, compared], overlap[compared][:, compared]

    dependence = Dependence.fit(agreement, overlap)
    correlation = dependence.correlation(open_share)[dependence.family]
    related = correlation > 0
    return active[related], dependence.family[related], correlation[related]


def _related_by_errors(table: ClaimTable, label: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, ...]:
    """The same among these sources, from the wrong answers that they share in labelled single-valued slots."""
    used = table.is_response & ~np.isnan(label)[table.candidate] & ~table.is_list[table.candidate]
    source, candidate = table.source[used], table.candidate[used]
    answers = np.bincount(source, minlength=len(table.sources))[sources]
    compared = min(_MOST_SOURCES, (answers >= _LEAST_OVERLAP).sum())
    sources = np.sort(sources[np.argsort(-answers, kind="stable")[:compared]])
    if len(sources) < 2:
        return sources[:0], sources[:0], np.zeros(0)

    def by_source(column: np.ndarray, entries: np.ndarray) -> sp.csr_array:
        return sp.csr_array((entries, (source, column)), (len(table.sources), column.max() + 1))[sources].sign()

    is_wrong, slot = 1 - label[candidate], table.slot[candidate]
    replied, errors = by_source(slot, np.ones(len(slot))), by_source(candidate, is_wrong)
    cluster, correlation = families_by_errors(
        overlap=_products(replied, replied),
        errors=_products(by_source(slot, is_wrong), replied),
        same_errors=_products(errors, errors),
    )
    related = np.bincount(cluster)[cluster] > 1
    return sources[related], cluster[related], correlation[cluster[related]]


def _agreements(table: ClaimTable, classes: Classes, active: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The correlation of each two sources' answers, on the entities that both speak of.

    Returns:
        The correlations; how many answers each rests on, which is 0 for a source and itself; and the share of all
        answers that are not classes.
    """
    replies_by_slot = np.bincount(table.reply_slot).clip(max=_MOST_SOURCES).astype(float)
    stride = math.ceil((replies_by_slot**2).sum() / _MOST_PAIRS)
    used = table.is_response & (table.claim_slot % stride == 0)
    source, candidate, slot = table.source[used], table.candidate[used], table.claim_slot[used]

    def by_source(column: np.ndarray, entries: np.ndarray | float = 1.0) -> sp.csr_array:
        shape = len(table.sources), column.max(initial=0) + 1
        return sp.csr_array((np.broadcast_to(entries, len(source)), (source, column)), shape)[active]

    answers, by_entity = by_source(candidate), by_source(table.entity[slot])
    same, own = _products(answers, answers), _products(by_entity, by_entity.sign())
    is_class = classes.columns(table)[candidate] < classes.other
    if is_class.any():
        replied, frequencies = by_source(slot).sign(), by_source(*_class_frequencies(table, classes, used))
        shared, chance = _products(replied, replied), _products(frequencies, frequencies)
        same, own = same - shared * chance, (own - shared * np.diag(chance)[:, None]).clip(0)
    overlap = np.sqrt(own * own.T)
    np.fill_diagonal(overlap, 0)
    agreement = (same / overlap.clip(1e-9)).clip(-1, 1) * (overlap > 0)
    return agreement, overlap, 1 - is_class.sum() / max(len(is_class), 1)


def _products(left: sp.csr_array, right: sp.csr_array) -> np.ndarray:
    """`left @ right.T`."""
    if left.nnz > _DENSE_SHARE * math.prod(left.shape):
        return left.toarray() @ right.toarray().T
    return (left @ right.T).toarray()


def _class_frequencies(table: ClaimTable, classes: Classes, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A column and an entry for each used claim. Two sources' rows then multiply to their chance of agreeing."""
    label_sets = classes.label_sets(table)
    label_set, column = label_sets[table.claim_slot[used]], classes.columns(table)[table.candidate[used]]
    source_in_set = ranks(label_set * len(table.sources) + table.source[used])
    set_share = np.bincount(label_sets)[label_set] / len(label_sets)
    entry = (column < classes.other) * np.sqrt(set_share) / np.bincount(source_in_set)[source_in_set]
    return label_set * (classes.other + 1) + column, entry


def _with_groups(table: ClaimTable, families: Families) -> Families:
    """Join the families with the declared groups."""
    groups = table.rows.select(pl.col("source").to_physical(), pl.col("group").rank("dense")).drop_nulls().unique()
    member, group = groups["source"].to_numpy().astype(np.intp), groups["group"].to_numpy().astype(np.intp)
    declared = sums(np.bincount(group)[group] > 1, member, len(table.sources)) > 0
    return families.linked(member, group, np.maximum(families.correlation, declared))
