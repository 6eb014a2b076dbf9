import json
import random
from itertools import combinations
from unittest.mock import ANY

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import claims, gold, json_lines

import sfvjax
from sfvjax.constraints import Order
from sfvjax.decide import Threshold
from sfvjax.errors import InputError, SettingError


def fused(*versions, **options):
    """One record from each source's version of it. They all agree on one field, as real ones do on most."""
    sources = {f"s{k}": [{"id": 1, "same": "x", **version}] for k, version in enumerate(versions)}
    (record,) = sfvjax.aggregate_records(sources, **options).records()
    return {name: value for name, value in record.items() if name not in ("id", "same")}


def orders(count=6, lines=7):
    """Simulated true records, and four sources that each drop one line, misread one name and invent one line."""
    rng = random.Random(0)

    def line():
        return {"name": "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=12)), "unit": "kg", "n": rng.randrange(4)}

    def version(record, k):
        own = [each | {"name": "0" + each["name"][1:]} if j == k else each for j, each in enumerate(record["lines"])]
        del own[k + 1]
        own.insert(k, line())
        return record | {"lines": own[::-1] if k == 3 else own}

    truth = [{"id": f"o{n}", "buyer": {"name": f"b{n}"}, "lines": [line() for _ in range(lines)]} for n in range(count)]
    return {f"s{k}": [version(record, k) for record in truth] for k in range(4)}, truth


@pytest.mark.parametrize("empty", [{"x": None}, {"x": " "}, {"x": "N/A"}, {}])
def test_two_empty_fields_outweigh_one_value_and_not_two(empty):
    assert fused({"x": "v"}, empty, empty, no_answer=["N/A"]) == ({"x": None} if empty == {"x": "N/A"} else empty)
    assert fused({"x": "v"}, {"x": "v"}, empty, no_answer=["N/A"]) == {"x": "v"}


@pytest.mark.parametrize("filled", [0, 0.05, 0.3])
def test_what_one_of_three_sources_invents_is_rejected_however_rare_the_true_values(filled):
    rng = random.Random(0)
    truth = [{"id": n, "x": f"true {n}" if rng.random() < filled else None} for n in range(200)]
    sources = {name: [dict(record) for record in truth] for name in "abc"}
    for n in rng.sample(range(200), 80):
        sources[rng.choice("abc")][n]["x"] = f"invented {n}"
    assert sfvjax.aggregate_records(sources).records() == truth


def test_a_missing_record_is_no_evidence():
    shared = [{"id": k, "x": f"v{k}"} for k in range(5)]
    result = sfvjax.aggregate_records({"a": [*shared, {"id": 5, "x": "own"}], "b": shared, "c": shared})
    assert result.records()[5] == {"id": 5, "x": "own"}
    assert not result.claims["empty"].any()


def test_an_empty_field_lowers_the_papers_mean():
    result = sfvjax.aggregate_records({"a": [{"id": 1, "x": "v"}], "b": [{"id": 1}]}, preset="paper")
    assert result.values["probability"].to_list() == [0.5]
    assert repr(result).startswith("1 claim from 2 sources")
    assert "Left empty by 'b'." in result.explain("1", "x")
    assert "denied" not in result.explain("1", "x")


def test_lists_of_plain_values():
    versions = ["b", "a", "c"], ["B", "a", "z", "c"], ["c", "b"]
    assert fused(*({"tags": each} for each in versions)) == {"tags": ["b", "a", "c"]}


def test_the_shape_and_the_json_types_are_those_of_most_sources():
    usual = {"year": 1990, "tags": ["t"], "city": "Bonn", "buyer": {"name": "Ada"}}
    odd = {"year": "1990", "tags": "t", "city": ["Bonn"], "buyer": "Ada", "extra": 1}
    assert fused(odd, usual, usual) == usual


def test_lines_are_aligned_whatever_was_dropped_misread_or_reordered():
    sources, truth = orders()
    assert sfvjax.aggregate_records(sources).records() == truth


def test_a_long_list_of_lines_that_have_little_of_their_own():
    lines = [{"row": k // 40, "column": k % 40} for k in range(1600)] + [{"row": 0, "column": 0}] * 50
    assert fused({"cells": lines}, {"cells": lines[1:1599] + lines[1600:]}, {"cells": lines}) == {"cells": lines}


def test_a_key_overrules_similarity():
    first = [{"sku": "A", "text": "a long description"}, {"sku": "B", "text": "something else again"}]
    swapped = [{"sku": "b", "text": first[0]["text"]}, {"sku": "a", "text": first[1]["text"]}]
    sources = {"a": [{"id": 1, "lines": first}], "b": [{"id": 1, "lines": swapped}]}
    for keys, agreeing in ((None, "lines.text"), ({"lines": "sku"}, "lines.sku")):
        values = sfvjax.aggregate_records(sources, keys=keys).values
        assert set(values.filter(supporters=2)["slot"]) == {agreeing}


def test_the_order_of_sources_and_records_does_not_matter():
    sources, _ = orders()
    backwards = {name: sources[name][::-1] for name in reversed(sources)}
    assert sfvjax.aggregate_records(backwards).values.equals(sfvjax.aggregate_records(sources).values)


@settings(max_examples=20)
@given(st.lists(st.sets(st.integers(0, 12), min_size=1), min_size=1, max_size=4))
def test_an_order_that_all_sources_keep_is_kept(versions):
    lists = ({"tags": [f"tag {item * 5 % 13}" for item in sorted(own)]} for own in versions)
    order = [int(tag[4:]) * 8 % 13 for tag in fused(*lists, decision=Threshold(0, 0))["tags"]]
    assert sorted(order) == sorted(set().union(*versions))
    assert all(order.index(a) < order.index(b) for own in versions for a, b in combinations(sorted(own), 2))


def test_a_cycle_of_majorities_loses_no_item():
    assert sorted(fused(*({"tags": list(each)} for each in ("xyz", "yzx", "zxy")))["tags"]) == ["x", "y", "z"]


@pytest.mark.parametrize(
    ("versions", "meant"),
    [
        ([[5, 60, 300, 410], [5, 61, 302, 410], [5, 61, 301, 409]], [5, 61, ANY, 410]),
        ([[7, 7, 9, 9], [7, 8, 9, 9], [7, 7, 9]], [7, 7, 9, 9]),
        ([[3, None, 8], [3, 4, 8], [3, None, 9]], [3, None, 8]),
        (
            [
                ["to", "be", "or", "not", "to", "be"],
                ["be", "or", "not", "to", "be"],
                ["to", "be", "or", "nut", "to", "bee"],
                ["to", "be", "or", "not", "to", "be", "be"],
            ],
            ["to", "be", "or", "not", "to", "be"],
        ),
        ([list("OBIOOB"), list("OBOOOB"), list("BBIOOO")], list("OBIOOB")),
        ([[1990, 1994, 2001], [2001, 1990], [1994, 2001, 1877, 1990]], [1994, 2001, 1990]),
        ([[[40, 50], [900, 80]], [[41, 51], [902, 81]], [[900, 80], [40, 50]]], [[40, 50], [900, 80]]),
        (
            [[["oak", "ash"], ["elm"]], [["ash", "fir", "oak"], ["elm"]], [["elm"], ["oak", "ash"]]],
            [["oak", "ash"], ["elm"]],
        ),
        ([["egg", "nut", "nut oil"], ["egg", "nut oil"], ["nut", "nut oil", "rye"]], ["egg", "nut", "nut oil"]),
    ],
    ids=["box", "repeats", "gap", "words", "tags", "years", "points", "groups", "set"],
)
def test_a_list_is_fused_as_what_it_is(versions, meant):
    assert fused(*({"x": each} for each in versions)) == {"x": meant}


def test_a_position_that_all_dispute_is_not_dropped():
    (first, middle, last) = fused(*({"box": [1, 100 + k, 999]} for k in range(8)))["box"]
    assert (first, last) == (1, 999)
    assert 100 <= middle < 108


def test_pairs_of_texts_are_tuples_once_enough_of_them_are_disputed():
    def version(k):
        return [
            {"id": n, "route": [f"from {n}", f"to {n}" + "?!"[k % 2] * (k > 0) + "x" * k * (n % 2)]} for n in range(12)
        ]

    result = sfvjax.aggregate_records({f"s{k}": version(k) for k in range(4)})
    assert result.model.shape["lists"] == {"route": "tuple"}
    assert {len(record["route"]) for record in result.records()} == {2}


def test_a_field_may_be_a_list_in_one_record_and_a_text_in_another():
    for texts in (1, 5):
        records = [{"id": n, "by": f"Ann {n}" if n < texts else [f"Bo {n}", f"Cy {n}"]} for n in range(6)]
        other = [own | {"by": "Di" if n < texts else [*own["by"][::-1], "Di"]} for n, own in enumerate(records)]
        assert sfvjax.aggregate_records({"a": records, "b": other, "c": records}).records() == records


def test_a_sources_samples_share_its_say():
    shared = [{"id": n, "x": f"v{n}", "y": None} for n in range(1, 9)]
    draws = [{"id": 0, "x": "own", "y": "rare" if k == 0 else None, "z": k} for k in range(6)]
    others = [{"id": 0, "x": "usual", "y": None}, *shared]
    result = sfvjax.aggregate_records({"a": draws + shared, "b": others, "c": others, "d": others})
    assert result.records()[0] == others[0]
    assert result.claims.filter(source="a", entity="0", slot="x", empty=False)["sample"].n_unique() == 6
    alone = sfvjax.aggregate_records({"a": draws[::-1]}).records()
    assert alone == [{"id": 0, "x": "own", "y": None, "z": None}]


def test_probabilities_are_those_of_the_answers():
    sources = {"a": [{"id": 1, "x": "v", "y": "w"}], "b": [{"id": 1, "x": "v", "y": None}], "c": [{"id": 1, "x": "v"}]}
    result = sfvjax.aggregate_records(sources)
    x, y = result.answers.select("value", "probability").to_dicts()
    assert result.records(probabilities=True) == [{"id": 1, "x": x, "y": y}]
    assert y["value"] is None


def test_a_constraint_holds_within_each_item():
    early, late = ({"jobs": [{"firm": "Acme Limited", "start": start, "end": 2000}]} for start in (1990, 2090))
    rule = Order("jobs.start", "jobs.end")
    assert fused(late, late, early) == late
    assert fused(late, late, early, constraints=["exclusion", rule])["jobs"][0]["start"] != 2090


def test_gold_is_aligned_with_the_items_and_scored_by_field():
    sources, truth = orders(count=2, lines=6)
    result = sfvjax.aggregate_records(sources)
    first, _, *rest = truth[0]["lines"]
    changed = truth[0] | {"lines": [*rest[::-1], {"name": "unseen"}, first | {"n": 99}]}
    scores = result.score([changed, {"id": "unclaimed", "buyer": {"name": "x"}}])
    # The one record has 19 accepted fields. A line of 3 is false, and so is one number.
    assert (scores["correct"], scores["responses"], scores["answers"]) == (15, 19, 18)
    assert result.score(gold("o1 buyer.name b1"))["f1"] == 1


def test_the_vote_counts_empty_fields():
    sources = {name: [{"id": 1, "x": "v", "y": "w" if name == "a" else None}] for name in "abc"}
    comparison = sfvjax.aggregate_records(sources).score([{"id": 1, "x": "v"}])["comparison"]
    assert {row["system"]: row["precision"] for row in comparison[1:3]} == {"vote": 1, "averaging": 0.5}


def test_labels_as_records_teach_which_source_to_trust():
    truth = [{"id": k, "lines": [{"name": f"line number {k}", "n": k}]} for k in range(6)]
    wrong = [{"id": k, "lines": [{"name": f"line number {k}", "n": -1 - k}]} for k in range(6)]
    sources, method = {"good": truth, "bad": wrong}, {"preset": "paper", "weights": "quadratic_penalty"}
    assert sfvjax.aggregate_records(sources, train_gold=truth[:3], **method).records() == truth
    assert sfvjax.cross_validate(sfvjax.read_records(sources), truth, folds=2, **method)["f1"] == 1


def test_a_saved_model_gives_a_record_the_same_answer_alone(tmp_path):
    sources, truth = orders()
    result = sfvjax.aggregate_records(sources)
    result.write(tmp_path, truth)
    assert [json.loads(line) for line in (tmp_path / "records.jsonl").read_text().splitlines()] == truth
    alone = sfvjax.aggregate_records({name: own[:1] for name, own in sources.items()}, model=tmp_path / "model.json")
    assert alone.values["probability"].to_list() == pytest.approx(result.values["probability"][: len(alone.values)])


def test_a_model_takes_records_that_were_read_if_their_lists_are_read_alike():
    def sources(**fields):
        return {name: [{"id": 1, **fields}] for name in "ab"}

    model = sfvjax.aggregate_records(sources(box=[1, 2, 3, 4], tags=["new"])).model
    result = sfvjax.aggregate(sfvjax.read_records(sources(tags=["old", "big"])), model=model)
    assert result.records() == [{"id": 1, "tags": ["old", "big"]}]
    assert result.model.shape == model.shape
    with pytest.raises(SettingError, match="other settings"):
        sfvjax.aggregate(sfvjax.read_records(sources(box=[7])), model=model)


def test_inputs_are_protected(tmp_path, save):
    record = {"id": 1, "x": "a\u2028b"}
    sfvjax.aggregate_records({"a": [record]}).write(tmp_path / "out")
    assert len((tmp_path / "out/records.jsonl").read_text().splitlines()) == 1
    result = sfvjax.aggregate_records({"a": tmp_path / "out/records.jsonl"})
    with pytest.raises(SettingError, match="is an input"):
        result.write(tmp_path / "out")
    with pytest.raises(InputError, match="one of the sources"):
        result.score(tmp_path / "out/records.jsonl")
    with pytest.raises(InputError, match="line 2: it is not valid JSON"):
        result.score(save(json_lines(record) + "{", "gold.jsonl"))


def test_a_table_has_no_records():
    with pytest.raises(SettingError, match="no records"):
        sfvjax.aggregate(claims("a e s x")).records()


def test_the_best_source_settles_only_a_split_vote():
    rng = random.Random(0)

    def version(accuracy, k):
        return {"id": k, "x": f"true {k}" if rng.random() < accuracy else f"wrong {rng.random()}"}

    sources = {name: [version(0.95 if name == "z" else 0.6, k) for k in range(200)] for name in "abcdz"}
    model = sfvjax.aggregate_records(sources).model
    split = {name: [{"id": 0, "x": name}] for name in "abcdz"}
    outvoted = {name: [{"id": 0, "x": "z" if name == "z" else "most"}] for name in "abcdz"}
    answers = [sfvjax.aggregate_records(each, model=model).records()[0]["x"] for each in (split, outvoted)]
    assert answers == ["z", "most"]
