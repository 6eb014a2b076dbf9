"""Seeded properties of any JSON records, under the default settings."""

import json
import random

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sfvjax
from sfvjax.constraints import Order
from sfvjax.decide import Precision, Threshold
from sfvjax.errors import SfvjaxError

PLAIN = [None, True, False, 0, 1, 1.0, -2.5, 10**30, "", " ", " a ", "a", "A", "a b", "b a", "1", "1.0", "01", "true"]
PLAIN += ["null", "Köln", "Ko\u0308ln", "The Firm", "Firm Ltd", "2020", "2020-05", "x | y", "=1+1", "line\nbreak"]
KEYS = ["p", "q", "r", "s", "P", " p", "", "0", "a/b", "naïve"]
any_seed = pytest.mark.parametrize("seed", range(8))


def any_json(rng, depth=0):
    form = "object" if not depth else "plain" if depth > 3 else rng.choice(["plain", "plain", "list", "object"])
    if form == "plain":
        return rng.choice(PLAIN)
    if form == "list":
        return [any_json(rng, depth + rng.choice([1, 4])) for _ in range(rng.randrange(5))]
    return {key: any_json(rng, depth + 1) for key in rng.sample(KEYS, rng.randrange(not depth, 4))}


def order(rng):
    """A simulated record with a set, a sequence, a tuple and lists of objects."""

    def word():
        return "".join(rng.choices("abcdefghijklmnop", k=8))

    def line():
        return {"name": word(), "n": rng.randrange(1000), "parts": [{"sku": word()} for _ in range(rng.randrange(3))]}

    return {
        "buyer": {"name": word(), "note": rng.choice([None, word()])},
        "tags": [word() for _ in range(rng.randrange(4))],
        "steps": rng.choices(["cut", "fold", "glue"], k=rng.randrange(4, 8)),
        "box": [rng.randrange(500) for _ in range(4)],
        "lines": [line() for _ in range(rng.randrange(5))],
    }


def misread(rng, value, rate):
    """A version that drops, changes and swaps some of the parts."""
    if isinstance(value, dict):
        return {key: misread(rng, part, rate) for key, part in value.items() if rng.random() > rate / 3}
    if isinstance(value, list):
        is_box = len(value) == 4 and all(type(part) is int for part in value)
        parts = [misread(rng, part, rate) for part in value if is_box or rng.random() > rate / 2]
        return parts[::-1] if not is_box and rng.random() < rate / 2 else parts
    return f"wrong {rng.random()}" if rng.random() < rate else value


def panel(seed, count=25):
    """The versions of three to five sources, of orders for an even seed and of any JSON for an odd one."""
    rng = random.Random(seed)
    truth = [(any_json if seed % 2 else order)(rng) for _ in range(count)]
    rates = [0.04 + 0.05 * k for k in range(rng.randrange(3, 6))]
    return {
        f"s{k}": [{"id": n, **misread(rng, record, rate)} for n, record in enumerate(truth)]
        for k, rate in enumerate(rates)
    }


def same(ours, theirs):
    """As JSON, in which neither `true` nor `1.0` is `1`."""
    assert [json.dumps(record) for record in ours] == [json.dumps(record) for record in theirs]


@any_seed
def test_agreement_is_kept(seed):
    """Among disputed records too, whose sources may be far from sure."""
    rng, sources = random.Random(seed), panel(seed)
    agreed = [{"id": 100 + n, **(any_json if n % 4 else order)(rng)} for n in range(40)]
    same(sfvjax.aggregate_records({name: own + agreed for name, own in sources.items()}).records()[25:], agreed)
    result = sfvjax.aggregate_records(dict.fromkeys("abcde"[: 1 + seed % 5], agreed))
    same(result.records(), agreed)
    assert result.score(agreed)["f1"] == 1


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=6),
    lambda parts: st.lists(parts, max_size=4) | st.dictionaries(st.text("ab é\t", max_size=2), parts, max_size=3),
    max_leaves=12,
)


@settings(max_examples=15)
@given(st.lists(st.dictionaries(st.sampled_from("xyz"), JSON), min_size=1, max_size=8))
def test_agreement_is_kept_for_any_json(contents):
    records = [{"id": n, **content} for n, content in enumerate(contents)]
    same(sfvjax.aggregate_records(dict.fromkeys("abc", records)).records(), records)


@any_seed
def test_names_and_order_do_not_matter(seed):
    rng, sources = random.Random(seed), panel(seed)
    renamed = {f"model {9 - k}": rng.sample(own, len(own)) for k, own in enumerate(sources.values())}
    same(sfvjax.aggregate_records(renamed).records(), sfvjax.aggregate_records(sources).records())


@any_seed
def test_a_model_is_whole(seed, tmp_path):
    """It is also applied to records of another form than those that it was fitted on."""
    sfvjax.aggregate_records(panel(seed), no_answer=["a"]).model.save(model := tmp_path / "model.json")
    for sources in (panel(seed), panel(seed + 1)):
        batch = sfvjax.aggregate_records(sources, model=model).records()
        for n in range(4):
            alone = sfvjax.aggregate_records({name: [own[n]] for name, own in sources.items()}, model=model)
            same(alone.records(), [batch[n]])
    fitted = sfvjax.aggregate_records(panel(seed), no_answer=["a"]).records()
    same(sfvjax.aggregate_records(panel(seed), model=model).records(), fitted)


@pytest.mark.parametrize("seed", range(0, 8, 2))
def test_a_correction_stays_with_what_it_corrected(seed):
    """After the sheet was filled in, the sources find further lines and parts, and list them all backwards."""
    rng, sources = random.Random(seed), panel(seed, count=6)
    result = sfvjax.aggregate_records(sources)
    accepted = {
        (entity, slot): value for entity, slot, value in result.answers.select("entity", "slot", "value").rows()
    }
    sheet = result.review(1000).filter(pl.col("slot").is_in(["lines.n", "lines.parts.sku"]), pl.col("answer") != "")
    sheet = sheet.filter(~pl.col("entity").str.contains(r"parts\[1")).with_columns(correction="fix " + pl.col("entity"))
    lines = sheet["entity"].str.extract(r"^\d+/lines\[\d+\]", 0)
    names = {
        f"fix {entity}": accepted.get((line, "lines.name")) for entity, line in zip(sheet["entity"], lines, strict=True)
    }

    new = [{"name": f"found later {rng.random()}", "n": -1, "parts": []} for _ in range(2)]
    for record in (record for own in sources.values() for record in own):
        for line in record.get("lines", []):
            line["parts"] = [{"sku": "a new part"}, *line.get("parts", [])]
        record["lines"] = [*record.get("lines", []), *new][::-1]
    fused = sfvjax.aggregate_records(sources, corrections=sheet, model=result.model).records()
    found = {
        value: line.get("name")
        for line in (line for record in fused for line in record["lines"])
        for value in (line.get("n"), *(part.get("sku") for part in line["parts"]))
        if str(value).startswith("fix ")
    }
    assert len(names) > 10
    assert found == names


@any_seed
def test_confirming_every_answer_changes_no_value(seed):
    result = sfvjax.aggregate_records(panel(seed, count=5))
    sheet = result.review(1000).with_columns(correction=pl.lit("(ok)"))
    confirmed = sfvjax.aggregate_records(panel(seed, count=5), corrections=sheet, model=result.model)
    assert confirmed.answers.select("entity", "slot", "value").equals(result.answers.select("entity", "slot", "value"))


@any_seed
def test_nothing_improbable_is_accepted(seed):
    """In the second batch no two sources ever agree, and in the third one source in many fills the fields."""
    assert sfvjax.aggregate_records(panel(seed)).values.filter("accepted")["probability"].min() > 0.2
    names = [f"s{k}" for k in range(6 + seed)]
    empty = [{"id": n, "x": None, "tags": []} for n in range(1 + 3 * seed)]
    guesses = {name: [own | {"x": f"{name} {n}", "tags": [name]} for n, own in enumerate(empty)] for name in names}
    assert sfvjax.aggregate_records(guesses).records() == empty
    assert sfvjax.aggregate_records(dict.fromkeys(names, empty) | {"s0": guesses["s0"]}).records() == empty


def test_a_promise_holds_at_its_rate():
    """Two of the sources share their errors, and a record's fields fail together. One promise in ten may fail."""
    made = kept = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        truth = [{"id": n, "lines": [{"name": f"line {n}", "n": n}]} for n in range(400)]
        traps, slips = rng.random(400) < 0.15, rng.random(400) < 0.1
        wrong = [{"id": n, "lines": [{"name": f"lime {n}", "n": -1 - n}]} for n in range(400)]
        sources = {
            name: np.where(errs, wrong, truth).tolist() for name, errs in zip("abc", (traps, traps, slips), strict=True)
        }
        labels = [truth[n] for n in rng.choice(400, 150, replace=False)]
        result = sfvjax.aggregate_records(sources, train_gold=labels, decision=Precision(0.85, confidence=0.9))
        if (scores := result.score(truth))["responses"]:
            made, kept = made + 1, kept + (scores["precision"] >= 0.85)
    assert made >= 3
    assert made - kept <= 1


@pytest.mark.parametrize(
    "setting",
    [
        {"id": "buyer"},
        {"record": "buyer"},
        {"record": "reply"},
        {"where": {"tags": "none such"}},
        {"where": {"state": "done"}},
        {"keys": {"lines": "n"}},
        {"keys": {"line": "n"}},
        {"schema": {"properties": {"box": {"items": {"type": "string"}}}}},
        {"schema": {"properties": {"tags": {"maxItems": 1}}}},
        {"no_answer": ["glue"]},
        {"types": {"box": "money:EUR"}},
        {"types": {"size": "number"}},
        {"list_slots": ["buyer.name"]},
        {"constraints": ["exclusion", Order("box.0", "box.2")]},
        {"decision": Threshold(0.99, 0.99)},
        {"corrections": [{"entity": "1", "slot": "steps", "value": "rest"}]},
        {"corrections": [{"entity": "1", "slot": "step", "value": "rest"}]},
    ],
    ids=str,
)
@pytest.mark.parametrize("is_fitted", [False, True])
@pytest.mark.filterwarnings("ignore:An order rule cannot compare")
def test_a_setting_acts_or_is_refused(setting, is_fitted):
    sources = panel(0, count=8)
    options = {"model": sfvjax.aggregate_records(sources).model} if is_fitted else {}
    usual = sfvjax.aggregate_records(sources, **options)
    try:
        changed = sfvjax.aggregate_records(sources, **options | setting)
    except SfvjaxError:
        return
    assert changed.records() != usual.records() or not changed.values.equals(usual.values)


def test_no_file_of_the_users_is_replaced(tmp_path):
    sfvjax.aggregate_records(panel(0, count=2)).write(tmp_path)
    (tmp_path / "records.jsonl").write_text("mine")
    with pytest.raises(SfvjaxError, match=r"records\.jsonl"):
        sfvjax.aggregate_records(panel(2, count=2)).write(tmp_path)
    assert (tmp_path / "records.jsonl").read_text() == "mine"
