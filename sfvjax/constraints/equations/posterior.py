"""Condition the probabilities on the equations.

An equation is not linear in the probabilities, and its linear relaxation would only pull them all down. So the slots
are taken to be independent, with the solver's probabilities, and Bayes' rule does the rest:

    P(combination) is in proportion to the product of x over its values if it satisfies the equations, and else 0

A value's probability is the sum over the combinations that have it, and the likeliest combination is the choice.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
import scipy.sparse as sp

from sfvjax._util.columns import frame_of, take
from sfvjax._util.segments import starts, sums
from sfvjax._util.wording import counted, listed, quoted
from sfvjax.constraints.coherence import Coherence
from sfvjax.constraints.equations.clashes import Loads, forced
from sfvjax.constraints.equations.grammar import fields_in
from sfvjax.constraints.equations.options import Options, Prior
from sfvjax.constraints.equations.scopes import Scope
from sfvjax.constraints.equations.search import Outcome, Problem, Search
from sfvjax.constraints.items import NO_HOLDER, Items
from sfvjax.data.table import ClaimTable
from sfvjax.notes import Kind, Note

MOST_PAIRS = 2**22  # Of states, over all the steps of one search. They take a few seconds and a few hundred MB.
_LIMITS = (2**9, 2**13, MOST_PAIRS)  # For one step. Few records are still in doubt after the first, quick pass.
_LEAST_LIMIT = 2**6  # However many disputes share the pairs.
_RECORDS_NAMED = 5

# A row is the `id` of a candidate that a `formula` reads in a `record`, with what became of it there.
UNMET = pl.Schema(
    {"id": pl.Int64, "formula": pl.String, "record": pl.String, "is_cut_short": pl.Boolean, "is_broken": pl.Boolean}
)


@dataclass(frozen=True, eq=False)
class Posterior:
    """What the equations make of a table. Each array is [candidates].

    Attributes:
        x: The probabilities, given the equations.
        is_bound: Whether an equation that can hold decides it.
        is_chosen: Whether it is bound, and in the likeliest combination.
        scale: For the others, what turns `x` into the probability given that combination's items. It is 0 in an item
            that is left out.
        moved_by: For the name of each equation, the candidates that it may have moved.
        terms: Rows of `UNMET`, for all the candidates that the equations read. They also say whether the equation
            `can_fail` there, and whether the candidate `is_likeliest`, even if it is not bound.
    """

    x: np.ndarray
    is_bound: np.ndarray
    is_chosen: np.ndarray
    scale: np.ndarray
    moved_by: dict[str, np.ndarray]
    terms: pl.DataFrame

    @property
    def is_ruled_out(self) -> np.ndarray:
        """Whether it is false in the likeliest combination."""
        return (self.is_bound & ~self.is_chosen) | (self.scale == 0)

    def unmet(self, holds: np.ndarray, forbidden: np.ndarray) -> pl.DataFrame:
        """The `terms` that are broken or cut short, given the candidates that the decision `holds` and has `forbidden`.

        It breaks an equation too if it forbids the choice, or fills a field whose being empty was the only way out.
        """
        ids = self.terms["id"].to_numpy()
        is_lost = pl.lit(pl.Series((forbidden & self.is_chosen)[ids]))
        is_added = pl.lit(pl.Series(holds[ids])) & pl.col("can_fail") & ~pl.col("is_likeliest")
        terms = self.terms.with_columns(is_lost=is_lost, is_added=is_added)
        was_lost, was_added = (pl.col(name).any().over("formula", "record") for name in ("is_lost", "is_added"))
        terms = terms.with_columns(pl.col("is_broken") | was_lost | (was_added & pl.col("can_fail")))
        return terms.filter(pl.col("is_broken") | pl.col("is_cut_short")).select(list(UNMET))


def condition(table: ClaimTable, coherence: Coherence, x: np.ndarray, support: np.ndarray) -> Posterior:
    """`x` and `support` are float[candidates]."""
    A = sp.vstack([sp.csr_array((0, len(x))), *(linear.A for linear in coherence.rows)], format="csr")
    b = np.concatenate([[], *(linear.b for linear in coherence.rows)])
    items, prior = Items.of(table), Prior(x, support, *forced(A, b))
    options = Options.of(coherence.equalities, items, prior)
    scopes = [Scope.of(equality, options.forest, options.has) for equality in coherence.equalities]
    problem = Problem(options, scopes, Loads(A, b, options, prior))
    return _posterior(problem, _search(problem), items, x)


def unmet_notes(unmet: pl.DataFrame) -> list[Note]:
    """From rows of `UNMET`, a note for each equation and each way in which it fell short."""
    if unmet.is_empty():
        return []
    by_record = unmet.group_by("formula", "record").agg(pl.col("is_broken", "is_cut_short").any())
    cases = by_record.group_by("formula", "is_broken", "is_cut_short").agg(pl.col("record").sort())
    return [_note(*case) for case in cases.sort("formula", "is_cut_short", ~pl.col("is_broken")).rows()]


def _note(formula: str, is_broken: bool, is_cut_short: bool, records: list[str]) -> Note:
    where = f"the equation {quoted(formula)} in {counted(len(records), 'record')}: {listed(records, _RECORDS_NAMED)}"
    kept = "The likeliest values are kept, and are at the head of the review queue."
    if not is_cut_short:
        text = f"No claimed values satisfy {where}. {kept} If they are only rounded, raise the equation's tolerance."
        return Note(text, Kind.UNCLAIMED)
    outcome = f"None that was tried satisfies it. {kept}" if is_broken else "A likelier one may satisfy it too."
    return Note(f"Too many values are disputed to try every combination for {where}. {outcome}", Kind.INEXACT)


def _search(problem: Problem) -> Outcome:
    """Search the records in batches, and then again with a higher limit those that were cut short."""
    options, outcome = problem.options, Outcome.blank(problem)
    record, steps = options.forest.record, options.disputes.clip(1)
    highest = (MOST_PAIRS // steps).clip(_LEAST_LIMIT)
    records = np.unique(record[options.place])
    for most in _LIMITS:
        limit = np.minimum(most, highest)
        batch = np.cumsum((limit * steps)[records]) // MOST_PAIRS
        for own in np.split(records, starts(batch))[1:]:
            Search(problem, limit[record]).run(np.isin(record, own), outcome)
        records = records[outcome.is_cut_short[records] & (limit < highest)[records]]
    return outcome


def _posterior(problem: Problem, outcome: Outcome, items: Items, x: np.ndarray) -> Posterior:
    """Where no equation can hold, the probabilities stay as they are. An item's other slots follow its presence."""
    options, forest, place = problem.options, problem.options.forest, problem.options.candidate_place
    is_bound, is_decided = np.zeros(len(x), bool), np.zeros(len(forest.holder), bool)
    moved_by: dict[str, np.ndarray] = {}
    for scope, can_hold in zip(problem.scopes, outcome.can_hold, strict=True):
        bound = _candidates_in(scope, can_hold, options)
        decided = forest.with_holders(sums(bound, place, len(can_hold)) > 0) & options.is_optional
        is_bound |= bound
        is_decided |= decided
        moved_by[scope.equality.name] = bound | forest.with_items(decided)[place]

    item = forest.nearest(is_decided)[place]
    presence = np.where(item == NO_HOLDER, 1, outcome.presence[item])
    unbound = np.where(item == NO_HOLDER, x, x * presence / options.presence[item])
    is_present = (item == NO_HOLDER) | outcome.is_present[item]
    is_likeliest = options.by_candidate(outcome.is_chosen) > 0
    return Posterior(
        x=np.where(is_bound, options.by_candidate(outcome.probability), unbound).clip(0, 1),
        is_bound=is_bound,
        is_chosen=is_bound & is_likeliest,
        scale=is_present / presence.clip(np.finfo(float).tiny),
        moved_by=moved_by,
        terms=pl.concat(_terms(problem, outcome, items, is_likeliest)),
    )


def _terms(problem: Problem, outcome: Outcome, items: Items, is_likeliest: np.ndarray) -> Iterator[pl.DataFrame]:
    """`Posterior.terms` for each equation."""
    options = problem.options
    for scope, can_fail, is_broken in zip(problem.scopes, outcome.can_fail, outcome.is_broken, strict=True):
        ids = np.flatnonzero(_candidates_in(scope, scope.applies, options))
        record = options.forest.record[options.candidate_place[ids]]
        yield frame_of(
            id=ids,
            record=take(items.names, record),
            is_cut_short=outcome.is_cut_short[record],
            is_broken=_candidates_in(scope, is_broken, options)[ids],
            can_fail=_candidates_in(scope, can_fail, options)[ids],
            is_likeliest=is_likeliest[ids],
        ).with_columns(formula=pl.lit(scope.equality.formula))


def _candidates_in(scope: Scope, places: np.ndarray, options: Options) -> np.ndarray:
    """bool[candidates]: those that an equation reads, where it applies at these places."""
    forest, amounts = options.forest, scope.equality.amounts
    within = forest.with_items(places)
    is_read = np.zeros(len(options.candidate_place), bool)
    for field in fields_in(scope.sides):
        ids = amounts.filter(field=field)["id"].to_numpy()
        is_read[ids] |= forest.with_holders(scope.readers(field) & within)[options.candidate_place[ids]]
    return is_read
