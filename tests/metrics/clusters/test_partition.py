import json
import subprocess
import sys
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from support import claims, command, gold

import sfvjax
from sfvjax.errors import InputError
from sfvjax.metrics.clusters.grouping import grouping


def sets(labels):
    return [{item for item, label in enumerate(labels) if label == name} for name in set(labels) - {None}]


def links(clusters):
    return {pair for cluster in clusters for pair in combinations(sorted(cluster), 2)}


def recalls(key, response):
    """Each metric's recall, from its definition over sets."""

    def ratio(above, below):
        return above / below if below else None

    def ceaf(phi):
        table = np.array([[phi(k, r) for r in response] for k in key])
        return table[linear_sum_assignment(table, maximize=True)].sum() / sum(phi(k, k) for k in key)

    found, items = set().union(*response), sum(map(len, key))
    pieces = [sum(bool(k & r) for r in response) + len(k - found) for k in key]
    resolved = [len(links([k]) & links(response)) / len(links([k])) if len(k) > 1 else k in response for k in key]
    return {
        "muc": ratio(items - sum(pieces), items - len(key)),
        "bcub": sum(len(k & r) / len(k) for k in key for r in response for _ in k & r) / items,
        "bcub_entity": np.mean([sum(len(k & r) ** 2 for r in response) / len(k) ** 2 for k in key]),
        "pairwise": ratio(len(links(key) & links(response)), len(links(key))),
        "lea": np.dot(list(map(len, key)), resolved) / items,
        "ceafm": ceaf(lambda k, r: len(k & r)),
        "ceafe": ceaf(lambda k, r: 2 * len(k & r) / (len(k) + len(r))),
        "ceaf": ceaf(lambda k, r: len(k & r) / len(k | r)),
    }


@pytest.mark.filterwarnings("ignore:The key lacks")
@given(st.lists(st.tuples(*[st.sampled_from([None, *range(5)])] * 2), max_size=14))
def test_metrics_match_their_definitions(rows):
    key, response = (sets(labels) for labels in zip((0, 0), *rows, strict=True))
    scores = sfvjax.score_clusters(key, response, similarity=lambda n, k, r: n / (k + r - n))
    for rate, sides in (("recall", (key, response)), ("precision", (response, key))):
        for name, expected in recalls(*sides).items():
            assert scores[name][rate] == pytest.approx(expected), name
    ours, theirs = (links([set().union(*side)]) - links(side) for side in (key, response))
    kinds = [len(a & b) / len(a) for a, b in ((links(key), links(response)), (ours, theirs)) if a]
    assert scores["blanc"]["recall"] == (pytest.approx(np.mean(kinds)) if kinds else None)


def test_the_slides_edit_distances_and_worst_merge():
    key = [1] * 5 + [2] * 2 + [3] * 5
    merged, apart = (sfvjax.score_clusters(key, response) for response in ([1] * 5 + [2] * 7, list(range(12))))
    assert (merged["edit"]["splits"], merged["edit"]["merges"], merged["pantel_lin"]["operations"]) == (1, 0, 4)
    assert (apart["edit"]["distance"], apart["pantel_lin"]["operations"], apart["muc"]["precision"]) == (9, 12, None)
    (worst,) = merged["worst"]["merges"]
    assert (worst["cluster"], worst["pairs"], [piece["cluster"] for piece in worst["largest"]]) == ("2", 10, ["3", "2"])


def table(*clusters):
    return pl.DataFrame({"document": list("aabb"), "item": list("wxyz"), "cluster": list(clusters)})


def test_levels_links_and_singletons():
    key, response = table(*"ppqq"), table(*"pppp")
    assert sfvjax.score_clusters(key, response)["muc"]["precision"] == 1
    assert sfvjax.score_clusters(key, response, level="cross")["muc"]["precision"] == pytest.approx(2 / 3)
    linked = sfvjax.score_clusters(key, response, linked=True, by_document=True)
    assert (linked["links"]["f1"], linked["by_document"]["b"]["links"]["f1"]) == (0.5, 0)
    assert sfvjax.score_clusters(key, table(*"ppqr"), singletons=False)["mentions"]["recall"] == 0.5
    with pytest.raises(InputError, match='level="documents"'):
        sfvjax.score_clusters([{1, 2}, {2, 3}], [{1, 2, 3}])
    assert sfvjax.score_clusters([{1, 2}, {2, 3}], [{1, 2, 3}], level="documents")["inverse_purity"]["value"] == 1


def test_links_in_a_single_document_can_be_written_by_document():
    scores = sfvjax.score_clusters(list("ppqq"), list("pqqq"), linked=True, by_document=True)
    assert json.loads(json.dumps(scores))["by_document"] == {"": {"links": scores["links"]}}


def test_intervals_and_the_paired_test():
    rng = np.random.default_rng(0)
    key = rng.integers(0, 100, 600)
    noisy = {rate: np.where(rng.random(600) < rate, rng.integers(0, 100, 600), key) for rate in (0.1, 0.5)}
    scores = sfvjax.compare_clusters(key, {"a": noisy[0.1], "same": noisy[0.1], "worse": noisy[0.5]}, bootstrap=200)
    low, high = scores["a"]["bcub"]["interval"]
    assert low < scores["a"]["bcub"]["f1"] < high < low + 0.2
    assert scores["same"]["conll"]["p_value"] == 1
    assert scores["worse"]["conll"]["p_value"] < 0.01


def test_the_command_compares_responses(tmp_path):
    for name, clusters in (("key", "ppqq"), ("one", "pqqq"), ("two", "ppqq")):
        table(*clusters).write_csv(tmp_path / f"{name}.csv")
    options = "task=clusters key=key.csv response=[one.csv,two.csv] by_document=true bootstrap=20 out=out"
    done = command("score", *options.split(), cwd=tmp_path)
    assert all(words in done.stdout for words in ("singletons true", "worst splits", "p=")), done.stderr
    assert json.loads((tmp_path / "out/metrics.json").read_text())["two.csv"]["conll"]["f1"] == 1


def test_scoring_imports_no_jax():
    code = "import sys, sfvjax.cli.scoring; sfvjax.score_clusters([1, 1], [1, 2]); assert 'jax' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_grouping_of_values_is_scored():
    result = sfvjax.aggregate(claims("a e s Köln", "b e s KÖLN", "c e s Cologne"), preset="auto")
    scores = result.score(gold("e s Köln", "e s KÖLN", "e s Cologne"), metrics={"grouping": grouping})["grouping"]
    assert scores["pairwise"] == pytest.approx({"recall": 1 / 3, "precision": 1, "f1": 0.5})


@pytest.mark.parametrize("name", ["litbank", "john-smith", "gum-vs-ontogum", "ecbplus-hypercoref"])
@pytest.mark.filterwarnings("ignore::sfvjax.errors.SfvjaxWarning")
def test_real_corpora_match_the_reference_scorer(real_data, name):
    folder = real_data / "clusters" / name
    for case, expected in json.loads((folder / "expected.json").read_text()).items():
        scores = sfvjax.score_clusters(folder / "key.conll", folder / f"{case}.response")
        for metric in expected.keys() & scores.keys():
            assert [value or 0 for value in scores[metric].values()] == pytest.approx(expected[metric], abs=1e-9)


def exact_clusters(overlap):
    """A cluster earns 1 if the other side has exactly the same one."""
    key, response = overlap.key, overlap.response
    same = (overlap.shared == key.size[key.cell]) & (overlap.shared == response.size[response.cell])
    return [sfvjax.metrics.Credit(side.sums(same), np.ones(len(side.size))) for side in (key, response)]


def test_a_users_metric_gets_rates_documents_and_intervals():
    def clustering(labels):
        return pl.DataFrame({"document": list("pppqqq"), "item": list("abcdef"), "cluster": labels})

    key, response = clustering([1, 1, 2, 1, 1, 1]), clustering([1, 1, 2, 1, 2, 3])
    scores = sfvjax.score_clusters(key, response, metrics={"exact": exact_clusters}, by_document=True, bootstrap=200)
    assert scores["exact"].pop("interval") == [0, 1]
    assert scores["exact"] == pytest.approx({"recall": 2 / 3, "precision": 2 / 5, "f1": 1 / 2})
    assert [each["exact"]["f1"] for each in scores["by_document"].values()] == [1, 0]
    for settings in ({"metrics": {"blanc": exact_clusters}}, {"metrics": {"exact": exact_clusters}, "linked": True}):
        with pytest.raises(sfvjax.errors.SettingError, match="metric"):
            sfvjax.score_clusters(key, response, **settings)
