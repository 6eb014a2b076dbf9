"""The built-in factors that only labels bring in. Each is linear in its parameters, which have their centres at 0.

`experiments/priors.py spreads` chooses the spreads. A parameter that few labels inform, or that adds up over many
sources, has a narrow one.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from sfvjax._util.columns import take, with_columns
from sfvjax._util.segments import distinct_pairs, maxima, ranks, sums
from sfvjax.factors.options import NONE, Options
from sfvjax.factors.protocol import Factor, Normal
from sfvjax.solver.arrays import Array, namespace, segment_sum

_KINDS = pl.Series(["single", "list"], dtype=pl.Enum(["list", "single"]))
_SKEW = 3.0
_MOST_TRUST = 5.0  # Without this bound, the penalty on an uncited row would swamp the other features.


@dataclass(frozen=True)
class Votes:
    """How far a candidate's support is to be believed, whoever gives it. Lists and single values each have their own.

    It weighs a constant; the candidate's share of the vote, its number of votes and their ratio to the leader's; the
    number of its rivals; its claims' confidences and their ranks; the trust in its best row; and the number of
    documents that it cites. Each slot type has a constant too.

    >>> Votes().priors["share"].by
    ('kind',)
    """

    priors: ClassVar[Mapping[str, Normal]] = {
        "claimed": Normal(1.0, by="kind"),
        "claimed_in_type": Normal(0.6, by="type"),
        "share": Normal(1.0, by="kind"),
        "votes": Normal(0.5, by="kind"),
        "lead": Normal(0.5, by="kind"),
        "rivals": Normal(0.5, by="kind"),
        "rank": Normal(0.5, by="kind"),
        "confidence": Normal(0.5, by="kind"),
        "trust": Normal(0.5, by="kind"),
        "documents": Normal(1.0, by="kind"),
    }

    def features(self, options: Options) -> pl.DataFrame:
        table, candidate = options.table, options.table.candidate
        votes, share = sums(options.vote, candidate), options.claims["share"].to_numpy()
        most_votes = maxima(votes, table.slot)[table.slot]
        documents = np.ones(len(votes))
        if "document" in table.rows.columns:
            _, (citing, _) = distinct_pairs(table.row_candidate, ranks(table.rows["document"].fill_null("")))
            documents = np.bincount(citing)
        return with_columns(
            options.frame.head(len(votes))["option", "type", "share"],
            kind=take(_KINDS, table.is_list),
            claimed=np.ones(len(votes)),
            claimed_in_type=np.ones(len(votes)),
            votes=np.log1p(votes),
            lead=votes / (most_votes + (most_votes == 0)),
            rivals=np.log(np.bincount(table.slot))[table.slot],
            rank=sums(options.vote * options.rank, candidate) / (1 + votes),
            confidence=sums(share * (2 * table.confidence - 1), candidate),
            trust=maxima(options.trust, table.row_candidate).clip(-_MOST_TRUST, _MOST_TRUST),
            documents=np.log(documents),
        ).filter(options.is_open[table.slot])

    def score(self, parameters: Mapping[str, Array], features: Mapping[str, Array]) -> Array:
        return sum(parameters[name] * features[name] for name in parameters)


@dataclass(frozen=True)
class Sources:
    """What each source's word is worth beyond the others' in its slot, and what its confidence is worth.

        worth = (exp(skew * weight) - 1) / skew + weight in the slot type + weight for open answers
        score = vote * (worth - the mean worth of the slot's votes) + vote * rank * confidence

    The skew says that one source is more often far better than its agreement shows, than far worse. No reply has more
    than one vote here, whatever its samples and its weight.

    >>> Sources().priors["weight"].by
    ('source',)
    """

    priors: ClassVar[Mapping[str, Normal]] = {
        "weight": Normal(0.2, by="source"),
        "weight_in_type": Normal(0.12, by=("source", "type")),
        "weight_if_open": Normal(0.4, by="source"),
        "confidence": Normal(0.5, by="source"),
    }

    def features(self, options: Options) -> pl.DataFrame:
        table, slot = options.table, options.table.claim_slot
        votes = sums(options.vote, slot)[slot]
        return with_columns(
            options.claims["option", "claim", "slot_id", "source", "type", "rank"],
            vote=options.vote / options.reply_weight.clip(1)[table.reply],
            part=options.vote / (votes + (votes == 0)),
            is_open=options.is_open[slot],
        )

    def score(self, parameters: Mapping[str, Array], features: Mapping[str, Array]) -> Array:
        slot = features["slot_id"]
        worth = namespace(slot).expm1(_SKEW * parameters["weight"]) / _SKEW
        worth = worth + parameters["weight_in_type"] + parameters["weight_if_open"] * features["is_open"]
        mean_worth = segment_sum(features["part"] * worth, slot, len(slot))[slot]
        return features["vote"] * (worth - mean_worth + parameters["confidence"] * features["rank"])


@dataclass(frozen=True)
class Classes:
    """How common each value of a closed set is as the truth: wherever it occurs, and in each slot type.

    >>> Classes().priors["bias_in_type"].by
    ('type', 'label')
    """

    priors: ClassVar[Mapping[str, Normal]] = {
        "none": Normal(1.0),
        "bias": Normal(0.2, by="label"),
        "bias_in_type": Normal(0.2, by=("type", "label")),
    }

    def features(self, options: Options) -> pl.DataFrame:
        return options.frame["option", "type", "label"].drop_nulls().with_columns(is_none=pl.col("label") == NONE)

    def score(self, parameters: Mapping[str, Array], features: Mapping[str, Array]) -> Array:
        return parameters["bias"] + parameters["bias_in_type"] + parameters["none"] * features["is_none"]


@dataclass(frozen=True)
class Confusions:
    """What a `given` value of a closed set says for each `label`: from any source, and from each one.

    So it learns that "good" from a kind judge means "fair", also if no judge ever says "fair".

    >>> Confusions().priors["own"].by
    ('source', 'given', 'label')
    """

    priors: ClassVar[Mapping[str, Normal]] = {
        "shared": Normal(0.3, by=("given", "label")),
        "shared_in_type": Normal(0.2, by=("type", "given", "label")),
        "own": Normal(0.06, by=("source", "given", "label")),
    }

    def features(self, options: Options) -> pl.DataFrame:
        given = options.frame["label"].head(len(options.table.slot)).gather(options.table.candidate)
        claims = with_columns(options.claims["claim", "slot_id", "source", "type", "vote", "share"], given=given)
        labels = options.frame["option", "slot_id", "label"].filter(pl.col("label") != NONE)
        claims = claims.filter(pl.col("given").is_not_null(), pl.col("vote") > 0)
        return claims.join(labels, on="slot_id", maintain_order="left_right").drop("slot_id")

    def score(self, parameters: Mapping[str, Array], features: Mapping[str, Array]) -> Array:
        shared = parameters["shared"] + parameters["shared_in_type"]
        return shared * features["share"] + parameters["own"] * features["vote"]


@dataclass(frozen=True)
class Levels:
    """Each source's offset and scale, in a closed set of numbers or ranks. For an option at the level `z`,

        score = z * the sum over the claims of share * (offset + scale * claimed level) - precision * z^2

    That is the log density of a Gaussian whose mean is linear in the claimed levels. The offset and the scale each have
    a part for the slot type, and a part for the source.

    >>> Levels().priors["own_scale"].by
    ('source',)
    """

    priors: ClassVar[Mapping[str, Normal]] = {
        "precision": Normal(2.0, by="type"),
        "offset": Normal(2.0, by="type"),
        "scale": Normal(3.0, by="type"),
        "own_offset": Normal(2.0, by="source"),
        "own_scale": Normal(2.0, by="source"),
    }

    def features(self, options: Options) -> pl.DataFrame:
        claimed = options.frame["level"].head(len(options.table.slot)).gather(options.table.candidate)
        claims = with_columns(options.claims["slot_id", "source", "type", "share"], claimed=claimed).drop_nulls()
        levels = options.frame["option", "slot_id", "level"].drop_nulls()
        return claims.join(levels, on="slot_id", maintain_order="left_right").drop("slot_id")

    def score(self, parameters: Mapping[str, Array], features: Mapping[str, Array]) -> Array:
        offset, scale = (parameters[name] + parameters[f"own_{name}"] for name in ("offset", "scale"))
        level = features["level"]
        return features["share"] * level * (offset + scale * features["claimed"] - parameters["precision"] * level)


BUILT_IN: tuple[Factor, ...] = (Votes(), Sources(), Classes(), Confusions(), Levels())
