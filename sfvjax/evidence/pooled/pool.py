"""Apply the pooled evidence model. What it makes of a slot depends on that slot's claims alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.special import logit

from sfvjax._util.segments import maxima, ranks, sums
from sfvjax.data.nesting import Nesting
from sfvjax.data.table import ClaimTable, categories, positions
from sfvjax.evidence.pooled import confusion, reliability
from sfvjax.evidence.pooled.estimates import Estimates
from sfvjax.evidence.pooled.reliability import Reliability
from sfvjax.evidence.pooled.witness import Testimony, testimony

_MOST_LOG_ODDS = 30  # Keeps their exponentials far from overflow.


@dataclass(frozen=True, eq=False)
class Pool:
    """The pooled evidence for a table.

    Attributes:
        known: int[sources], each source's place in the fitted model, or -1 for a new one.
        odds: float[claims], what each claim added to its candidate's log-odds.
        probability, firmness: float[candidates].
        trust: float[rows].
    """

    testimony: Testimony
    known: np.ndarray
    odds: np.ndarray
    probability: np.ndarray
    firmness: np.ndarray
    trust: np.ndarray


def apply(estimates: Estimates, table: ClaimTable, weight: np.ndarray) -> Pool:
    """`weight` is float[claims]. A source that the model has not seen is taken for a typical, independent one."""
    known, constants = positions(estimates.sources, table.sources), estimates.constants
    family = np.where(known < 0, len(estimates.family) + np.arange(len(known)), np.array(estimates.family)[known])
    share = np.append(family_share(np.array(estimates.family)), 1)[known]
    copy_share = np.append(family_share(np.array(estimates.copies)), 1)[known]
    all_curves = [*(estimates.curves or ()), [[0, 1], [-constants.unseen_rank, constants.unseen_rank]]]
    t = testimony(table, family, share, [all_curves[k] for k in known] if estimates.curves else None, constants)
    rates = Reliability(
        support=with_typical(estimates.support)[known],
        slope=with_typical(estimates.slope)[known],
        silence=with_typical(estimates.silence)[known],
        precision=with_typical(estimates.precision)[known],
        base=estimates.base,
    )

    odds = weight * reliability.claim_odds(t, rates)
    before = reliability.slot_odds(t, rates, maxima(weight, table.reply))
    probability = reliability.probabilities(table, sums(odds, table.candidate) + before[table.slot])
    for name, closed in estimates.closed.items():
        log_odds = with_typical(closed.log_odds)[known]
        own, belief, said = confusion.apply(t, name, closed.labels, log_odds, weight * copy_share[table.source])
        probability[own], odds[own[table.candidate]] = belief, said
    firmness = 1 + sums(weight * t.voice, table.candidate)
    return Pool(t, known, odds, probability, firmness, _trust(t, rates.precision))


def nested(pool: Pool, probability: np.ndarray, nesting: Nesting) -> np.ndarray:
    """A value's probability also counts for those that it lies within, and theirs is shared out by its own claims."""
    if not len(nesting.child):
        return probability
    child, first = np.unique(nesting.child, return_index=True)
    parent = nesting.parent[first]
    count = len(probability)

    def gathered(values: np.ndarray) -> np.ndarray:
        total = values
        while (values := sums(values[child], parent, count)).any():
            total = total + values
        return total

    odds = np.exp(gathered(sums(pool.odds, pool.testimony.table.candidate)).clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS))[
        child
    ]
    part, result = odds / (1 + sums(odds, parent, count)[parent]), gathered(probability).clip(0, 1)
    while not np.array_equal(result[child], shared := part * result[parent]):
        result[child] = shared
    return result


def with_typical(values: list[Any]) -> np.ndarray:
    """The values by source, and last their median, which place -1 then finds."""
    return np.concatenate([values, np.median(values, axis=0, keepdims=True)])


def family_share(family: np.ndarray) -> np.ndarray:
    """float[sources]: one over the size of its family."""
    return 1 / np.bincount(family)[family]


def _trust(t: Testimony, precision: np.ndarray) -> np.ndarray:
    """Favour a reliable and confident source, a document and a spelling that several families give, and a full date."""
    table, constants = t.table, t.constants
    if "provenance" not in table.rows.columns:
        return np.zeros(len(table.rows))
    source = table.source[table.claim]
    cited = table.rows["document" if "document" in table.rows.columns else "provenance"]

    def backing(column: pl.Series) -> np.ndarray:
        same = ranks(table.row_candidate * len(column) + ranks(column))
        return np.log(sums(t.share[source] * precision[source], same))[same]

    value = table.rows["value"]
    trust = logit(precision)[source] + constants.confidence_weight * t.rank[table.claim]
    trust += constants.citation_weight * backing(cited.fill_null(""))
    trust += backing(value) + constants.date_weight * _standard_date(value, constants.date_omissions)
    uncited = cited.is_null().to_numpy() | (table.rows["confidence"].to_numpy() == 0)
    return np.where(uncited, trust - constants.uncited_penalty, trust)


def _standard_date(value: pl.Series, omissions: float) -> np.ndarray:
    """1 for a date in ISO form, less for each part that it leaves out, and 0 for all else."""
    names = categories(value)
    standard = names.str.contains(r"^[0-9X]{4}(-[0-9X]{2}){2}$") * (1 - names.str.count_matches("XX") / omissions)
    return standard.to_numpy()[value.to_physical()]
