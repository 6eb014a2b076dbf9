"""The factor that every scoring model begins with: from the posterior to probabilities that hold on real data.

The posterior takes the errors of unrelated sources to be independent, and is far too sure. Errors that all sources
share leave no trace in their agreement, so their size must come from elsewhere: from other data sets, or from labels.

In the vote each source counts by its knowledge, so that a mere guesser has almost no say. The lead is 0 unless the
sources report abstentions. The options that are no candidate share the probability that no candidate is true evenly.

    surprise = saturation * log(1 - log posterior / saturation)
    p = softmax over the options of (vote * share of the vote + lead - sharpness * surprise)
    p = (1 - stated) * p + stated * share of the vote
    p = (1 - hard) * p + hard * class frequency
    score = power * log p

Candidates that have ranks then share their total again, by `softmax(-order * distance from the claims)`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np
import polars as pl

from sfvjax._util.checks import check_number
from sfvjax._util.columns import frame_of
from sfvjax.factors.options import Options
from sfvjax.factors.protocol import Normal
from sfvjax.solver.arrays import Array, namespace, segment_softmax, segment_sum

_LARGEST = 1e3  # Of a coefficient, far beyond any useful value.
_LEAST_PROBABILITY = 1e-30  # Keeps its logarithm and its gradient finite.
_UNRANKED = -1e300  # As a score, so that an option with no rank takes no share from those that have one.
# The defaults were fitted on many data sets, so a few labels should move them little.
SPREADS = {"power": 0.4, "order": 0.2, "others": 0.4}


@dataclass(frozen=True)
class Recalibration:
    """How far the posterior is to be believed, given that real sources share errors that no agreement can reveal.

    It is the first factor of the scoring model, and its fields are the centres of its priors. `experiments/priors.py`
    fits the defaults across data sets. The *density* is the share of the pairs of source and slot that have a reply.

    Attributes:
        sharpness: The logit of the power to which the posterior is raised.
        sharpness_by_density: Added to it, times the density. Sources that answer everything tend to be alike.
        sharpness_by_options: Added to it, times the log of the number of options. Agreement among many says more.
        saturation: The log of the number of nats beyond which further evidence counts ever less.
        vote: The log-odds that a whole vote adds to an option. Each source votes with the weight of its knowledge.
        hard: The logit of the chance that a slot is hard: that its replies say nothing about its truth.
        hard_by_density: Added to it, times the density.
        hard_by_shared_errors: Added to it where answers are open, times the log of how much more often than usual two
            wrong ones are the same.
        hard_by_majority: Added to it, times the largest share of the slot's vote.
        stated: The logit of the weight on the mean of stated probabilities, if the sources all state the same ones.
        order: Among ranks, the log-odds that an option loses for each step from a claim, times that claim's log-odds.
        power: That to which the result is raised, beside the other factors.
    """

    sharpness: float = -1.82
    sharpness_by_density: float = -0.36
    sharpness_by_options: float = 1.01
    saturation: float = 2.47
    vote: float = 1.52
    hard: float = -1.62
    hard_by_density: float = 2.06
    hard_by_shared_errors: float = 0.76
    hard_by_majority: float = -3.19
    stated: float = -1.14
    order: float = 0.5
    power: float = 1.0

    def __post_init__(self) -> None:
        for field in fields(self):
            key = f"evidence.priors.recalibration.{field.name}"
            check_number(key, getattr(self, field.name), -_LARGEST, _LARGEST)

    @property
    def priors(self) -> dict[str, Normal]:
        return {name: Normal(SPREADS.get(name, SPREADS["others"]), centre=value) for name, value in vars(self).items()}

    def features(self, options: Options) -> pl.DataFrame:
        return frame_of(option=np.arange(len(options)), question=options.questions.of_option, **options.posterior)

    def score(self, parameters: Mapping[str, Array], features: Mapping[str, Array]) -> Array:
        question, vote_share, part = features["question"], features["vote_share"], features["part"]
        xp = namespace(vote_share)

        def sigmoid(log_odds: Array) -> Array:
            return (1 + xp.tanh(log_odds / 2)) / 2

        sharpness = sigmoid(
            parameters["sharpness"]
            + parameters["sharpness_by_density"] * features["density"]
            + parameters["sharpness_by_options"] * features["log_options"]
        )
        saturation = xp.exp(parameters["saturation"])
        surprise = saturation * xp.log1p(-features["log_posterior"] / saturation)
        score = parameters["vote"] * vote_share + features["lead"] - sharpness * surprise
        probability = segment_softmax(score + xp.log(part), question)

        stated = sigmoid(parameters["stated"]) * features["consensus"]
        probability = (1 - stated) * probability + stated * vote_share * part

        hard = sigmoid(
            parameters["hard"]
            + parameters["hard_by_density"] * features["density"]
            + parameters["hard_by_shared_errors"] * features["shared_errors"]
            + parameters["hard_by_majority"] * features["majority"]
        )
        probability = (1 - hard) * probability + hard * features["frequency"] * part

        if "distance" in features:
            is_ranked = features["is_ranked"]
            total = segment_sum(probability * is_ranked, question, len(question))[question]
            nearness = xp.where(is_ranked, -parameters["order"] * features["distance"], _UNRANKED)
            probability = xp.where(is_ranked, total * segment_softmax(nearness, question), probability)
        return parameters["power"] * xp.log(xp.maximum(probability, _LEAST_PROBABILITY))


_CERTAIN = 40.0  # A logit whose chance rounds to 1, or the log of a number of nats that is never reached.
# The coefficients that leave a posterior as it is.
UNTEMPERED = Recalibration(_CERTAIN, 0, 0, _CERTAIN, 0, -_CERTAIN, 0, 0, 0, -_CERTAIN)
