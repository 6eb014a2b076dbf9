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
"""

from collections import Counter, defaultdict
from typing import Any

from sfvjax.errors import InputError, SettingError
from sfvjax.io.clusters.apf import Corpus, Entity, Mention
from sfvjax.metrics.clusters.ace_costs import AceCosts
from sfvjax.metrics.clusters.ace_matching import compatible, match

__all__ = ["AceCosts", "ace_value"]

# While entities are being mapped, the worthless ones count this much, so that they still find their partners.
_LEAST_WEIGHT = 1e-8
_DEFAULT_COSTS = AceCosts()

# For each candidate pair of a key and a response entity, n' (M - C) in each document that links them.
_Candidates = dict[tuple[int, int], dict[str, float]]


class _Side:
    """One side's mentions in the scored documents, with w for each, and v, L and T for each entity."""

    def __init__(self, corpus: Corpus, documents: set[str], costs: AceCosts) -> None:
        self.entities, self.by_level = corpus.entities, costs.valuation == "level"
        owned = [(i, m) for i, e in enumerate(self.entities) for m in e.mentions if m.document in documents]
        self.owners, self.mentions = [i for i, _ in owned], [m for _, m in owned]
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


def ace_value(key_entities: Corpus, response_entities: Corpus, costs: AceCosts = _DEFAULT_COSTS) -> dict[str, Any]:
    """Score the result of `read_entities` for a response against that for a key, in the key's documents.

    Returns:
        `value`, at most 1 and possibly negative, and the parts of 1 - value: `misses`, `false_alarms` and `errors`.
        All four are None if the key is worth nothing. `counts` counts an entity once in each of its documents.
        `by_document` gives each document's [response value, key value].
    """
    if not isinstance(costs, AceCosts):
        raise SettingError(f"The ACE costs are {costs!r}. Give an AceCosts.")
    documents = set(key_entities.documents)
    if response_entities.documents and documents.isdisjoint(response_entities.documents):
        raise InputError("The key and the response have no DOCID in common. Give files for the same documents.")
    key, response = _Side(key_entities, documents, costs), _Side(response_entities, documents, costs)
    links = list(compatible(key.mentions, response.mentions, costs))
    real = {j for _, j in links}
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
    for edge in match(edges, gains):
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
    return {pairs[edge]: candidates[pairs[edge]] for edge in match(pairs, gains)}


def _report(
    documents: list[str],
    key: _Side,
    response: _Side,
    mapped: _Candidates,
    penalties: list[dict[str, float]],
    costs: AceCosts,
) -> dict[str, Any]:
    by_document = {document: [0.0, 0.0] for document in documents}
    lost = dict.fromkeys(("misses", "false_alarms", "errors"), 0.0)
    counts = Counter(dict.fromkeys(("key", "response", "mapped", "missed", "spurious"), 0))
    response_of, key_of = dict(mapped.keys()), {s: k for k, s in mapped}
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
