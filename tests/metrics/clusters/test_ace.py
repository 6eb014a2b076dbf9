import json
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from hydra.utils import instantiate
from omegaconf import OmegaConf
from scipy.optimize import linear_sum_assignment

from sfvjax import score_clusters
from sfvjax.errors import InputError, SettingError
from sfvjax.io.clusters.xml import Corpus, Entity, Mention, read_entities
from sfvjax.io.xml import read_xml
from sfvjax.metrics.clusters.ace import AceCosts, ace_value, match_edges
from sfvjax.metrics.clusters.pairing import read_pair

APF = """<!DOCTYPE source_file SYSTEM "absent.dtd">
<source_file><document DOCID="d">
<entity ID="e" TYPE="PER" CLASS="SPC">
<entity_mention TYPE="NAM"><head><charseq START="4" END="6">Ada</charseq></head></entity_mention>
</entity></document></source_file>"""


def names(*starts, kind="PER", entity_class="SPC", document="d"):
    return Entity("e", kind, "", entity_class, [Mention(document, s, s + 3, "Ada", "NAM", kind) for s in starts])


def score(key, response, **costs):
    return ace_value(Corpus(["d"], key), Corpus(["d"], response), AceCosts(**costs))


def write(folder, text, name="a.xml"):
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize(
    ("response", "costs", "expected"),
    [
        ([names(0, 10)], {}, (1, 0, 0, 0)),
        ([names(1, 11)], {}, (1, 0, 0, 0)),
        ([], {}, (0, 1, 0, 0)),
        ([names(0, 10), names(50)], {}, (0.4375, 0, 0.5625, 0)),
        ([names(0, 10), names(50, document="other")], {}, (1, 0, 0, 0)),
        ([names(0), names(10)], {}, (0.5, 0, 0, 0.5)),
        ([names(0), names(10)], {"wrong_coreference": 1}, (-0.0625, 0, 0.5625, 0.5)),
        ([names(0, 10), names(50)], {"valuation": "mention"}, (0.71875, 0, 0.28125, 0)),
        ([names(0, 10, kind="ORG")], {}, (0.45, 0, 0, 0.55)),
        ([names(0, 20, 30, 40, 50)], {}, (-1, 0, 0, 2)),
    ],
)
def test_value_and_its_parts(response, costs, expected):
    result = score([names(0, 10)], response, **costs)
    assert [result[part] for part in ("value", "misses", "false_alarms", "errors")] == pytest.approx(expected)
    earned, possible = result["by_document"]["d"]
    assert earned / possible == pytest.approx(expected[0])


def test_a_worthless_key_has_no_value():
    assert score([names(0, entity_class="GEN")], [names(0)])["value"] is None
    assert score([names(0)], [names(0)], mention_weights={"NAM": 0})["value"] is None


def test_no_document_in_common(tmp_path):
    with pytest.raises(InputError, match="in common"):
        score_clusters(write(tmp_path, APF), write(tmp_path, APF.replace('DOCID="d"', 'DOCID="e"'), "b.xml"))


@pytest.mark.parametrize("size", [8, 900])
def test_matching_is_optimal(size):
    rng = np.random.default_rng(0)
    table = rng.random((size, size)) * (rng.random((size, size)) < 4 / size)
    chosen = match_edges(list(zip(*table.nonzero(), strict=True)), table[table > 0].tolist())
    assert table[table > 0][chosen].sum() == pytest.approx(table[linear_sum_assignment(-table)].sum())


def test_only_an_uncontested_key_node_is_matched_at_a_loss():
    edges = [("alone", "x"), ("alone", "y"), ("first", "z"), ("second", "z")]
    assert match_edges(edges, [-2, -1, -1, -3]) == [1]


@pytest.mark.parametrize(
    "bad",
    [{"min_overlap": 2}, {"wrong_type": "x"}, {"valuation": "x"}, {"type_weights": 1}, {"class_weights": {"SPC": -1}}],
)
def test_bad_costs(bad):
    with pytest.raises(SettingError, match=next(iter(bad))):
        AceCosts(**bad)


@pytest.mark.filterwarnings(r"ignore:(?s).*execution.whitelist")
def test_config_has_every_default():
    config = OmegaConf.load(Path(__file__).parents[3] / "conf/ace/default.yaml")
    assert set(config) == {"_target_", *(field.name for field in fields(AceCosts))}
    assert instantiate(config) == AceCosts()


def test_both_kinds_of_span_give_the_same_item(tmp_path):
    other = APF.replace("charseq", "charspan").replace('END="6"', 'END="7"')
    _, pair = read_pair([write(tmp_path, APF)], [write(tmp_path, other, "b.xml")])
    assert pair.key.rows() == pair.response.rows() == [("d", "4-6", "e", "Ada")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('END="6"', 'END="2"', "line 4: this head covers no"),
        ('END="6"', 'END="x"', "line 4: END is"),
        ("head>", "extent>", "line 4: this mention has no head"),
        (' CLASS="SPC"', "", "line 3: this entity has no CLASS"),
        ("</document>", '</document><document DOCID="d"/>', "line 5: the document 'd' is also"),
    ],
)
def test_bad_apf(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        read_entities([write(tmp_path, APF.replace(old, new))])


@pytest.mark.parametrize("text", ['<!DOCTYPE a [<!ENTITY b "c">]><a/>', "<a>" * 300 + "</a>" * 300, "<a>", ""])
def test_refused_xml(tmp_path, text):
    with pytest.raises(InputError, match=r"a\.xml(, line 1|: the XML entity)"):
        read_xml(write(tmp_path, text))


@pytest.mark.parametrize(
    ("run", "costs"),
    [("ace05", {}), ("ace05_mention", {"valuation": "mention"}), ("ace05_noflags", {"min_text_match": 0})],
)
def test_agrees_with_nist(real_data, run, costs):
    root = real_data / "clusters/ace-cases"
    parts = {"value": "value", "misses": "cost_miss", "false_alarms": "cost_fa", "errors": "cost_err"}
    for case, runs in json.loads((root / "expected.json").read_text()).items():
        sides = [read_entities([root / case / f"{side}.apf.xml"]) for side in ("ref", "sys")]
        result, expected = ace_value(*sides, AceCosts(**costs)), runs[run]
        if "value" in expected:
            for ours, theirs in parts.items():
                assert 100 * result[ours] == pytest.approx(expected[theirs], abs=0.051), (case, ours)
            counts = [result["counts"][name] for name in ("key", "missed", "spurious")]
            assert counts == [expected[name] for name in ("ref_entities", "miss", "fa")], case
