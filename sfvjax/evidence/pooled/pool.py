"""Fit the pooled evidence model, and apply it. What it makes of a slot depends on that slot's claims alone."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy.special import logit

from sfvjax._util.segments import maxima, ranks, sums
from sfvjax.data.table import Table, categories
from sfvjax.evidence.pooled import calibration, confusion, redundancy, reliability
from sfvjax.evidence.pooled.model import Pooled
from sfvjax.evidence.pooled.reliability import Reliability
from sfvjax.evidence.pooled.witness import Testimony, testimony

MAX_CLAIMS = 1_000_000  # A larger table is fitted on a regular sample of its entities.
_RATES = ("support", "slope", "silence", "precision")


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


def fit(evidence: Pooled, table: Table) -> Pooled:
    table = table.sample(MAX_CLAIMS)
    family, copies = redundancy.families(table, evidence.redundancy)
    curves = calibration.fit(table) if evidence.calibration else None
    t = testimony(table, family, _share(family), curves)
    rates = reliability.fit(t, evidence.reliability, evidence.silence)
    fitted = {
        "sources": table.sources.to_list(),
        "family": family.tolist(),
        "copies": copies.tolist(),
        "curves": curves,
        **{name: getattr(rates, name).tolist() for name in _RATES},
        "base": rates.base,
        "closed": confusion.fit(t, _share(copies)) if evidence.label_bias and evidence.reliability else {},
    }
    return replace(evidence, fitted=fitted)


def apply(fitted: dict[str, Any], table: Table, weight: np.ndarray) -> Pool:
    """`weight` is float[claims]. A source that the model has not seen is taken for a typical, independent one."""
    known = places(fitted["sources"], table.sources)
    family = np.where(known < 0, len(fitted["family"]) + np.arange(len(known)), np.array(fitted["family"])[known])
    share, copy_share = (np.append(_share(np.array(fitted[name])), 1)[known] for name in ("family", "copies"))
    all_curves = [*(fitted["curves"] or ()), [[0, 1], [-0.5, 0.5]]]
    t = testimony(table, family, share, [all_curves[k] for k in known] if fitted["curves"] else None)
    rates = Reliability(**{name: with_typical(fitted[name])[known] for name in _RATES}, base=fitted["base"])

    odds = weight * reliability.claim_odds(t, rates)
    before = reliability.slot_odds(t, rates, maxima(weight, table.reply))
    probability = reliability.probabilities(table, sums(odds, table.candidate) + before[table.slot])
    for name, closed in fitted["closed"].items():
        log_odds = with_typical(closed["log_odds"])[known]
        own, belief, said = confusion.apply(t, name, closed["labels"], log_odds, weight * copy_share[table.source])
        probability[own], odds[own[table.candidate]] = belief, said
    firmness = 1 + sums(weight * t.voice, table.candidate)
    return Pool(t, known, odds, probability, firmness, _trust(t, rates.precision))


def nested(pool: Pool, probability: np.ndarray, nesting: pl.DataFrame) -> np.ndarray:
    """A value's probability also counts for those that it lies within, and theirs is shared out by its own claims."""
    if nesting.is_empty():
        return probability
    child, parent = nesting.unique("id", keep="first", maintain_order=True).select("id", "parent").to_numpy().T
    count = len(probability)

    def gathered(values: np.ndarray) -> np.ndarray:
        total = values
        while (values := sums(values[child], parent, count)).any():
            total = total + values
        return total

    odds = np.exp(gathered(sums(pool.odds, pool.testimony.table.candidate)).clip(-30, 30))[child]
    part, result = odds / (1 + sums(odds, parent, count)[parent]), gathered(probability).clip(0, 1)
    while not np.array_equal(result[child], shared := part * result[parent]):
        result[child] = shared
    return result


def places(names: list[str], wanted: pl.Series) -> np.ndarray:
    """The place of each wanted name among `names`, or -1."""
    return wanted.cast(pl.Enum(names), strict=False).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()


def with_typical(values: list[Any]) -> np.ndarray:
    """The values by source, and last their median, which place -1 then finds."""
    return np.concatenate([values, np.median(values, axis=0, keepdims=True)])


def _share(family: np.ndarray) -> np.ndarray:
    return 1 / np.bincount(family)[family]


def _trust(t: Testimony, precision: np.ndarray) -> np.ndarray:
    """Favour a reliable and confident source, a document and a spelling that several families give, and a full date."""
    table = t.table
    if "provenance" not in table.rows.columns:
        return np.zeros(len(table.rows))
    source = table.source[table.claim]
    cited = table.rows["document" if "document" in table.rows.columns else "provenance"]

    def backing(column: pl.Series) -> np.ndarray:
        same = ranks(table.candidate[table.claim] * len(column) + ranks(column))
        return np.log(sums(t.share[source] * precision[source], same))[same]

    trust = logit(precision)[source] + 0.3 * t.rank[table.claim] + 0.5 * backing(cited.fill_null(""))
    trust += backing(table.rows["value"]) + 2 * _standard_date(table.rows["value"])
    return np.where(cited.is_null().to_numpy() | (table.rows["confidence"].to_numpy() == 0), trust - 100, trust)


def _standard_date(value: pl.Series) -> np.ndarray:
    """1 for a date in ISO form, less for each part that it leaves out, and 0 for all else."""
    names = categories(value)
    standard = names.str.contains(r"^[0-9X]{4}(-[0-9X]{2}){2}$") * (1 - names.str.count_matches("XX") / 5)
    return standard.to_numpy()[value.to_physical()]
