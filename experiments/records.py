"""Fuse real records and real numbers, and compare with votes, medians and the best source."""

import json
import re
from collections import Counter
from itertools import product

import numpy as np
import polars as pl
from common import data, main, markdown, timed

import sfvjax
from sfvjax.evidence import Pooled
from sfvjax.shapes.records.nodes import text_of

RECORDS = ["library_cards", "company_lists", "rct_numbers", "bibliography"]
NUMBERS = {"temperature_models": "kelvin", "emotion": "score", "population": "population"}
SLOT = ["entity", "slot"]


def _read(path, null_as_text=True):
    text = path.read_text(encoding="utf-8")
    return [json.loads(line) for line in (text if null_as_text else text.replace('"null"', "null")).split("\n") if line]


def _real(name, **reading):
    sources = {path.stem: _read(path, **reading) for path in sorted(data("records", name, "sources").glob("*.jsonl"))}
    return sources, _read(data("records", name, "gold.jsonl"), **reading)


def _flights():
    """A table of flights' times and gates from web sites, as a record for each flight."""
    claims, gold = (pl.read_csv(data("tables", "flight", f), infer_schema=False) for f in ("claims.csv", "gold.csv"))

    def records(table):
        fields = table.sort("value").pivot("slot", index="entity", values="value", aggregate_function="first")
        return fields.rename({"entity": "id"}).to_dicts()

    return {source: records(table) for (source,), table in claims.group_by("source")}, records(gold)


def _simulated(accuracies, count=500, fields=5, filled=0.6, omitted=0.05, invented=0.1, wrong_values=30):
    """Sources whose errors and omissions are independent. Each field has values of its own, in a random order.

    So neither a value's spelling nor its use in other records tells whether it is true.
    """
    rng, gold = np.random.default_rng(0), [{"id": n} for n in range(count)]
    sources = {f"s{k}": [{"id": n} for n in range(count)] for k in range(len(accuracies))}

    def reply(true, wrong, accuracy):
        if true is None:
            return wrong if rng.random() < invented else None
        return None if rng.random() < omitted else true if rng.random() < accuracy else wrong

    for n, name in product(range(count), (f"f{k}" for k in range(fields))):
        true, *wrong = (f"{n} {name} {k}" for k in rng.permutation(1 + wrong_values))
        gold[n][name] = true if rng.random() < filled else None
        for records, accuracy in zip(sources.values(), accuracies, strict=True):
            records[n][name] = reply(gold[n][name], wrong[rng.integers(wrong_values)], accuracy)
    return sources, gold


def _leaves(value, path=""):
    """The dotted path and the text of each filled field. The place of an item in its list does not count."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _leaves(part, f"{path}.{key}".lstrip("."))
    elif isinstance(value, list):
        for part in value:
            yield from _leaves(part, path)
    elif text := " ".join(text_of(value).split()):
        yield path, text


def _bag(records):
    """Each record's filled fields, as written."""
    return Counter((str(record["id"]), *leaf) for record in records for leaf in _leaves({**record, "id": None}))


def _f1(ours, gold):
    true = _bag(gold)
    return 2 * (ours & true).total() / (ours.total() + true.total())


def _vote(claims, *, empty_votes):
    """Each aligned field's commonest spelling. Tied ones share the answer."""
    votes = claims.rows.group_by(*SLOT, "value").agg(votes=(~pl.col("empty")).sum(), omissions=pl.col("empty").sum())
    best = votes.filter(pl.col("votes") == pl.col("votes").max().over(SLOT))
    omissions = pl.col("omissions") if empty_votes else 0
    share = 1 / (pl.len().over(SLOT) + (pl.col("votes") == omissions))
    bag = Counter()
    for entity, slot, value, own in best.filter(pl.col("votes") >= omissions).select(*SLOT, "value", share).rows():
        bag[entity.partition("/")[0], slot, " ".join(value.split())] += own
    return bag


def _fused(claims, **priors):
    return _bag(sfvjax.aggregate(claims, preset="auto", evidence=Pooled(priors=priors)).records())


def fields():
    """Field F1. The best source is picked with the gold."""
    sets = {name: _real(name) for name in RECORDS}
    sets['company_lists, with "null" as empty'] = _real("company_lists", null_as_text=False)
    sets |= {"flight": _flights(), "simulated, with independent errors": _simulated([0.9, 0.7, 0.7, 0.7, 0.7])}
    rows = []
    for name, (sources, gold) in sets.items():
        claims = sfvjax.read_records(sources)
        by_source = [_f1(_bag(records), gold) for records in sources.values()]
        bags = [_vote(claims, empty_votes=True), _vote(claims, empty_votes=False), _fused(claims)]
        bags.append(_fused(claims, leader=0))
        rows.append((name, len(sources), float(np.median(by_source)), max(by_source), *(_f1(b, gold) for b in bags)))
    header = ("Set", "Sources", "Median source", "Best source", "Vote", "Vote of filled fields", "`auto`")
    markdown((*header, "No leader"), rows)


def poor_sources():
    """Field F1 on simulated records, beside keeping only what more than half of the sources give."""
    rows = []
    for count, accuracy in product((3, 4), (0.4, 0.6)):
        sources, gold = _simulated([accuracy] * count)
        votes = sum(map(_bag, sources.values()), Counter())
        majority = Counter(field for field, own in votes.items() if own > count / 2)
        rows.append((count, accuracy, _f1(majority, gold), _f1(_fused(sfvjax.read_records(sources)), gold)))
    markdown(("Sources", "Accuracy of each", "A strict majority", "`auto`"), rows)


def receipts():
    """The share of fields that are right, apart from case, punctuation and currency. A vote's ties share the credit."""
    sources, gold = _real("sroie_receipts")

    def tidy(name, value):
        amount = re.search(r"[0-9]+(\.[0-9]+)?", str(value)) if name == "total" else None
        return float(amount[0]) if amount else re.sub(r"\W", "", str(value or "").lower())

    def share_right(*versions):
        by_id, credits = [{record["id"]: record for record in own} for own in versions], []
        for true, name in product(gold, ("vendor", "date", "address", "total")):
            votes = Counter(filter(None, (tidy(name, own[true["id"]].get(name)) for own in by_id)))
            winners = [value for value, count in votes.items() if count == max(votes.values())]
            credits.append((tidy(name, true[name]) in winners) / max(len(winners), 1))
        return float(np.mean(credits))

    best, fused = max(map(share_right, sources.values())), share_right(sfvjax.aggregate_records(sources).records())
    row = "sroie_receipts", len(sources), best, share_right(*sources.values()), fused
    markdown(("Set", "Sources", "Best source", "Vote of filled fields", "`auto`"), [row])


def best_source():
    """The best source's estimated rank, and who is right where its values and the fused ones differ."""
    rows = []
    for name in RECORDS:
        sources, gold = _real(name)
        best = max(sources, key=lambda source: _f1(_bag(sources[source]), gold))
        result = sfvjax.aggregate_records(sources)
        ours, theirs, true = _bag(result.records()), _bag(sources[best]), _bag(gold)
        ranked = result.sources.sort("precision", descending=True)["source"].to_list()
        only = [side - other for side, other in ((theirs, ours), (ours, theirs))]
        counts = [f"{(each & (true - (ours & theirs))).total()} of {each.total()}" for each in only]
        rows.append((name, best, ranked.index(best) + 1, *counts))
    markdown(
        ("Set", "Best source", "Its estimated rank", "Right, of its own values", "Right, of the fused values"), rows
    )


def calibration():
    """The probabilities of all the candidates, against the gold."""
    rows = []
    for name in RECORDS:
        sources, gold = _real(name)
        scores = sfvjax.aggregate_records(sources).score(gold)
        rows.append((name, scores["brier"], scores["calibration_error"]))
    markdown(("Set", "Brier score", "Calibration error"), rows)


def numbers():
    """Mean absolute errors, and the share of estimates within 1% of the gold."""
    rows = []
    for name, slot in NUMBERS.items():
        claims, gold = (pl.read_csv(data("tables", name, f), infer_schema=False) for f in ("claims.csv", "gold.csv"))
        result = sfvjax.aggregate(claims, preset="auto", types={slot: "number"})
        number = pl.col("value").cast(float)
        plain = claims.group_by(SLOT).agg(mean=number.mean(), median=number.median())
        both = gold.select(*SLOT, true=number).join(plain, on=SLOT).join(result.answers, on=SLOT)
        errors = [(both[column] - both["true"]).abs() for column in ("mean", "median", "estimate")]
        within = [(error <= 0.01 * both["true"].abs()).mean() for error in errors[1:]]
        scale = result.model.scales[slot]
        tolerance = f"{scale.tolerance:.2%}" if scale.relative else f"{scale.tolerance:.3g}"
        rows.append((name, tolerance, *(f"{error.mean():,.5g}" for error in errors), *within))
    header = ("Set", "Tolerance", "Mean", "Median", "Estimate", "Median within 1%", "Estimate within 1%")
    markdown(header, rows)


def ordinal():
    """Five levels of relevance, from a crowd."""
    claims, gold = (data("tables", "crowd_web", file) for file in ("claims.csv", "gold.csv"))
    rows = []
    for name, types in (("untyped", None), ("ordinal", {"label": "ordinal:c0<c1<c2<c3<c4"})):
        scores = sfvjax.aggregate(claims, preset="auto", decision="top", types=types).score(gold)
        rows.append((name, scores["precision"], scores["brier"]))
    markdown(("Type", "Accuracy", "Brier score"), rows)


def _invoices(count, lines):
    """Three simulated sources, each of which shuffles the lines and drops one."""
    rng, sources = np.random.default_rng(0), {name: [] for name in "abc"}
    for n in range(count):
        items = [{"name": rng.bytes(6).hex(), "price": int(rng.integers(1000))} for _ in range(lines)]
        for records in sources.values():
            records.append({"id": n, "items": [items[k] for k in rng.permutation(lines)[1:]]})
    return sources


def speed():
    rows = []
    for count, lines in ((500, 10), (5000, 10), (50, 1000), (1, 50_000)):
        sources = _invoices(count, lines)
        seconds, _ = timed(lambda sources=sources: sfvjax.aggregate_records(sources).records(), repeats=2)
        rows.append((f"{count:,}", f"{lines:,}", f"{seconds:.1f}"))
    markdown(("Records", "Items in each", "Seconds"), rows)


if __name__ == "__main__":
    main(fields, poor_sources, receipts, best_source, calibration, numbers, ordinal, speed)
