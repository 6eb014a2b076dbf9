"""What the pooled model assumes before it has seen a claim. docs/pooled-model.md gives each symbol's place."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from sfvjax._util.checks import check_choice, check_number
from sfvjax._util.wording import setting
from sfvjax.errors import SettingError
from sfvjax.factors.recalibration import Recalibration

_TINY, _HUGE = 1e-6, 1e3  # Bounds on settings that are divisors or exponents, far beyond any useful value.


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
        consistency_power: A source counts by its consistency across its samples of one slot, to this power.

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
    recalibration: Recalibration = field(default_factory=Recalibration)
    most_omissions: float | None = None
    leader: float = 1.5
    leader_power: float = 8.0
    draw_correlation: float = 0.5
    consistency_power: float = 2.0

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
        check_number("evidence.priors.consistency_power", self.consistency_power, most=_HUGE)


def _built(kind: type, given: Any, key: str) -> Any:
    if isinstance(given, kind):
        return given
    if not isinstance(given, Mapping):
        raise SettingError(f"{setting(key)} must be {kind.__name__} or a dict of its fields, not {given!r}.")
    for name in given:
        check_choice(key, name, [own.name for own in fields(kind)])
    return kind(**given)
