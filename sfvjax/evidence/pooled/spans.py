"""How the pooled model sees spans: each pair of bounds is a question, and its answer is a label or that there is none.

So a source has confusions between the labels, and its own rates of missing a label's spans and of inventing them.
A span also gets a part of the answer of a source that marks nearly the same bounds with the same label:

    support = confidence * positions in both / positions in either * (1/2 if the mark lies within it, else 1/4)

A part of a long span is often all that a source finds. A mark that reaches beyond a span says more plainly that the
span's bounds are wrong.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from sfvjax._util.columns import take
from sfvjax._util.segments import starts, sums
from sfvjax._util.wording import setting
from sfvjax.data.claims import Claims, Gold
from sfvjax.data.spans import Spans
from sfvjax.data.table import ClaimTable
from sfvjax.evidence.protocol import LabelledClaims, Terms, WeightedClaims
from sfvjax.grouping import Exact
from sfvjax.grouping.tabulate import tabulate
from sfvjax.notes import Kind, add_note

_FROM_WITHIN, _FROM_BEYOND = 1 / 2, 1 / 4  # The last factor of the support, above.
_LEAST_SHARED = 1 / 3  # Of the questions, those that two sources answer. See `are_comparable`.
_NO_SPAN = ""  # As an answer. No label has this name.
_SLOT = "label"
_DECIMALS = 12  # The digits beyond these depend on the order of a sum.


@dataclass(frozen=True, eq=False)
class ByBounds:
    """Claims about spans, as answers to a question for each pair of bounds.

    Attributes:
        spans: A table that `is_of_spans`.
        span_weight: float[its claims], from the method's source weights.
    """

    spans: ClaimTable
    span_weight: np.ndarray

    @classmethod
    def unweighted(cls, spans: ClaimTable) -> "ByBounds":
        return cls(spans, np.ones(len(spans.source)))

    @cached_property
    def table(self) -> ClaimTable:
        """Each of its claims has one row, with its `weight`, and the `span` and the `claim` that it comes from."""
        own = pl.DataFrame({"span": self.spans.candidate, "source": self.spans.source, "weight": self.span_weight})
        own = own.with_columns(confidence=self.spans.confidence).with_row_index("claim")
        support = pl.concat([own, self._near(own)]).sort("confidence", descending=True, maintain_order=True)
        support = support.unique(["span", "source"], keep="first", maintain_order=True)
        support = support.hstack(take(self._questions, support["span"].to_numpy()))

        rest = (1 - pl.sum("confidence")).round(_DECIMALS)
        replies = support.group_by("entity", "source").agg(pl.max("weight"), pl.count("claim"), confidence=rest)
        denials = replies.filter(pl.col("confidence") > 0, pl.col("claim") > 0).drop("claim")
        # A mark with no confidence at all still makes its span a candidate.
        is_kept = (pl.col("confidence") > 0) | (pl.max("confidence").over("span") == 0)
        rows = pl.concat([support.filter(is_kept), denials.with_columns(value=pl.lit(_NO_SPAN))], how="diagonal")
        rows = rows.with_columns(source=self.spans.sources.gather(rows["source"]), slot=pl.lit(_SLOT))
        return tabulate(Claims(rows), Exact())

    def weighted(self, claims: WeightedClaims) -> WeightedClaims:
        return replace(claims, table=self.table, weight=self.table.rows["weight"].to_numpy())

    def for_spans(self, terms: Terms) -> Terms:
        """From a term for each answer to a term for each span."""
        assert terms.contribution is not None
        own = self.table.rows["claim"]
        contribution = sums(terms.contribution[own.is_not_null()], own.drop_nulls().to_numpy(), len(self.span_weight))
        target, weight = terms.target[self._answer], terms.weight[self._answer]
        return Terms(target, weight, np.arange(len(target)), contribution, sources=terms.sources)

    def gold(self, label: np.ndarray) -> Gold:
        """The true answers, from float[spans] of 1, 0, or NaN where there is no label."""
        covered = self._questions.filter(~np.isnan(label)).select("entity", slot=pl.lit(_SLOT)).unique()
        true = covered.join(self._questions.filter(label == 1), on="entity", how="left")
        return Gold(true.with_columns(pl.col("value").fill_null(_NO_SPAN)), covered)

    def _near(self, own: pl.DataFrame) -> pl.DataFrame:
        """Each claim again, for the other spans of its slot that its own overlaps."""
        _, start, end = spans = Spans(self.spans.slot, *self._offsets.to_numpy().T)
        span, marked = spans.overlapping()
        in_both = np.minimum(end[span], end[marked]) - np.maximum(start[span], start[marked])
        in_either = np.maximum(end[span], end[marked]) - np.minimum(start[span], start[marked])
        is_within = in_both == (end - start)[marked]
        share = in_both / in_either * np.where(is_within, _FROM_WITHIN, _FROM_BEYOND)

        pairs = pl.DataFrame({"span": marked, "near": span, "share": share})
        near = own.filter(pl.col("confidence") > 0).join(pairs, on="span", maintain_order="left_right")
        near = near.select("source", "weight", span="near", confidence=pl.col("confidence") * pl.col("share"))
        near = near.join(
            own.select("span", "source", "claim"), on=["span", "source"], how="left", maintain_order="left"
        )
        return near.select(own.columns)

    @cached_property
    def _offsets(self) -> pl.DataFrame:
        """Each span's `start` and `end`."""
        return take(self.spans.rows.select("start", "end"), starts(self.spans.row_candidate))

    @cached_property
    def _questions(self) -> pl.DataFrame:
        """For each span, the `entity` that names its bounds, and its label as a `value`."""
        spans = take(self.spans.slots, self.spans.slot).hstack(self._offsets)
        return spans.select(entity=pl.format("{} {}-{}", "entity", "start", "end"), value="slot")

    @cached_property
    def _answer(self) -> np.ndarray:
        """int[spans], a candidate of `table`."""
        span, answer = self.table.rows["span"], np.empty(len(self.spans.slot), np.intp)
        answer[span.drop_nulls()] = self.table.candidate[span.is_not_null()]
        return answer


def are_comparable(questions: ClaimTable) -> bool:
    """Whether the sources meet on enough questions to show their differences. If not, a note says so.

    Where most answers stand alone, each source can as well be right as be mistaking one label for another.
    """
    is_shared = np.bincount(questions.reply_slot) > 1
    if is_shared.mean() < _LEAST_SHARED:
        text = f"Only {is_shared.mean():.0%} of the spans have a second source's view, so the sources count alike."
        add_note(f"{text} Labels in {setting('train.gold')} could tell them apart.", Kind.UNCERTAIN)
    return bool(is_shared.mean() >= _LEAST_SHARED)


def labelled_by_bounds(labelled: LabelledClaims) -> LabelledClaims:
    """The same labels, for the questions."""
    own, context = ByBounds(labelled.table, labelled.weight), ByBounds.unweighted(labelled.context)
    gold = context.gold(labelled.context.labels(labelled.gold))
    return replace(
        labelled,
        table=own.table,
        weight=own.table.rows["weight"].to_numpy(),
        label=own.table.labels(gold),
        bound=np.ones(len(own.table.slots)),
        gold=gold,
        context=context.table,
    )
