"""The parameters of the ACE 2005 cost model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields

from sfvjax._util.checks import check_choice, check_number, check_numbers
from sfvjax.errors import SettingError

_TABLES = {
    "type_weights": dict.fromkeys(("PER", "ORG", "GPE", "LOC", "FAC", "VEH", "WEA"), 1.0),
    "class_weights": {"SPC": 1.0, "GEN": 0.0, "USP": 0.0, "NEG": 0.0},
    "mention_weights": {"NAM": 1.0, "NOM": 0.5, "PRO": 0.1},
}


@dataclass(frozen=True)
class AceCosts:
    """What entities and mentions are worth, and what mistakes cost. A partial table is filled with the defaults.

    Attributes:
        type_weights: The worth of each entity type. One that is not listed has 1.
        class_weights: The worth of each entity class. One that is not listed has 0.
        mention_weights: The worth of each mention type. Every type in the files must be listed.
        wrong_type: The share of an entity's value that is kept when its type is wrong.
        wrong_subtype: Likewise for its subtype.
        wrong_class: Likewise for its class.
        wrong_mention_type: The share of a mention's value that is kept when its type is wrong.
        wrong_role: Likewise for its role.
        wrong_style: Likewise for its style, literal or metonymic.
        entity_false_alarm: W_E-FA, the cost factor of an unmapped response entity.
        mention_false_alarm: W_M-FA, the cost factor of an unmapped response mention.
        wrong_coreference: W_M-CR, a further factor if that mention is compatible with some key mention.
        min_overlap: The share of the longer head that two compatible heads have in common, by position.
        min_text_match: The share of the longer head's text that their longest common substring covers.
        valuation: "level" values an entity by its best mention, and "mention" by the sum of its mentions.

    >>> AceCosts(mention_weights={"PRO": 0.2}).mention_weights
    {'NAM': 1.0, 'NOM': 0.5, 'PRO': 0.2}
    """

    type_weights: Mapping[str, float] = field(default_factory=_TABLES["type_weights"].copy, hash=False)
    class_weights: Mapping[str, float] = field(default_factory=_TABLES["class_weights"].copy, hash=False)
    mention_weights: Mapping[str, float] = field(default_factory=_TABLES["mention_weights"].copy, hash=False)
    wrong_type: float = 0.5
    wrong_subtype: float = 0.9
    wrong_class: float = 0.75
    wrong_mention_type: float = 0.9
    wrong_role: float = 0.9
    wrong_style: float = 0.9
    entity_false_alarm: float = 0.75
    mention_false_alarm: float = 0.75
    wrong_coreference: float = 0.0
    min_overlap: float = 0.3
    min_text_match: float = 0.3
    valuation: str = "level"

    def __post_init__(self) -> None:
        check_choice("ace.valuation", self.valuation, ("level", "mention"))
        for name in (parameter.name for parameter in fields(self) if parameter.name != "valuation"):
            given = getattr(self, name)
            if name in _TABLES:
                object.__setattr__(self, name, _TABLES[name] | _weights(name, given))
            else:
                is_share = not name.endswith("false_alarm")
                check_number(f"ace.{name}", given, most=1 if is_share else math.inf)
                object.__setattr__(self, name, float(given))


def _weights(name: str, given: object) -> dict[str, float]:
    if not isinstance(given, Mapping) or not all(isinstance(label, str) for label in given):
        raise SettingError(f"The ACE cost {name} is {given!r}. Give a mapping such as {_TABLES[name]}.")
    check_numbers(f"In {name}, the weight", given)
    return {label: float(weight) for label, weight in given.items()}
