"""The built-in factors that only labels bring in. Their parameters have their centres at 0.

The spreads were chosen on the development sets, and `experiments/labels.py spreads` shows what halving or doubling them
does. A parameter that few labels inform, or that adds up over many sources, has a narrow one.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from sfvjax._util.checks import check_number
from sfvjax._util.columns import take, with_columns
from sfvjax._util.segments import maxima, ranks, sums
from sfvjax.factors.options import NONE, Options
from sfvjax.factors.protocol import Factor, Normal
from sfvjax.solver.arrays import Array, namespace, segment_sum

_KINDS = pl.Series(["single", "list"], dtype=pl.Enum(["list", "single"]))
_MOST_SKEW = 20.0  # Keeps the exponential of a weight finite.


@dataclass(frozen=True)
class Votes:
    """How far a candidate of an open slot is to be believed, whoever gives it.

    It weighs the candidate's share of the vote, the log of the number of its rivals, its claims' confidences, and the
    trust in its best row. Lists and single values each have their own weights, and each slot type has a constant.

    Attributes:
        most_trust: A bound on the trust, without which the penalty on an uncited row would swamp the rest.

    >>> Votes().priors["share"].by
    ('kind',)
    """

    most_trust: float = 5.0
    priors: ClassVar[Mapping[str, Normal]] = {
        "claimed": Normal(1.0, by="kind"),
        "claimed_in_type": Normal(0.6, by="type"),
        "share": Normal(1.0, by="kind"),
        "rivals": Normal(0.5, by="kind"),
        "confidence": Normal(0.5, by="kind"),
        "trust": Normal(0.5, by="kind"),
    }

    def __post_init__(self) -> None:
        check_number("factors.votes.most_trust", self.most_trust)

    def features(self, options: Options) -> pl.DataFrame:
        table, candidates = options.table, len(options.table.slot)
        assurance = options.claims["share"].to_numpy() * (2 * table.confidence - 1)
        features = with_columns(
            options.frame.head(candidates)["option", "type", "share"],
            kind=take(_KINDS, table.is_list),
            rivals=np.log(np.bincount(table.slot))[table.slot],
            confidence=sums(assurance, table.candidate),
            trust=maxima(options.trust, table.row_candidate).clip(-self.most_trust, self.most_trust),
        )
        return features.filter(options.is_open[table.slot])

    def score(self, parameters: Mapping[str, Array], features: Mapping[str, Array]) -> Array:
        weighed = sum(parameters[name] * features[name] for name in ("share", "rivals", "confidence", "trust"))
        return parameters["claimed"] + parameters["claimed_in_type"] + weighed


@dataclass(frozen=True)
class Sources:
    """What each source's word is worth beyond what the likelihood makes of it, and what its confidence is worth.

        worth = (exp(skew * weight) - 1) / skew + weight in the slot type
        score = vote * (worth + confidence * rank)

    No reply has more than one vote here. In a closed set the slot's mean worth is subtracted, which leaves the sources'
    common worth to `Confusions`. Sources differ more on open answers, so there each has two more weights.

    Attributes:
        skew: Of the prior. A source is more often far better than its agreement shows than far worse.

    >>> Sources().priors["weight"].by
    ('source',)
    """

    skew: float = 3.0
    priors: ClassVar[Mapping[str, Normal]] = {
        "weight": Normal(0.2, by="source"),
        "weight_in_type": Normal(0.12, by=("source", "type")),
        "open_weight": Normal(0.5, by="source"),
        "open_weight_in_type": Normal(0.4, by=("source", "type")),
        "confidence": Normal(0.5, by="source"),
    }

    def __post_init__(self) -> None:
        check_number("factors.sources.skew", self.skew, most=_MOST_SKEW, strict=True)

    def features(self, options: Options) -> pl.DataFrame:
        table, slot = options.table, options.table.claim_slot
        votes = sums(options.vote, slot)[slot]
        return with_columns(
            options.claims["option", "claim", "slot_id", "source", "type", "rank"],
            vote=options.vote / options.reply_weight.clip(1)[table.reply],
            part=~options.is_open[slot] * options.vote / (votes + (votes == 0)),
            is_open=options.is_open[slot],
        )

    def score(self, parameters: Mapping[str, Array], features: Mapping[str, Array]) -> Array:
        slot = features["slot_id"]
        worth = namespace(slot).expm1(self.skew * parameters["weight"]) / self.skew
        worth += parameters["weight_in_type"]
        worth += features["is_open"] * (parameters["open_weight"] + parameters["open_weight_in_type"])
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
        given = take(options.frame["label"], options.table.candidate)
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

        mean = the sum over the slot's claims of share * (offset + (1 + scale) * claimed level)
        score = (z - that mean with no offset and no scale)^2 - exp(precision) * (z - mean)^2

    That is the log density of a Gaussian, less that of the Gaussian at which all the parameters are 0.
    The offset and the scale each have a part for the slot type, and a part for the source.

    >>> Levels().priors["own_scale"].by
    ('source',)
    """

    priors: ClassVar[Mapping[str, Normal]] = {
        "precision": Normal(1.0, by="type"),
        "offset": Normal(0.4, by="type"),
        "scale": Normal(0.4, by="type"),
        "own_offset": Normal(0.4, by="source"),
        "own_scale": Normal(0.8, by="source"),
    }

    def features(self, options: Options) -> pl.DataFrame:
        """A row for each claim, which adds to the mean, and a row for each option, which is scored."""
        claimed = take(options.frame["level"], options.table.candidate)
        claims = with_columns(options.claims["option", "slot_id", "source", "type", "share"], level=claimed)
        levels = options.frame["option", "slot_id", "type", "level"].with_columns(share=0.0, is_scored=True)
        rows = pl.concat([claims.with_columns(is_scored=False), levels], how="diagonal").drop_nulls("level")
        return with_columns(rows, slot_id=ranks(rows["slot_id"].to_numpy()))

    def score(self, parameters: Mapping[str, Array], features: Mapping[str, Array]) -> Array:
        slot, level = features["slot_id"], features["level"]
        offset, scale = (parameters[name] + parameters[f"own_{name}"] for name in ("offset", "scale"))
        plain, mean = (
            segment_sum(features["share"] * own, slot, len(slot))[slot] for own in (level, offset + (1 + scale) * level)
        )
        precision = namespace(level).exp(parameters["precision"])
        return ((level - plain) ** 2 - precision * (level - mean) ** 2) * features["is_scored"]


BUILT_IN: tuple[Factor, ...] = (Votes(), Sources(), Classes(), Confusions(), Levels())
