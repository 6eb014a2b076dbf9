"""What the pooled model assumes before it has seen a claim. docs/pooled-model.md gives each symbol's place."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from sfvjax._util.checks import check_choice, check_number
from sfvjax._util.wording import setting
from sfvjax.errors import SettingError

_TINY, _HUGE = 1e-6, 1e3  # Bounds on settings that are divisors or exponents, far beyond any useful value.


@dataclass(frozen=True)
class Recalibration:
    """How far the posterior is to be believed, given that real sources share errors that no agreement can reveal.

    `experiments/priors.py` fits the defaults across data sets, and training labels adjust them. The *density* is the
    share of all pairs of a source and a slot that have a reply.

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
    """

    sharpness: float = -1.83
    sharpness_by_density: float = -0.37
    sharpness_by_options: float = 1.04
    saturation: float = 2.28
    vote: float = 1.57
    hard: float = -1.67
    hard_by_density: float = 2.11
    hard_by_shared_errors: float = 0.76
    hard_by_majority: float = -3.2
    stated: float = -1.11

    def __post_init__(self) -> None:
        for field in fields(self):
            check_number(f"evidence.priors.recalibration.{field.name}", getattr(self, field.name), -_HUGE, _HUGE)


@dataclass(frozen=True)
class Priors:
    """The pooled model's priors.

    Attributes:
        answers: Each rate is shrunk toward the pool's as firmly as this many answers could show.
        coincidence: The chance that two guesses at an open answer are the same. Where sources report abstentions, it
            is only the prior of an estimate.
        confidence_weight: A source's most confident answer counts this much more than its median one, and its least
            confident this much less.
        pool_confusions: For each of a source's own answers, its confusions get this much more of the pool's.
        sources_for_bias: Confusions count three quarters with this many sources, and no less than half. Among a few,
            a bias is hard to tell from errors that they share.
        evident_bias: Confusions also count three quarters if the sources use the labels at rates so different that an
            answer's source and its label share this many nats of information.
        rule_share: The share of sources that are labelling rules, which give one label or none.
        label_weight: A labelled slot counts as this many unlabelled ones, whose truth is only inferred.
        recalibration: How far the posterior is to be believed.
        most_omissions: However many sources abstain in a slot, as by leaving it empty, they count as no more than this.
            With None, each counts.
        leader: Where sources report abstentions, the log-odds that the best source's word adds to a value, times the
            share of the vote that goes against the majority.
        leader_power: Another source adds a share of that: its accuracy over the best one's, to this power.
        draw_correlation: That of the errors of two samples from one source. However many agree, they count as fewer
            than one over this many answers.

    >>> from sfvjax.evidence import Pooled
    >>> Pooled(priors=Priors(coincidence=0.001)).priors.answers
    5.0
    """

    answers: float = 5.0
    coincidence: float = 0.03
    confidence_weight: float = 0.3
    pool_confusions: float = 0.125
    sources_for_bias: float = 20.0
    evident_bias: float = 0.04
    rule_share: float = 0.1
    label_weight: float = 5.0
    recalibration: Recalibration = Recalibration()
    most_omissions: float | None = None
    leader: float = 1.5
    leader_power: float = 8.0
    draw_correlation: float = 0.5

    @classmethod
    def given(cls, priors: Any) -> "Priors":
        """The priors themselves, or the defaults with the fields that a dict names."""
        return _built(cls, priors, "evidence.priors")

    def __post_init__(self) -> None:
        recalibration = _built(Recalibration, self.recalibration, "evidence.priors.recalibration")
        object.__setattr__(self, "recalibration", recalibration)
        check_number("evidence.priors.answers", self.answers, least=_TINY)
        check_number("evidence.priors.coincidence", self.coincidence, least=_TINY, most=1)
        check_number("evidence.priors.confidence_weight", self.confidence_weight, most=1)
        check_number("evidence.priors.pool_confusions", self.pool_confusions)
        check_number("evidence.priors.sources_for_bias", self.sources_for_bias, least=_TINY)
        check_number("evidence.priors.evident_bias", self.evident_bias, least=_TINY)
        check_number("evidence.priors.rule_share", self.rule_share, least=_TINY, most=1 - _TINY)
        check_number("evidence.priors.label_weight", self.label_weight, least=_TINY)
        if self.most_omissions is not None:
            check_number("evidence.priors.most_omissions", self.most_omissions)
        check_number("evidence.priors.leader", self.leader, most=_HUGE)
        check_number("evidence.priors.leader_power", self.leader_power, most=_HUGE)
        check_number("evidence.priors.draw_correlation", self.draw_correlation, most=1)


def _built(kind: type, given: Any, key: str) -> Any:
    if isinstance(given, kind):
        return given
    if not isinstance(given, Mapping):
        raise SettingError(f"{setting(key)} must be {kind.__name__} or a dict of its fields, not {given!r}.")
    for name in given:
        check_choice(key, name, [field.name for field in fields(kind)])
    return kind(**given)
