"""Clusterings as other tools export them."""

import random
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import json_lines

from sfvjax import score_clusters
from sfvjax.errors import InputError, SettingError, SfvjaxWarning
from sfvjax.metrics import AceCosts

GOLD = [[[0, 1], [4, 4], [8, 8]], [[2, 2], [6, 6]]]
SPLIT = [[[0, 1], [4, 4]], [[2, 2], [6, 6]]]  # It has two of the three links.


@pytest.fixture
def recall(save):
    """MUC recall, between records that are saved as JSON Lines."""

    def of(key, response, **settings):
        files = save(json_lines(*key), "key.jsonl"), save(json_lines(*response), "response.jsonl")
        return score_clusters(*files, **settings)["muc"]["recall"]

    return of


def test_the_prediction_is_scored_and_never_the_gold_beside_it(recall):
    key = [{"clusters": GOLD}]
    for record in ({"clusters": GOLD, "predicted_clusters": SPLIT}, {"gold_clusters": GOLD, "clusters": SPLIT}):
        assert recall([record], [record]) == pytest.approx(2 / 3)
    assert recall(key, [{"clusters": GOLD, "out": {"spans": SPLIT}}], response_field="out.spans") == pytest.approx(
        2 / 3
    )
    with pytest.raises(InputError, match=r"copy of the key.*'guess'"):
        recall(key, [{"clusters": GOLD, "guess": SPLIT}])
    with pytest.raises(InputError, match=r"line 2.*fields found are 'clusters'"):
        recall(key, [{"predicted_clusters": SPLIT}, {"clusters": GOLD}])


@pytest.mark.parametrize(("field", "columns"), [("doc_id", None), ("Title", None), ("tag", {"document": "tag"})])
def test_documents_match_by_name(recall, field, columns):
    records = [{field: "a", "clusters": GOLD}, {field: "b", "clusters": SPLIT}]
    assert recall(records, records[::-1], columns=columns) == 1


def test_documents_without_names_match_in_order(recall):
    records = [{"clusters": GOLD}, {"clusters": SPLIT}]
    with pytest.warns(SfvjaxWarning, match="matched in order"):
        assert recall(records, records[::-1]) == pytest.approx(4 / 5)
    with pytest.raises(InputError, match="2 documents cannot be matched to 3"):
        recall(records, [*records, records[0]])
    with pytest.raises(InputError, match="line 2: the document's name is repeated"):
        recall(records, [{"doc_key": "a", **record} for record in records])


def as_conll(documents):
    lines = []
    for part, clusters in enumerate(documents):
        cells = [[] for _ in range(10)]
        spans = sorted((first, -last, sorted(c), k) for k, c in enumerate(clusters) for first, last in c)
        for first, minus_last, _, k in spans:
            cells[first].append(f"({k})" if first == -minus_last else f"({k}")
            if first != -minus_last:
                cells[-minus_last].insert(0, f"{k})")
        words = [f"d {part} {i} w{i} {'|'.join(cell) or '-'}" for i, cell in enumerate(cells)]
        lines += [f"#begin document (d); part {part:03}", *words, "#end document"]
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(4))
def test_every_format_gives_the_same_scores(save, seed):
    """With repeated spans, and documents that have no clusters on one side."""
    rng, spans = random.Random(seed), [[0, 1], [2, 2], [3, 5], [4, 4], [7, 7], [8, 9]]
    sides = [
        [[rng.sample(spans, rng.randint(1, 3)) for _ in range(n)] for n in sizes] for sizes in ((3, 0, 2), (3, 2, 0))
    ]
    conll = [save(as_conll(side), f"{k}.conll") for k, side in enumerate(sides)]
    records = [[{"doc_key": f"d_{part}", "clusters": c} for part, c in enumerate(side)] for side in sides]
    lines = [save(json_lines(*side[::-1]), f"{k}.jsonl") for k, side in enumerate(records)]
    with warnings.catch_warnings(action="ignore", category=SfvjaxWarning):
        expected, *others = (
            score_clusters(key, response) for key in (conll[0], lines[0]) for response in (conll[1], lines[1])
        )
    for scores in others:
        for metric in ("muc", "bcub", "ceafe", "lea", "blanc", "mentions"):
            assert scores[metric] == pytest.approx(expected[metric])


def test_against_conll_offsets_are_tokens(save):
    key, doubled = save(as_conll([GOLD]), "key"), [[[2 * first, 2 * last + 1] for first, last in c] for c in GOLD]
    record = {"doc_key": "d_0", "clusters": doubled}
    with pytest.raises(InputError, match=r"'\[16, 17\]' is not a span"):
        score_clusters(key, save(json_lines(record)))
    mapped = save(json_lines(record | {"subtoken_map": [offset // 2 for offset in range(20)]}))
    assert score_clusters(key, mapped)["conll"]["f1"] == 1


@pytest.mark.parametrize("response", ["item,cluster\n", "", "[]", [], [None] * 3])
def test_an_empty_response_misses_everything_but_an_empty_key_is_refused(save, response):
    response = save(response) if isinstance(response, str) else response
    with pytest.warns(SfvjaxWarning, match="no clusters"):
        assert score_clusters([1, 1, 2], response)["bcub"]["recall"] == 0
    with pytest.raises(InputError, match="has no item in any cluster"):
        score_clusters(response, [1, 1, 2])


def test_a_series_is_matched_by_its_index_unless_the_other_side_has_none():
    key = pd.Series(list("xxyy"), index=[9, 4, 7, 0])
    for response in (key.iloc[[0, 2, 1, 3]], {0: 1, 9: 2, 7: 1, 4: 2}, [{9, 4}, {7, 0}], np.array([1, 1, 2, 2])):
        assert score_clusters(key, response)["conll"]["f1"] == 1
    with pytest.raises(InputError, match="different indexes"):
        score_clusters(key, key.reset_index(drop=True))


@pytest.mark.parametrize("seed", range(3))
def test_noise_stands_alone_in_every_form(save, seed):
    key, labels = np.random.default_rng(seed).integers(-1, 3, (2, 10))
    alone = [np.where(side < 0, 100 + np.arange(10), side) for side in (key, labels)]
    expected = score_clusters(*alone)["bcub"]
    members = {int(label): np.flatnonzero(labels == label).tolist() for label in labels}
    table = "item,cluster\n" + "".join(f"{item},{label:.1f}\n" for item, label in enumerate(labels))
    files = [
        save(table, "table.csv"),
        save(json_lines({"clusters": members}), "document.jsonl"),
        save(json_lines(*({"id": label, "items": items} for label, items in members.items())), "clusters.jsonl"),
    ]
    for response in (labels, labels.astype(float), dict(enumerate(labels)), *files):
        assert score_clusters(key, response)["bcub"] == pytest.approx(expected)
    texts = ["".join(f"d 0 {k} w ({label})\n" for k, label in enumerate(side)) for side in (key, labels)]
    conll = [save(f"#begin document (d)\n{text}#end document", f"{k}.conll") for k, text in enumerate(texts)]
    assert score_clusters(*conll)["bcub"] == pytest.approx(expected)


def test_the_user_may_say_which_labels_are_noise():
    key, response = [0, 0, 1, 2], [3, 3, -1, -1]
    assert score_clusters(key, response, noise=[])["bcub"]["precision"] == 0.75
    assert score_clusters([5, 5, 1, 2], [3, 3, 0, 0], noise=0)["bcub"]["precision"] == 1
    assert score_clusters([{1, 2}], [{1, 2}], noise=0)["muc"]["f1"] == 1  # Sets have no labels.
    for signed in ([1, 1, -1, -1], [-2, 0, -1, -1]):
        with pytest.raises(InputError, match=r"noise or be a cluster.*noise=\[\]"):
            score_clusters(key, signed)


LINKED = {"item": list("abcde"), "cluster": [1, 1, 1, 2, 2], "guess": [7, 7, 8, 8, 8]}  # Two of four pairs each way.


@pytest.mark.parametrize("form", ["frame", "csv", "jsonl", "parquet"])
def test_one_table_may_hold_both_sides(tmp_path, form):
    table = pl.DataFrame(LINKED)
    if form != "frame":
        getattr(table, f"write_{form.replace('jsonl', 'ndjson')}")(table := tmp_path / f"linked.{form}")
    for fields in ({"response_field": "guess"}, {"key_field": "guess", "response_field": "cluster"}):
        assert score_clusters(table, table, **fields)["pairwise"]["f1"] == 0.5
    for settings in ({}, {"key_field": "cluster"}, {"columns": {"cluster": "guess"}}):
        with pytest.raises(InputError, match="both the field"):
            score_clusters(table, table, **settings)
    with pytest.raises(InputError, match=r"no 'gues' column.*response_field"):
        score_clusters(table, table, response_field="gues")
    assert score_clusters(table, table, key_field="guess", response_field="guess")["pairwise"]["f1"] == 1


def test_a_copy_of_the_key_is_not_scored_in_place_of_the_prediction(save):
    table = pl.DataFrame(LINKED)
    with pytest.raises(InputError, match=r"copy of the key.*'predicted_cluster'"):
        score_clusters(table.drop("guess"), table.rename({"guess": "predicted_cluster"}))
    with pytest.raises(InputError, match=r"copy of the response.*key_field"):
        score_clusters(table.rename({"guess": "gold"}), table.drop("guess"))
    both = save(json_lines({"clusters": [["a", "b"], ["c"]], "mine": [["a"], ["b", "c"]]}), "both.jsonl")
    with pytest.raises(InputError, match="'mine'"):
        score_clusters(both, both)


@pytest.mark.parametrize(
    "settings",
    [
        *({"columns": {ours: "typo"}} for ours in ("item", "cluster", "document", "score", "source")),
        *({"key_field": "typo"}, {"response_field": "typo"}, {"zeros": "position"}, {"alpha": 0.2}),
        *({"ace": AceCosts(wrong_type=0.1)}, {"similarity": min, "linked": True}, {"singletons": "false"}),
    ],
    ids=str,
)
def test_a_setting_that_cannot_act_is_refused(save, settings):
    by_document = save(json_lines({"clusters": GOLD}), "document.jsonl")
    by_cluster = save(json_lines({"id": 1, "items": ["a", "b"]}), "clusters.jsonl")
    table = save("item,cluster\na,1\nb,1\n", "table.csv")
    for side in (save(as_conll([GOLD]), "key.conll"), by_document, by_cluster, table, [1, 1, 2], {"a": 1}, [{1, 2}]):
        with pytest.raises((SettingError, InputError)):
            score_clusters(side, side, **settings)


def test_a_column_of_documents_is_not_passed_over(save):
    key = save("doc_id,item,cluster\nd,0,a\nd,1,a\ne,0,a\ne,1,b\n", "key.csv")
    response = save("doc_id,item,cluster\nd,0,a\nd,1,a\ne,0,a\ne,1,a\n", "response.csv")
    with pytest.raises(InputError, match='"document": "doc_id"'):
        score_clusters(key, response)
    assert score_clusters(key, response, columns={"document": "doc_id"})["pairwise"]["precision"] == 0.5
    assert score_clusters([1, 1], save("doc_id,item,cluster\nd,0,a\ne,1,a\n"))["muc"]["f1"] == 1


def test_one_unit_gives_no_interval():
    assert score_clusters([1, 1, 1], [1, 1, 2], bootstrap=20)["bcub"]["interval"] is None


def test_a_key_for_some_items():
    key, response = {"a": 1, "b": 1}, {"a": 1, "b": 1, "c": 1, "d": 2}
    assert score_clusters(key, response, partial_key=True)["pairwise"]["precision"] == 1
    with pytest.warns(SfvjaxWarning, match="lacks 2 items"):
        assert score_clusters(key, response)["pairwise"]["precision"] == pytest.approx(1 / 3)


def test_other_columns_unicode_forms_and_empty_scores(save):
    key = save("set,id,group\nl,Zo\u00eb,1\nr,Zo\u00eb,1\nr,Al Roe,2\n", "key.csv")
    response = save("set,id,group,score\nl,Zoe\u0308,1,0.9\nr,Zoe\u0308,1,0.8\nr,Al\u00a0Roe,2,\n")
    with pytest.warns(SfvjaxWarning, match="1 membership with an empty score"):
        scores = score_clusters(key, response, columns={"item": ["set", "id"], "cluster": "group"})
    assert scores["bcub"]["f1"] == scores["curves"]["auc"] == 1
    with pytest.raises(InputError, match="columns found are 'set', 'id', 'group'"):
        score_clusters(key, response)


def test_doubtful_names_get_a_warning(save):
    with pytest.warns(SfvjaxWarning, match=r"'2' and '2\.0'"):
        score_clusters(save("item,cluster\n1,a\n2,a\n", "key.csv"), save("item,cluster\n1,a\n2.0,a\n"))
    with pytest.warns(SfvjaxWarning, match="items are spans"):
        score_clusters(GOLD, [[[0, 1], [4, None]]])


def test_a_name_that_only_begins_a_column_is_refused():
    table = pl.DataFrame({"item": ["x", "y"], "cluster": 1, "run.label": [1, 2]})
    with pytest.raises(InputError, match="no 'run' column"):
        score_clusters([{"x", "y"}], table, response_field="run")
    with pytest.raises(SettingError, match="no clustering is read from"):
        score_clusters([{"x", "y"}], table, columns={"cluster": "run"})


def test_an_empty_response_misses_everything_whatever_its_field(recall):
    with pytest.warns(SfvjaxWarning, match="no clusters"):
        assert recall([{"clusters": GOLD}], [], response_field="mine") == 0
