"""Rules between a record's fields and those of its items."""

import polars as pl
import pytest

import sfvjax
from sfvjax import constraints as c
from sfvjax.decide import Threshold
from sfvjax.errors import SettingError, SfvjaxWarning


def fuse(records, rule, **options):
    sources = {f"s{number}": [{"id": 1, **record}] for number, record in enumerate(records)}
    return sfvjax.aggregate_records(sources, constraints=["exclusion", rule], **options)


def with_jobs(values, own="x"):
    """Records whose first job has each of the values in turn, beside a job on which all agree."""
    return [{"own": own, "jobs": [{"name": "paint the hall", "v": value}, {"name": "sweep"}]} for value in values]


TREE = pl.DataFrame({"child": ["Lyon", "Bonn"], "parent": ["France", "Germany"]})
RULES = [
    (c.Order("own", "jobs.v"), "2021-06-01", "2021-01-01", "2021-09-01"),
    (c.Order("jobs.v", "own"), "2021-06-01", "2021-09-01", "2021-01-01"),
    (c.Implies("own", "jobs.v"), "EUR", "GBP", "EUR"),
    (c.Implies("jobs.v", "own"), "EUR", "GBP", "EUR"),
    (c.Implies("own", "jobs.v", "closed", "done"), "closed", "open", "done"),
    (c.Excludes("own", "jobs.v"), "Ada", "Ada", "Bo"),
    (c.Excludes("jobs.v", "own", "open", "closed"), "closed", "open", "done"),
    (c.Logic(["own -> 'jobs.v'"]), "yes", "no", "yes"),
    (c.Logic(["own -> jobs.v"]), "yes", "no", "yes"),
    (c.Hierarchy(TREE, chains=[["jobs.v", "own"]]), "France", "Bonn", "Lyon"),
    (c.Hierarchy(TREE, chains=[["own", "jobs.v"]]), "Lyon", "Germany", "France"),
]


@pytest.mark.parametrize(("rule", "own", "wrong", "right"), RULES)
def test_a_records_field_overrules_a_majority_in_its_item(rule, own, wrong, right):
    records = with_jobs([wrong, wrong, right], own)
    (record,) = fuse(records, rule).records()
    assert (record["own"], record["jobs"][0]["v"]) == (own, right)


@pytest.mark.parametrize(("rule", "own", "wrong", "right"), RULES)
@pytest.mark.parametrize("agrees", [True, False])
def test_an_item_that_one_source_made_up_is_not_forced_in(rule, own, wrong, right, agrees):
    records = [{"own": own, "jobs": [{"name": "paint the hall", "v": right}]} for _ in range(5)]
    records[0]["jobs"].append({"name": "xyzzy quux", "v": right if agrees else wrong})
    assert fuse(records, rule).records() == [{"id": 1, **records[1]}]


def test_an_item_that_one_source_missed_is_still_bound():
    records = [*with_jobs(["no"] * 3 + ["yes"] * 2, "yes"), {"own": "yes", "jobs": [{"name": "sweep"}]}]
    (record,) = fuse(records, c.Logic(["own -> jobs.v"])).records()
    assert (record["own"], record["jobs"][0].get("v")) in {("yes", "yes"), ("yes", None)}


def test_a_rule_reaches_any_depth_and_stays_within_its_own_item():
    def record(end):
        late = {"name": "roof", "start": 50, "steps": [{"what": "tiles", "end": 60}]}
        return {"start": 5, "jobs": [{"name": "cellar", "start": 10, "steps": [{"what": "dig", "end": end}]}, late]}

    records = [record(end) for end in (2, 2, 20)]
    for before in ("start", "jobs.start"):
        assert fuse(records, c.Order(before, "jobs.steps.end")).records() == [{"id": 1, **record(20)}]


def test_an_inverse_reads_a_field_of_items_as_a_list():
    def people(child):
        children = [{"name": child, "born": "3 May 1836"}, {"name": "Ralph", "born": "2 July 1839"}]
        return [{"id": "Ada", "children": children}, {"id": "Anne", "mother": "Ada"}]

    sources = {f"s{k}": people(name) for k, name in enumerate(["Anna", "Anna", "Anna", "Anne", "Anne"])}
    result = sfvjax.aggregate_records(sources, constraints=["exclusion", c.Inverse("mother", "children.name")])
    assert [child["name"] for child in result.records()[0]["children"]] == ["Anne", "Ralph"]


@pytest.mark.parametrize("within", ["", "site."])
@pytest.mark.parametrize("rule", [c.Order, c.Implies, c.Excludes, lambda one, other: c.Logic([f"{one} -> {other}"])])
def test_slots_in_separate_lists_are_refused(rule, within):
    record = {"jobs": [{"end": 1}], "bills": [{"day": 2}]}
    with pytest.raises(SettingError, match="separate lists"):
        fuse([{"site": record} if within else record] * 2, rule(f"{within}jobs.end", f"{within}bills.day"))


def test_slots_that_happen_not_to_meet_are_warned_of():
    record = {"jobs": [{"name": "paint", "start": 9}, {"name": "sweep", "end": 1}]}
    with pytest.warns(SfvjaxWarning, match="no entity has both"):
        assert fuse([record] * 2, c.Order("jobs.start", "jobs.end")).values["accepted"].all()


def test_a_users_constraint_sees_the_holders_and_the_optional_items():
    seen = {}

    def watching(candidates):
        seen.update({row[0]: row[1:] for row in candidates["value", "entity", "holders", "optional_items"].rows()})
        return []

    fuse([{"t": "top", "a": [{"n": "outer", "b": inner}]} for inner in ([{"m": "inner"}], [])], watching)
    assert seen["top"] == ("1", [], 0)
    assert seen["outer"][1:] == (["1"], 0)
    assert seen["inner"][1:] == (["1", seen["outer"][0]], 1)


@pytest.mark.parametrize(
    ("ends", "options", "answer"),
    [
        ((1, 1, 9), {}, 9),
        ((1, 1, 9), {"decision": Threshold(single=0.55)}, None),
        ((1, 1, 1, 9, None, None), {}, None),
    ],
)
def test_a_slot_whose_answer_is_ruled_out_takes_the_next_if_that_is_probable_among_the_rest(ends, options, answer):
    fixes = [{"entity": "1", "slot": "start", "correction": "5"}]
    result = fuse([{"start": 5, "end": end} for end in ends], c.Order("start", "end"), corrections=fixes, **options)
    assert result.records()[0]["end"] == answer
    assert ("runner_up" in result.values["reason"]) == (answer is not None)


@pytest.mark.parametrize(("slot", "items"), [("jobs", ["mow", "rake", "mow"]), ("jobs.v", [{"v": 1}, {"v": 2}])])
def test_a_limit_that_could_not_bind_a_list_of_items_is_refused(slot, items):
    with pytest.raises(SettingError, match="maxItems"):
        fuse([{"jobs": items}] * 3, c.AtMost(slot, 1))


def test_a_limit_binds_a_set_within_an_item():
    (record,) = fuse([{"jobs": [{"tools": ["rake", "hoe", "saw"]}]}] * 3, c.AtMost("jobs.tools", 2)).records()
    assert len(record["jobs"][0]["tools"]) == 2


def test_exactly_one_does_not_bring_in_an_item_that_most_sources_lack():
    job, stray = {"firm": "Mill", "paid": "yes"}, {"firm": "Forge", "paid": "no"}
    result = fuse([*[{"jobs": [job]}] * 4, {"jobs": [job, stray]}], c.ExactlyOne("jobs.paid"))
    assert result.records() == [{"id": 1, "jobs": [job]}]
    assert result.values.filter(value="yes")["probability"].item() == pytest.approx(1)


@pytest.mark.parametrize("make", [lambda: c.Order("a", "b", strict="false"), lambda: Threshold(distinct="false")])
def test_a_word_is_no_flag(make):
    with pytest.raises(SettingError, match="true or false"):
        make()
