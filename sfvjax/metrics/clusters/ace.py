"""The ACE 2005 value of entity detection and recognition.

A mention has the weight w of its type, and an entity the weight v of its type times that of its class. An entity's
level L is its largest w in the corpus, and T is its sum of w in one document. Let n = L / T under level valuation and
1 under mention valuation. In each document,

    a key entity is worth               v n T
    a mapped response entity earns      A n' (M - C)
    an unmapped response entity earns   -W_E-FA v n C

A is the pair's smaller v, discounted for each wrong entity attribute. n' is min(L_key, L_response) / T_key, or 1.
M sums the smaller w of each matched pair of mentions, discounted for each wrong mention attribute. C sums W_M-FA w
over the response entity's unmatched mentions, times W_M-CR for those that are compatible with any key mention.
The value is what the response earns over what the key is worth.

In the code, `k` and `s` number the entities of the key and of the response, and `i` and `j` their mentions.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from difflib import SequenceMatcher
from typing import Any

import numpy as np

from sfvjax._util.checks import check_choice, check_number, check_numbers
from sfvjax._util.graphs import best_matching, edge_components
from sfvjax.errors import InputError, SettingError
from sfvjax.io.clusters.xml import Corpus, Entity, Mention

_DEFAULT_WEIGHTS = {
    "type_weights": dict.fromkeys(("PER", "ORG", "GPE", "LOC", "FAC", "VEH", "WEA"), 1.0),
    "class_weights": {"SPC": 1.0, "GEN": 0.0, "USP": 0.0, "NEG": 0.0},
    "mention_weights": {"NAM": 1.0, "NOM": 0.5, "PRO": 0.1},
}

# While entities are being mapped, the worthless ones count this much, so that they still find their partners.
_LEAST_WEIGHT = 1e-8

# For each candidate pair of a key and a response entity, n' (M - C) in each document that links them.
_Candidates = dict[tuple[int, int], dict[str, float]]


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

    type_weights: Mapping[str, float] = field(default_factory=_DEFAULT_WEIGHTS["type_weights"].copy, hash=False)
    class_weights: Mapping[str, float] = field(default_factory=_DEFAULT_WEIGHTS["class_weights"].copy, hash=False)
    mention_weights: Mapping[str, float] = field(default_factory=_DEFAULT_WEIGHTS["mention_weights"].copy, hash=False)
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
            if name in _DEFAULT_WEIGHTS:
                object.__setattr__(self, name, _DEFAULT_WEIGHTS[name] | _checked_weights(name, given))
            else:
                is_share = not name.endswith("false_alarm")
                check_number(f"ace.{name}", given, most=1 if is_share else math.inf)
                object.__setattr__(self, name, float(given))


def ace_value(key_entities: Corpus, response_entities: Corpus, costs: AceCosts) -> dict[str, Any]:
    """Score the result of `read_entities` for a response against that for a key, in the key's documents.

    Returns:
        `value`, at most 1 and possibly negative, and the parts of 1 - value: `misses`, `false_alarms` and `errors`.
        All four are None if the key is worth nothing. `counts` counts an entity once in each of its documents.
        `by_document` gives each document's [response value, key value].
    """
    if not isinstance(costs, AceCosts):
        raise SettingError(f"The ACE costs are {costs!r}. Give an AceCosts.")
    documents = set(key_entities.documents)
    key, response = _Side(key_entities, documents, costs), _Side(response_entities, documents, costs)
    links = list(_compatible(key.mentions, response.mentions, costs))
    real = {j for _, j in links}
    # The terms of C, by response mention.
    charges = [
        costs.mention_false_alarm * w * (costs.wrong_coreference if j in real else 1) for j, w in enumerate(response.w)
    ]
    # W_E-FA n C, by response entity and document.
    penalties = [
        {document: costs.entity_false_alarm * response.scaled(c, s, document) for document, c in sums.items()}
        for s, sums in enumerate(response.sums(charges))
    ]
    mapped = _map_entities(key, response, _candidates(key, response, links, charges, costs), penalties, costs)
    return _report(key_entities.documents, key, response, mapped, penalties, costs)


class _Side:
    """One side's mentions in the scored documents, with w for each, and v, L and T for each entity."""

    def __init__(self, corpus: Corpus, documents: set[str], costs: AceCosts) -> None:
        self.entities = corpus.entities
        self.by_level = costs.valuation == "level"
        self.mentions: list[Mention] = []
        self.owners: list[int] = []  # Each mention's entity.
        for number, entity in enumerate(self.entities):
            scored = [mention for mention in entity.mentions if mention.document in documents]
            self.mentions += scored
            self.owners += [number] * len(scored)
        self.w = [_mention_weight(mention, costs) for mention in self.mentions]
        self.v = [
            costs.type_weights.get(e.type, 1.0) * costs.class_weights.get(e.entity_class, 0.0) for e in self.entities
        ]
        self.totals = self.sums(self.w)
        self.levels = [0.0] * len(self.entities)
        for owner, weight in zip(self.owners, self.w, strict=True):
            self.levels[owner] = max(self.levels[owner], weight)

    def sums(self, amounts: list[float]) -> list[dict[str, float]]:
        """An amount for each mention, summed by entity and document."""
        sums: list[dict[str, float]] = [{} for _ in self.entities]
        for owner, mention, amount in zip(self.owners, self.mentions, amounts, strict=True):
            sums[owner][mention.document] = sums[owner].get(mention.document, 0.0) + amount
        return sums

    def scaled(self, amount: float, entity: int, document: str, max_level: float = float("inf")) -> float:
        """`amount` times n, with the level capped at `max_level`."""
        if not self.by_level:
            return amount
        total = self.totals[entity][document]
        return min(self.levels[entity], max_level) * (amount / total) if total else 0.0


def _compatible(key: Sequence[Mention], response: Sequence[Mention], costs: AceCosts) -> Iterator[tuple[int, int]]:
    """The indices of each compatible pair. A sweep over the heads compares only those that share a character."""
    sides = (key, response)
    starts = [(mention.document, mention.start, side, i) for side in (0, 1) for i, mention in enumerate(sides[side])]
    unfinished: list[list[int]] = [[], []]
    for document, start, side, index in sorted(starts):
        other_side = 1 - side
        others = sides[other_side]
        unfinished[other_side] = [
            i for i in unfinished[other_side] if others[i].document == document and others[i].end > start
        ]
        for other in unfinished[other_side]:
            if _heads_agree(sides[side][index], others[other], costs):
                yield (other, index) if side else (index, other)
        unfinished[side].append(index)


def _heads_agree(a: Mention, b: Mention, costs: AceCosts) -> bool:
    overlap = (min(a.end, b.end) - max(a.start, b.start)) / max(a.end - a.start, b.end - b.start)
    return overlap >= costs.min_overlap and (a.text == b.text or _text_match(a.text, b.text) >= costs.min_text_match)


def _text_match(a: str, b: str) -> float:
    """Longest common substring over longer text, ignoring case and, in ASCII, all but letters and digits."""
    is_ascii = a.isascii() and b.isascii()
    a, b = (re.sub("[^A-Z0-9]", "", text.upper()) if is_ascii else text.upper() for text in (a, b))
    if a == b:
        return 1.0
    return SequenceMatcher(None, a, b, autojunk=False).find_longest_match().size / max(len(a), len(b))


def match_edges(edges: Sequence[tuple[Hashable, Hashable]], gains: Sequence[float]) -> list[int]:
    """The indices of the (key, response) edges, each given once, in a matching of greatest total gain.

    As in NIST's scorer, a key node that is alone in its connected component takes its best edge even at a loss.
    """
    if not edges:
        return []
    row = _numbered([key for key, _ in edges])
    column = _numbered([response for _, response in edges])
    gain = np.asarray(gains, float)
    component = edge_components(row, column)
    _, first_edge = np.unique(row, return_index=True)
    uncontested = np.bincount(component[first_edge])[component] == 1

    best_first = np.flatnonzero(uncontested)[np.argsort(-gain[uncontested], kind="stable")]
    _, best_of_row = np.unique(row[best_first], return_index=True)
    chosen = best_matching(row, column, np.where(uncontested, 0, gain))
    chosen[best_first[best_of_row]] = True
    return np.flatnonzero(chosen).tolist()


def _numbered(nodes: Sequence[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(node, len(numbers)) for node in nodes])


def _mention_weight(mention: Mention, costs: AceCosts) -> float:
    if mention.type not in costs.mention_weights:
        raise InputError(
            f"The mention at character {mention.start} of {mention.document} has the type {mention.type!r}, which has "
            f"no ACE weight. Use one of {', '.join(costs.mention_weights)}, or add it to mention_weights."
        )
    return costs.mention_weights[mention.type]


def _mention_discount(a: Mention, b: Mention, costs: AceCosts) -> float:
    return (
        (1 if a.type == b.type else costs.wrong_mention_type)
        * (1 if a.role == b.role else costs.wrong_role)
        * (1 if a.metonymic == b.metonymic else costs.wrong_style)
    )


def _entity_discount(a: Entity, b: Entity, costs: AceCosts) -> float:
    return (
        (1 if a.type == b.type else costs.wrong_type)
        * (1 if a.subtype == b.subtype else costs.wrong_subtype)
        * (1 if a.entity_class == b.entity_class else costs.wrong_class)
    )


def _candidates(
    key: _Side, response: _Side, links: list[tuple[int, int]], charges: list[float], costs: AceCosts
) -> _Candidates:
    """Match the mentions within every candidate pair at once. A match earns its value and saves its charge."""
    edges = [((i, response.owners[j]), (j, key.owners[i])) for i, j in links]
    gains = [
        min(key.w[i], response.w[j]) * _mention_discount(key.mentions[i], response.mentions[j], costs) + charges[j]
        for i, j in links
    ]
    earned = dict.fromkeys(((key.owners[i], response.owners[j], key.mentions[i].document) for i, j in links), 0.0)
    for edge in match_edges(edges, gains):
        i, j = links[edge]
        earned[key.owners[i], response.owners[j], key.mentions[i].document] += gains[edge]
    charged = response.sums(charges)
    candidates: _Candidates = defaultdict(dict)
    for (k, s, document), gain in earned.items():
        candidates[k, s][document] = key.scaled(gain - charged[s][document], k, document, response.levels[s])
    return candidates


def _map_entities(
    key: _Side, response: _Side, candidates: _Candidates, penalties: list[dict[str, float]], costs: AceCosts
) -> _Candidates:
    """The one-to-one candidates that gain most over leaving their response entities unmapped."""
    pairs, gains = sorted(candidates), []
    saved = [max(v, _LEAST_WEIGHT) * sum(penalty.values()) for v, penalty in zip(response.v, penalties, strict=True)]
    for k, s in pairs:
        weight = max(min(key.v[k], response.v[s]), _LEAST_WEIGHT)
        discount = _entity_discount(key.entities[k], response.entities[s], costs)
        gains.append(weight * discount * sum(candidates[k, s].values()) + saved[s])
    return {pairs[edge]: candidates[pairs[edge]] for edge in match_edges(pairs, gains)}


def _report(
    documents: list[str],
    key: _Side,
    response: _Side,
    mapped: _Candidates,
    penalties: list[dict[str, float]],
    costs: AceCosts,
) -> dict[str, Any]:
    """Add up what each entity earns or loses in each of its documents."""
    by_document = {document: [0.0, 0.0] for document in documents}
    lost = dict.fromkeys(("misses", "false_alarms", "errors"), 0.0)
    counts = Counter(dict.fromkeys(("key", "response", "mapped", "missed", "spurious"), 0))
    response_of = dict(mapped.keys())
    key_of = {s: k for k, s in mapped}
    for k, totals in enumerate(key.totals):
        s = response_of.get(k)
        for document, total in totals.items():
            worth = key.v[k] * key.scaled(total, k, document)
            by_document[document][1] += worth
            if s is None or document not in response.totals[s]:
                lost["misses"] += worth
                counts["missed"] += 1
                continue
            factor = min(key.v[k], response.v[s]) * _entity_discount(key.entities[k], response.entities[s], costs)
            earned = factor * mapped[k, s].get(document, 0.0)
            by_document[document][0] += earned
            lost["errors"] += worth - earned
            counts["mapped"] += 1
    for s, penalty_in in enumerate(penalties):
        for document, penalty in penalty_in.items():
            if s not in key_of or document not in key.totals[key_of[s]]:
                by_document[document][0] -= response.v[s] * penalty
                lost["false_alarms"] += response.v[s] * penalty
                counts["spurious"] += 1
    counts.update(key=counts["mapped"] + counts["missed"], response=counts["mapped"] + counts["spurious"])
    achieved, possible = (sum(values[side] for values in by_document.values()) for side in (0, 1))
    shares = {name: amount / possible if possible else None for name, amount in {"value": achieved, **lost}.items()}
    return {**shares, "counts": dict(counts), "by_document": by_document}


def _checked_weights(name: str, given: object) -> dict[str, float]:
    if not isinstance(given, Mapping) or not all(isinstance(label, str) for label in given):
        raise SettingError(f"The ACE cost {name} is {given!r}. Give a mapping such as {_DEFAULT_WEIGHTS[name]}.")
    check_numbers(f"In {name}, the weight", given)
    return {label: float(weight) for label, weight in given.items()}
