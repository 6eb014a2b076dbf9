"""Find the likeliest options that satisfy the equations, and each option's probability given that they do.

The search runs from the innermost items to the records. A place adds up what its items contribute to each sum, takes in
its own fields one by one, and checks each equation as soon as it can. It then passes on only its contribution to the
sums above it. So the work grows with the number of distinct subtotals, and not with that of the combinations.

Where no state of a place satisfies an equation, that equation is passed over there. An item's own equations decide its
values, but never whether it is there, or else dropping it would be the likeliest way to satisfy them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sfvjax._util.segments import copy_numbers, maxima, ranges, starts, sums
from sfvjax.constraints.equations import amounts
from sfvjax.constraints.equations.clashes import NO_LOAD, Loads
from sfvjax.constraints.equations.grammar import Constant, Field, Operation, Sum, Term, fields_in
from sfvjax.constraints.equations.options import Options
from sfvjax.constraints.equations.scopes import Scope
from sfvjax.constraints.equations.states import SCORE_SCALE, UNSHARED, Program, States
from sfvjax.constraints.items import NO_HOLDER
from sfvjax.types.quantities import read_tolerance

_SUPPORT_BONUS = 1e-4  # In log probability. Ties go to the better supported.


@dataclass(frozen=True)
class _Subtotal:
    """What a place's items contribute to a sum."""

    of: Sum


_Column = Term | _Subtotal


@dataclass(frozen=True, eq=False)
class Problem:
    """The equations of a table, and what they choose among."""

    options: Options
    scopes: Sequence[Scope]
    loads: Loads

    @cached_property
    def summed(self) -> dict[Sum, np.ndarray]:
        return {term: summed for scope in self.scopes for term, summed in scope.summed.items()}

    @cached_property
    def needed(self) -> dict[Term, np.ndarray]:
        """bool[places] for each equation, where it applies; and for each sum, where it is passed on to the holder."""
        items_of = self.options.forest.items_of
        passed_on: dict[Term, np.ndarray] = {term: items_of(own.applies) for own in self.scopes for term in own.summed}
        return passed_on | {scope.sides: scope.applies for scope in self.scopes}

    @cached_property
    def owner(self) -> dict[str, np.ndarray]:
        """For each field, int[places]: the place whose variable is read there, or `NO_HOLDER`."""
        owner = {}
        for field, has in self.options.has.items():
            is_read = has | np.any([scope.readers(field) for scope in self.scopes], axis=0)
            owner[field] = np.where(is_read, self.options.forest.nearest(has), NO_HOLDER)
        return owner

    @cached_property
    def is_shared(self) -> dict[str, np.ndarray]:
        """For each field that any items read from their holders, bool[places]: those holders."""
        places = np.arange(len(self.options.presence))
        lenders = {field: owner[(owner != places) & (owner != NO_HOLDER)] for field, owner in self.owner.items()}
        return {field: np.isin(places, own) for field, own in lenders.items() if len(own)}

    @cached_property
    def score(self) -> np.ndarray:
        """float[options], which is 0 for the best of a variable."""
        variable, support = self.options.variable, self.options.support
        bonus = _SUPPORT_BONUS * support / maxima(support, variable).clip(np.finfo(float).tiny)[variable]
        score = np.round(SCORE_SCALE * (np.log(self.options.weight) + bonus))
        return score - maxima(score, variable)[variable]


@dataclass(frozen=True, eq=False)
class Outcome:
    """What searches have found. Each fills in its own records.

    Attributes:
        probability, is_chosen: [options].
        presence, is_present: [places], the same for being there.
        can_hold: bool[equations, places], whether any options satisfy it.
        can_fail: bool[equations, places], whether any that were kept violate it.
        is_broken: bool[equations, places], whether the chosen ones violate it.
        is_cut_short: bool[places]: for a record, whether a dropped state might have led to a better choice.
    """

    probability: np.ndarray
    is_chosen: np.ndarray
    presence: np.ndarray
    is_present: np.ndarray
    can_hold: np.ndarray
    can_fail: np.ndarray
    is_broken: np.ndarray
    is_cut_short: np.ndarray

    @classmethod
    def blank(cls, problem: Problem) -> "Outcome":
        options, places = len(problem.options.place), len(problem.options.presence)
        return cls(
            probability=np.zeros(options),
            is_chosen=np.zeros(options, bool),
            presence=np.zeros(places),
            is_present=np.zeros(places, bool),
            can_hold=np.zeros((len(problem.scopes), places), bool),
            can_fail=np.zeros((len(problem.scopes), places), bool),
            is_broken=np.zeros((len(problem.scopes), places), bool),
            is_cut_short=np.zeros(places, bool),
        )


class Search:
    """One pass over some records. `limit` is as for `Program`."""

    def __init__(self, problem: Problem, limit: np.ndarray) -> None:
        self._problem, self._forest = problem, problem.options.forest
        self._program = Program(problem.loads, limit, len(problem.is_shared))
        self._option_node = self._program.circuit.leaves(len(problem.options.place))
        self._present: list[tuple[np.ndarray, np.ndarray]] = []  # Places and nodes.
        self._violating: list[tuple[int, np.ndarray, np.ndarray]] = []  # An equation's number, places and nodes.
        self._can_hold = np.zeros((len(problem.scopes), len(limit)), bool)

    def run(self, is_searched: np.ndarray, outcome: Outcome) -> None:
        """Fill in the outcome for some records. `is_searched` is bool[places], and marks their items too."""
        forest, program = self._forest, self._program
        places = np.flatnonzero(is_searched & self._problem.options.is_involved)
        states = program.blank(places[:0], len(self._problem.summed))
        for depth in range(forest.depth[places].max(), -1, -1):
            states = self._with_fields(self._subtotals(places[forest.depth[places] == depth], items=states))
            self._present.append((states.place, states.node))
            if depth:
                states = self._with_absence(states.normalised())
        roots = program.merged(states._replace(load=np.full(len(states.load), NO_LOAD)))
        self._fill_in(outcome, is_searched, roots)

    def _subtotals(self, places: np.ndarray, items: States) -> States:
        """The states of each place's sums. Its undisputed items are added at once, and then the others in turn."""
        program, holder = self._program, self._forest.holder
        is_disputed = (np.bincount(items.run) > 1)[items.run]
        certain, disputed = items.take(~is_disputed), items.take(is_disputed)
        blank = program.blank(places, len(self._problem.summed))
        states = self._added_up(States.joined([blank, certain._replace(place=holder[certain.place])]))

        turn = copy_numbers(holder[disputed.place[starts(disputed.place)]])[disputed.run]
        order = np.lexsort((holder[disputed.place], turn))
        finished = []
        for rows in np.split(order, starts(turn[order]))[1:]:
            item = disputed.take(rows)._replace(place=holder[disputed.place[rows]])
            goes_on = np.isin(states.place, item.place)
            finished.append(states.take(~goes_on))
            states = program.merged(program.times(states.take(goes_on), item, amounts.add))
        return States.joined([*finished, states])

    def _added_up(self, states: States) -> States:
        """The product of all the rows of each place, by halving their number."""
        while len(second := np.flatnonzero(copy_numbers(states.place) % 2)):
            pairs = self._program.paired(states.take(second - 1), states.take(second), amounts.add)
            unpaired = np.delete(np.arange(len(states.place)), np.append(second - 1, second))
            states = States.joined([pairs, states.take(unpaired)])
        return states

    def _with_fields(self, states: States) -> States:
        """From the subtotals of the items, the states that satisfy the equations, with the sums for the holder."""
        problem, places = self._problem, np.unique(states.place)
        columns: list[_Column] = [_Subtotal(term) for term in problem.summed]
        pending = set(problem.options.fields)
        for number, scope in enumerate(problem.scopes):
            for field in [field for field in _in_order(scope.sides) if field in pending]:
                goals: list[Term] = [*(later.sides for later in problem.scopes[number:]), *problem.summed]
                states, columns = self._reduced(states, columns, goals, pending)
                states = self._program.times(states, self._options(field, places), _side_by_side)
                columns.append(Field(field))
                pending.remove(field)
            states = self._satisfying(number, states, columns)

        shared = states.shared.copy()
        for column, field in zip(shared.T, problem.is_shared, strict=True):
            column[problem.options.has[field][states.place]] = UNSHARED
        return self._reduced(states._replace(shared=shared), columns, list(problem.summed), pending)[0]

    def _options(self, field: str, places: np.ndarray) -> States:
        """A state for each option of the variable that each place reads. It counts only at its own place."""
        problem, options = self._problem, self._problem.options
        owner = problem.owner[field][places]
        first, end = np.searchsorted(options.field, options.fields.index(field) + np.arange(2))
        bounds = (first + np.searchsorted(options.place[first:end], owner, side) for side in ("left", "right"))
        reader, option = ranges(*bounds)
        states = self._program.blank(places[reader], terms=1)._replace(amount=options.amount[option, None])

        is_own = options.place[option] == states.place
        own = option[is_own]
        states.node[is_own], states.load[is_own] = self._option_node[own], problem.loads.of_option[own]
        states.log_mass[is_own], states.score[is_own] = np.log(options.weight[own]), problem.score[own]
        if field in problem.is_shared:
            is_shared = problem.is_shared[field][options.place[option]]
            states.shared[is_shared, list(problem.is_shared).index(field)] = option[is_shared]
        return States.joined([states, self._program.blank(places[owner == NO_HOLDER], terms=1)])

    def _satisfying(self, number: int, states: States, columns: list[_Column]) -> States:
        scope = self._problem.scopes[number]
        applies = scope.applies[states.place]
        if not applies.any():
            return states
        left, right = (self._value(side, states, columns) for side in (scope.sides.left, scope.sides.right))
        holds = applies & amounts.are_close(left, right, *read_tolerance(scope.equality.tolerance))
        if not scope.equality.any_currency:
            holds &= amounts.share_a_currency(left, right)
        violates = applies & ~holds & ~amounts.is_empty(left) & ~amounts.is_empty(right)
        preferred, is_kept = states.preferring(holds)
        self._can_hold[number, states.place[holds]] = True
        self._violating.append((number, states.place[violates & is_kept], states.node[violates & is_kept]))
        return preferred

    def _reduced(
        self, states: States, columns: list[_Column], goals: list[Term], pending: set[str]
    ) -> tuple[States, list[_Column]]:
        """Compute as much of the goals as the fields so far allow, and forget the rest."""
        needed: dict[_Column, np.ndarray] = {}
        for goal in goals:
            for part in _known_parts(goal, pending):
                needed[part] = needed.get(part, False) | self._problem.needed[goal][states.place]
        amount = np.empty((len(states.place), len(needed), 2))
        for number, (part, is_needed) in enumerate(needed.items()):
            value = self._value(part, states, columns) if is_needed.any() else amounts.constant(amounts.EMPTY)
            amount[:, number] = amounts.only_where(is_needed, value)
        return self._program.merged(states._replace(amount=amount)), list(needed)

    def _value(self, term: _Column, states: States, columns: list[_Column]) -> np.ndarray:
        """float[states, 2]."""
        if term in columns:
            return states.amount[:, columns.index(term)]
        if isinstance(term, Operation):
            return amounts.OPERATIONS[term.sign](
                *(self._value(own, states, columns) for own in (term.left, term.right))
            )
        if isinstance(term, Sum):
            own = amounts.only_where(
                self._problem.summed[term][states.place], self._value(term.summand, states, columns)
            )
            return amounts.add(self._value(_Subtotal(term), states, columns), own)
        assert isinstance(term, Constant), "A field is a column until all that reads it has been computed."
        return amounts.constant(term.number, len(states.place))

    def _with_absence(self, states: States) -> States:
        """Add a state for each optional place in which it is missing. On a tie it is there."""
        options = self._problem.options
        absent = self._program.blank(np.unique(states.place[options.is_optional[states.place]]), states.amount.shape[1])
        chance = np.where(options.is_optional[states.place], options.chance[states.place], 1)
        parts = []
        for part, own_chance in ((states, chance), (absent, 1 - options.chance[absent.place])):
            score = part.score + np.round(SCORE_SCALE * np.log(own_chance))
            parts.append(part._replace(log_mass=part.log_mass + np.log(own_chance), score=score))
        both = States.joined(parts)
        return self._program.merged(both._replace(score=both.score - maxima(both.score, both.run)[both.run]))

    def _fill_in(self, outcome: Outcome, is_searched: np.ndarray, roots: States) -> None:
        probability, is_chosen = self._program.circuit.posterior(roots.node)
        is_own = is_searched[self._problem.options.place]
        outcome.probability[is_own] = probability[self._option_node[is_own]]
        outcome.is_chosen[is_own] = is_chosen[self._option_node[is_own]]

        place, node = map(np.concatenate, zip(*self._present, strict=True))
        outcome.presence[is_searched] = sums(probability[node], place, len(is_searched))[is_searched]
        outcome.is_present[is_searched] = (sums(is_chosen[node], place, len(is_searched)) > 0)[is_searched]

        outcome.can_hold[:, is_searched] = self._can_hold[:, is_searched]
        outcome.can_fail[:, is_searched] = outcome.is_broken[:, is_searched] = False
        to_beat = np.full(len(is_searched), -np.inf)  # The scores within an item say nothing of its record's.
        to_beat[roots.place] = roots.score
        for number, place, node in self._violating:
            outcome.can_fail[number, place] = True
            outcome.is_broken[number, place[is_chosen[node]]] = True
            to_beat[place] = -np.inf
        dropped = self._program.dropped
        is_in_doubt = np.isfinite(dropped) & (dropped >= to_beat)
        outcome.is_cut_short[roots.place] = self._forest.with_holders(is_in_doubt)[roots.place]


def _in_order(sides: Operation) -> list[str]:
    """The fields of the longer side come first, since a total would multiply the states while it waits for the rest."""
    shorter, longer = sorted((sides.left, sides.right), key=lambda side: len(fields_in(side)))
    return list(dict.fromkeys([*fields_in(longer), *fields_in(shorter)]))


def _known_parts(term: Term, pending: set[str]) -> Iterator[_Column]:
    """The largest parts of a term that have no pending field, apart from constants and whole equations."""
    is_known = pending.isdisjoint(fields_in(term))
    if isinstance(term, Operation) and (term.sign == "==" or not is_known):
        yield from _known_parts(term.left, pending)
        yield from _known_parts(term.right, pending)
    elif isinstance(term, Sum) and not is_known:
        yield _Subtotal(term)
        yield from _known_parts(term.summand, pending)
    elif is_known and not isinstance(term, Constant):
        yield term


def _side_by_side(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.concatenate([left, right], axis=1)
