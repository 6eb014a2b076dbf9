import re

import pytest
from support import ROOT, accepted, claims

import sfvjax
from sfvjax import constraints as c
from sfvjax.errors import InputError


def test_the_documented_rules_load_apply_and_save(tmp_path):
    text = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/constraints.md").read_text(), re.S)[1]
    (tmp_path / "rules.yaml").write_text(text)
    rows = [
        "e born_in p",
        "e lived_in p .2",
        "e died_in q .9",
        "e alive yes .6",
        "e alive no .3",
        "e born_on 1900",
    ]
    rows += ["e died_on 1990", "e parents f .9", "f children e .3", "e spouse g"]
    table, rules = claims(*(f"a {row}" for row in rows)), c.from_yaml(tmp_path / "rules.yaml")
    result = sfvjax.aggregate(table, list_slots=["parents", "children", "lived_in"], constraints=["exclusion", rules])
    assert accepted(result) == {"p", "q", "no", "1900", "1990", "e", "f", "g"}
    result.write(tmp_path / "out")
    assert sfvjax.aggregate(table, model=tmp_path / "out/model.json").values.equals(result.values)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("- symetric: {slot: s}", "rule 1: .*Use symmetric"),
        ("- symmetric: {slot: s}\n- at_most: {slot: s, k: two}", "rule 2: .*takes slot, k"),
        ("symmetric: {slot: s}", "must be a list"),
        ("- symmetric: {slot: null}", "missing required field `slot`"),
        ("- symmetric:", "must be a mapping"),
        ("- implies: {slot: p, other: q, vlaue: x}", "no setting 'vlaue'"),
        ("- implies: {slot: p, other: q, value: [x, y]}", "got `array`"),
        ("- exactly_one: {slot: s, options: [x, null]}", "got `null`"),
        ("- rules: {path: rules.yaml}", "no rule 'rules'"),
        ("- a: {", "not valid YAML"),
    ],
)
def test_bad_rules_are_refused(tmp_path, text, words):
    (tmp_path / "rules.yaml").write_text(text)
    with pytest.raises(InputError, match=words):
        c.from_yaml(tmp_path / "rules.yaml")


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        *(
            (f"implies: {{slot: p, other: q, value: {word}}}", c.Implies("p", "q"))
            for word in ("null", "~", "NULL", "")
        ),
        ("implies: {slot: p, other: q, value: 'null'}", c.Implies("p", "q", "null")),
        ("excludes: {slot: p, other: 007, value: no, other_value: null}", c.Excludes("p", "007", "no")),
        ("exactly_one: {slot: s, options: null}", c.ExactlyOne("s")),
        ("order: {before: p, after: q, strict: null}", c.Order("p", "q")),
        ("order: {before: p, after: q, strict: true}", c.Order("p", "q", strict=True)),
        ("symmetric: {slot: annulled, names: ~}", c.Symmetric("annulled")),
    ],
)
def test_null_is_no_setting_and_all_else_is_text(tmp_path, text, rule):
    (tmp_path / "rules.yaml").write_text(f"- {text}")
    assert c.from_yaml(tmp_path / "rules.yaml") == [rule]
