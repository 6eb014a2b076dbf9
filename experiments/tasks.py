"""The real data sets of the accuracy experiments, and how each is scored."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import polars as pl
from common import data

import sfvjax
from sfvjax.data.claims import Claims
from sfvjax.decide import Top
from sfvjax.grouping import Exact, Spellings
from sfvjax.grouping.tabulate import tabulate
from sfvjax.io import kbp, tables
from sfvjax.io.kbp.layouts import holds_kbp
from sfvjax.method import preset
from sfvjax.metrics import Evaluation
from sfvjax.metrics.baselines import compare, source_responses
from sfvjax.metrics.slots import judge, load_key, score, score_by
from sfvjax.metrics.slots.key import Key
from sfvjax.shapes import Table

CROWDS = [f"crowd_{name}" for name in ("bird", "cf", "face", "product", "rte", "sp", "trec", "web", "zencrowd")]
MODELS = ["boolq_llm", "cebab_llm", "halueval_judges", "lsat_llm", "mathvista_llm", "nq_open", "sat_llm"]
MODELS += ["sciq_llm", "triviaqa_llm"]
JUDGES = ["civilcomments_judges", "css_discourse", "css_politeness", "css_stance", "llmbar_pairs", "nq301_judges"]
JUDGES += ["vicuna80_pairs"]
SAMPLED = ["aime_samples", "math500_samples"]
RULES = ["ws_imdb", "ws_sms", "ws_youtube"]
FORECASTS = "forecast_logic_markets"
OTHERS = ["birthplaces", "flight", "prelec_states", "science_crowd", FORECASTS]
SINGLE = [*CROWDS, *MODELS, *RULES, *OTHERS]
LISTS = {"book_authors": ["authors"], "carb_openie": ["triples"]}
KBP = ["2012", "2013"]
SLOT = ["entity", "slot"]


def _as_written(values):
    """The answers, with no credit for their merged spellings, since the other methods have none."""
    return values.filter("accepted").drop("spellings", strict=False)


@dataclass(frozen=True)
class Task:
    """Single-valued tables are scored by accuracy on the slots that have claims and gold, and the others by F1."""

    claims: Claims
    gold: object
    slots: object
    key: Key
    by_accuracy: bool

    @classmethod
    def read(cls, claims, gold, slots=None, lists=(), *, by_accuracy):
        key = load_key(gold, slots=slots, list_slots=lists, method=preset("paper"))  # It compares values as written.
        return cls(Table(lists).encode(claims), gold, slots, key, by_accuracy)

    def fuse(self, **options):
        decision = {"decision": Top()} if self.by_accuracy else {}
        return sfvjax.aggregate(self.claims, **{"preset": "auto", **decision, **options})

    def score(self, values):
        counts = score(self.key, _as_written(values))
        return counts["precision"] if self.by_accuracy else counts["f1"]

    def calibration_error(self, values):
        """Of the answers, in up to ten bins of equal size."""
        answers = judge(self.key, _as_written(values)).sort("probability", *SLOT)
        gap = (answers["probability"] - answers["correct"]).to_numpy()
        return float(np.mean([abs(part.mean()) for part in np.array_split(gap, np.clip(len(gap) // 40, 2, 10))]))

    @cached_property
    def labels(self):
        return (kbp if holds_kbp(self.gold) else tables).read_gold(self.gold)

    @cached_property
    def table(self):
        return tabulate(self.claims, Exact())

    def responses(self):
        return source_responses(self.table)

    def first_if_single(self, values):
        """All the values of each list, and only the first of each single-valued slot."""
        is_list = pl.col("slot").is_in(sorted(self.claims.list_slots))
        return values.filter(is_list | pl.struct(SLOT).is_first_distinct())

    def vote(self):
        """A source votes for its most confident values. Tied values share the vote, and tied winners the credit."""
        table = self.table
        if not self.by_accuracy:
            as_written = Evaluation(
                self.key, table.candidates.with_columns(accepted=False, provenance=pl.lit("")).clear(), table.slots
            )
            by_grouping = [compare(each, as_written) for each in (table, tabulate(self.claims, Spellings()))]
            return max(row["f1"] for rows in by_grouping for row in rows if row["system"] == "vote")
        answer = table.is_response / np.bincount(table.reply, table.is_response).clip(1)[table.reply]
        return self.accuracy(np.bincount(table.candidate, answer))

    def best_source(self):
        """The best score of one source, picked with the gold. A slot that it does not answer counts as wrong."""
        if not self.by_accuracy:
            return score_by(self.key, self.responses())["f1"].max()
        judged = judge(self.key, self.responses())
        right = judged.group_by("source", *SLOT).agg(pl.col("correct").mean()).group_by("source").agg(pl.sum("correct"))
        return right["correct"].max() / judged.n_unique(SLOT)

    def accuracy(self, strength):
        """Of answering each slot with its strongest candidate, where ties share the credit."""
        values = self.table.candidates.select(*SLOT, "value", strength=strength)
        best = values.filter(pl.col("strength") >= pl.col("strength").max().over(SLOT) - 1e-9)
        return judge(self.key, best).group_by(SLOT).agg(pl.col("correct").mean())["correct"].mean()

    def pool(self, size, seed):
        """The same task with only so many of its sources, drawn at random."""
        sources = self.claims.rows["source"].unique().sort().to_list()
        chosen = np.random.default_rng([seed, size, len(sources)]).choice(sources, size, replace=False).tolist()
        return replace(self, claims=replace(self.claims, rows=self.claims.rows.filter(pl.col("source").is_in(chosen))))


@cache
def task(name):
    if name in KBP:
        claims, gold, slots = (data("kbp", name, file) for file in ("runs", "key.tsv", "slots.txt"))
    else:
        claims, gold, slots = data("tables", name, "claims.csv"), data("tables", name, "gold.csv"), None
    return Task.read(claims, gold, slots, LISTS.get(name, []), by_accuracy=name not in (*LISTS, *KBP))
