import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import command, json_lines, kinds

import sfvjax
from sfvjax.errors import InputError, SettingError
from sfvjax.notes import Kind

WORDS = ["Ada", "King", "met", "her", "son", "him"]
TRUE = [[[0, 1], [3, 3]], [[3, 4], [5, 5]]]
CELLS = {"true": "(1 1) - (2|(1) 2) (2)", "wrong": "(7 7) (8) (7) - (7)"}


def clusters(fused):
    kept = fused.items.drop_nulls("cluster").group_by("cluster").agg("item")
    return sorted(map(sorted, kept["item"].to_list()))


def conll(cells, name="(news/1); part 002"):
    lines = [
        f"news/1\t2\t{k}\t{word}\t{cell}" for k, (word, cell) in enumerate(zip(WORDS, cells.split(), strict=False))
    ]
    return "\n".join([f"#begin document {name}", *lines[:3], "", *lines[3:], "", "#end document", ""])


def conllu(*cells):
    lines = [
        f"{k}\t{word}\t_\t_\t_\t_\t_\t_\t_\tEntity={cell}" for k, word, cell in zip("123", WORDS, cells, strict=False)
    ]
    return "\n".join(["# newdoc id = d", *lines, ""])


def test_half_of_the_weight_keeps_a_mention_and_links_it():
    fused = sfvjax.aggregate_clusters({"a": [{"x", "y", "z"}], "b": [{"x"}, {"y"}]})
    assert clusters(fused) == [["x", "y", "z"]]
    assert fused.items["support"].to_list() == [1, 1, 0.5]
    assert fused.items["firmness"].to_list() == pytest.approx([(1 + 2 / 3) / 2, (1 + 2 / 3) / 2, 1])
    lighter = sfvjax.aggregate_clusters({"a": [{"x", "y", "z"}], "b": [{"x"}, {"y"}]}, weights={"a": 1, "b": 2})
    assert clusters(lighter) == [["x"], ["y"]]
    assert lighter.items.row(2) == ("", "z", None, pytest.approx(1 / 3), None)


def test_a_missed_mention_abstains_on_its_links():
    sources = {"a": [{"x", "y"}], "b": [{"x", "y"}], "c": [{"x"}, {"y"}], "d": [{"x"}], "e": [{"y"}]}
    assert clusters(sfvjax.aggregate_clusters(sources, preset="paper")) == [["x", "y"]]


def test_an_uncovered_document_abstains_and_an_empty_one_does_not(save):
    first, second = ({"doc_key": name, "clusters": TRUE} for name in "de")
    sources = {
        "a": save(json_lines(first, second), "a.jsonl"),
        **dict.fromkeys("bc", save(json_lines(first), "b.jsonl")),
    }
    fused = sfvjax.aggregate_clusters(sources)
    assert fused.items["support"].to_list() == [1] * 8
    rows = fused.score(sources["a"])["comparison"]
    assert [(row["system"], row["documents"], row["conll"]) for row in rows[:3]] == [
        ("sfvjax", 2, 1),
        ("a", 2, 1),
        ("b", 1, 1),
    ]

    save(json_lines(first, {**second, "clusters": []}), "b.jsonl")
    assert sfvjax.aggregate_clusters(sources).items.drop_nulls("cluster")["document"].to_list() == ["d"] * 4


def test_labels_of_any_kind_and_noise():
    sources = {"a": np.array([4, 4, -1, -1, 9]), "b": ["x", "x", -1, -1, None], "c": pd.Series([1, 1, 2, 2, np.nan])}
    assert sfvjax.aggregate_clusters(sources, noise=-1, preset="paper").labels.tolist() == [0, 0, 1, 2, -1]
    by_name = {"a": pd.Series([1, 1, 2], list("xyz")), "b": pd.Series([5, 6, 6], list("zyx")), "c": {"x": 0, "y": 1}}
    fused = sfvjax.aggregate_clusters(by_name)
    assert clusters(fused) == [["x", "y"], ["z"]]
    assert fused.score(by_name["b"])["bcub"]["f1"] == 1
    with pytest.raises(SettingError, match="not positions"):
        _ = fused.labels


def test_conll_comes_back_as_conll_even_beside_json(save, tmp_path):
    key = save(conll(CELLS["true"]), "key.conll")
    save(conll(CELLS["wrong"]), "in/a.conll")
    save(conll(CELLS["true"]), "in/b.conll")
    in_subtokens = [[[first + 1, last + 1] for first, last in cluster] for cluster in TRUE]
    record = {"doc_key": "news/1_2", "predicted_clusters": in_subtokens, "subtoken_map": [0, *range(6)]}
    save(json_lines(record), "in/c.jsonl")
    scores = sfvjax.aggregate_clusters(tmp_path / "in").write(tmp_path / "out", key)

    assert (tmp_path / "out/clusters.conll").read_text() == conll("(0 0) - (1|(0) 1) (1)")
    in_tokens = {"doc_key": "news/1; part 2", "clusters": TRUE, "subtoken_map": list(range(6))}
    assert json.loads((tmp_path / "out/clusters.jsonl").read_text()) == in_tokens
    assert sfvjax.score_clusters(key, tmp_path / "out/clusters.jsonl")["conll"] == scores["conll"]
    wrong = sfvjax.score_clusters(key, tmp_path / "in/a.conll")["conll"]["f1"]
    assert [row["conll"] for row in scores["comparison"]] == [1, wrong, 1, 1]


@pytest.mark.parametrize("cell", ["\t-", "\t"])
def test_of_two_mentions_that_cross_one_leaves_the_cluster(save, tmp_path, cell):
    given = [[[0, 2], [0, 5], [2, 2], [2, 4], [3, 5]], [[1, 3], [0, 0]]]
    sources = {"a": save(json_lines({"clusters": given}), "a.json"), "b": save(conll("- " * 6).replace("\t-", cell))}
    fused = sfvjax.aggregate_clusters(sources, weights={"a": 2, "b": 1})
    fused.write(tmp_path / "out")
    written = sfvjax.aggregate_clusters({"again": tmp_path / "out/clusters.conll"})
    assert clusters(written) == clusters(fused) == [["[0, 0]", "[1, 3]"], ["[0, 2]", "[0, 5]", "[2, 2]", "[2, 4]"]]
    assert (tmp_path / "out/clusters.conll").read_text().splitlines()[2] == "news/1\t2\t1\tKing\t(0"


def test_the_mention_with_more_support_stays(save):
    cells = {"a": "(1 - 1) - - (1)", "b": "- (1 - 1) - (1)", "c": "(2 (1 2) 1) - (1)", "d": "(1 (2 1) 2) - (1)"}
    cells["e"] = cells["b"]
    sources = {name: save(conll(own), f"{name}.conll") for name, own in cells.items()}
    assert clusters(sfvjax.aggregate_clusters(sources, preset="paper")) == [["[0, 2]"], ["[1, 3]", "[5, 5]"]]


@pytest.mark.parametrize("seed", range(6))
def test_every_output_has_the_same_clusters(save, tmp_path, seed):
    rng, spans = np.random.default_rng(seed), [[first, last] for last in range(6) for first in range(last + 1)]
    sources = {"text": save(conll("- " * 6), "text.conll")}
    for name in "abc":
        chosen = rng.permutation(spans)[:18].reshape(2, 9, 2).tolist()
        sources[name] = save(json_lines({"clusters": chosen}), f"{name}.jsonl")
    fused = sfvjax.aggregate_clusters(sources, preset="paper", singletons=bool(seed % 2))
    fused.write(tmp_path / "out")
    for name in ("clusters.conll", "clusters.jsonl"):
        assert clusters(sfvjax.aggregate_clusters({"again": tmp_path / "out" / name})) == clusters(fused)


def test_the_output_can_be_scored_against_a_key_in_subtokens(save, tmp_path):
    def cut_into(pieces):
        spans = [[[pieces * first, pieces * last + pieces - 1] for first, last in cluster] for cluster in TRUE]
        record = {"clusters": spans, "subtoken_map": [offset // pieces for offset in range(6 * pieces)]}
        return save(json_lines(record), f"{pieces}.jsonl")

    sfvjax.aggregate_clusters({"a": cut_into(2), "b": cut_into(3)}).write(tmp_path / "out")
    for response in (tmp_path / "out/clusters.jsonl", cut_into(3)):
        assert sfvjax.score_clusters(cut_into(2), response)["conll"]["f1"] == 1


def test_documents_of_one_item_are_clustered_only_across():
    key = pl.DataFrame({"document": ["d", "e", "f"], "item": [0, 1, 2], "cluster": [1, 1, 2]})
    response = key.with_columns(cluster=pl.Series([1, 2, 2]))
    with pytest.raises(InputError, match='level="cross"'):
        sfvjax.score_clusters(key, response)
    with pytest.raises(InputError, match='level="cross"'):
        sfvjax.aggregate_clusters([key, key])
    assert clusters(sfvjax.aggregate_clusters([key, key], level="cross")) == [["0", "1"], ["2"]]


def test_an_array_has_a_row_for_each_source():
    runs = np.random.default_rng(0).integers(-1, 4, (12, 30))
    expected = sfvjax.aggregate_clusters(runs.tolist()).labels.tolist()
    for array in (runs, runs.astype(float), runs.astype(str), runs.astype(object)):
        assert sfvjax.aggregate_clusters(array).labels.tolist() == expected
    masked = np.ma.masked_equal([[0, 0, 9, 9], [1, 1, 9, 9]], 9)
    assert sfvjax.aggregate_clusters(masked).labels.tolist() == [0, 0, -1, -1]
    for array in (runs[0], runs[None]):
        with pytest.raises(InputError, match="a row for each source"):
            sfvjax.aggregate_clusters(array)


def test_noise_is_never_linked():
    assert sfvjax.aggregate_clusters([[0, 0, -1, -1], [2, 2, -1, -1], [0, 0, 1, 1]]).labels.tolist() == [0, 0, 1, 2]
    assert sfvjax.aggregate_clusters([[0, 0, -1, -1]] * 2, noise=[]).labels.tolist() == [0, 0, 1, 1]


def test_a_table_may_hold_the_sources_and_the_key(save):
    rows = [(source, *cells) for source in "ab" for cells in zip("xyz", "112", "566", strict=True)]
    path = save(pl.DataFrame(rows, ["source", "item", "cluster", "predicted"], orient="row").write_csv())
    fused = sfvjax.aggregate_clusters(path, response_field="predicted")
    assert clusters(fused) == [["x"], ["y", "z"]]
    assert fused.score(path)["pairwise"]["f1"] == 0
    assert (
        fused.score(pl.DataFrame({"id": list("xyz"), "cluster": [0, 1, 1]}), columns={"item": "id"})["muc"]["f1"] == 1
    )
    with pytest.raises(InputError, match="copy of the gold"):
        sfvjax.aggregate_clusters(path)
    with pytest.raises(InputError, match="both the field 'predicted'"):
        sfvjax.aggregate_clusters(path, columns={"cluster": "predicted"}).score(path)


def test_settings_that_cannot_act_are_refused(save, tmp_path):
    labels, table = {"a": [1, 1, 2]}, pl.DataFrame({"item": ["x"], "cluster": [1], "p": [0.5]})
    for settings in ({"response_field": "mine"}, {"columns": {"item": "id"}}):
        with pytest.raises(SettingError, match="no clustering is read from"):
            sfvjax.aggregate_clusters(labels, **settings)
    for columns in ({"score": "p"}, {"source": "model"}, {"cluster": "typo"}):
        with pytest.raises(SettingError, match="no clustering is read from"):
            sfvjax.aggregate_clusters({"a": table}, columns=columns)
    with pytest.raises(SettingError, match="key_field"):
        sfvjax.aggregate_clusters(labels).score([1, 2, 2], key_field="truth")
    with pytest.raises(SettingError, match="Give a key"):
        sfvjax.aggregate_clusters(labels).write(tmp_path / "out", partial_key=True)
    path = save(table.write_csv(), "t.csv")
    assert (
        "Add data.gold" in command("run", "data=clusters", f"data.path={path}", "data.key_field=p", cwd=tmp_path).stderr
    )
    done = command("score", "task=clusters", f"key={path}", f"response={path}", "scoring.nocase=true", cwd=tmp_path)
    assert "scoring.nocase does not apply" in done.stderr


def test_a_source_that_spells_its_items_otherwise_is_refused():
    with pytest.raises(InputError, match=r"'1' and '1\.0'"):
        sfvjax.aggregate_clusters({"a": [{"1", "2"}, {"3"}], "b": [{"1.0", "2.0"}, {"3.0"}]})
    assert len(sfvjax.aggregate_clusters([[{"co"}, {"CO"}]] * 2).items) == 2


def test_a_table_comes_back_under_its_own_names(save, tmp_path):
    people = [("Byron, Ada", "London"), ("King, Ada", "London"), ("=Bo", "Oslo")]
    rows = [
        (model, *person, group)
        for model, groups in zip("abc", ("112", "556", "789"), strict=True)
        for person, group in zip(people, groups, strict=True)
    ]
    path = save(pl.DataFrame(rows, ["model", "name", "city", "group"], orient="row").write_csv())
    columns = {"source": "model", "item": ["name", "city"], "cluster": "group"}
    sfvjax.aggregate_clusters(path, columns=columns).write(tmp_path / "out")
    expected = 'name,city,group\n\'=Bo,Oslo,0\n"Byron, Ada",London,1\n"King, Ada",London,1\n'
    assert (tmp_path / "out/clusters.csv").read_text() == expected


def test_ids_may_hold_across_documents(tmp_path):
    table = pl.DataFrame({"document": ["d", "e", "e"], "item": ["x", "x", "y"], "cluster": ["Q1", "Q1", "Q2"]})
    sources = {"a": table, "b": table.with_columns(cluster=pl.col("cluster") + "b")}
    assert sfvjax.aggregate_clusters(sources).items["cluster"].to_list() == [0, 1, 2]
    sfvjax.aggregate_clusters(sources, level="cross").write(tmp_path)
    assert sfvjax.score_clusters(table, tmp_path / "clusters.jsonl", level="cross")["muc"]["f1"] == 1


def test_conllu_apf_and_weps(save):
    cells = {"a": ("(e1", "e1)", "(e1)"), "b": ("(e5", "e5)", "(e5)"), "c": ("(e1)", "_", "(e2)")}
    files = {name: save(conllu(*own), f"{name}.conllu") for name, own in cells.items()}
    fused = sfvjax.aggregate_clusters(files)
    assert (clusters(fused), fused.score(files["b"])["conll"]["f1"]) == ([["[0, 1]", "[2, 2]"]], 1)

    mention = '<entity_mention TYPE="NAM"><head><charseq START="{0}" END="{0}">A</charseq></head></entity_mention>'
    entity = f'<entity ID="e" TYPE="PER" CLASS="SPC">{mention.format(9)}{mention.format(12)}</entity>'
    apf = save(f'<source_file><document DOCID="d">{entity}</document></source_file>', "a.apf.xml")
    assert sfvjax.aggregate_clusters({"a": apf, "b": apf}).items["item", "cluster"].rows() == [("9-9", 0), ("12-12", 0)]

    def weps(name, *entities):
        pages = ("".join(f'<doc rank="{rank}"/>' for rank in ranks) for ranks in entities)
        return save(f'<clustering name="Ada">{"".join(f"<entity>{own}</entity>" for own in pages)}</clustering>', name)

    fused = sfvjax.aggregate_clusters({"a": weps("a.xml", "12", "23"), "b": weps("b.xml", "1", "23")})
    assert (clusters(fused), kinds(fused)) == ([["1"], ["2", "3"]], {Kind.SET_ASIDE})
    assert fused.score(weps("key.xml", "1", "23"))["bcub_f"]["value"] == 1


def test_sources_that_leave_out_singletons_get_none():
    sources = [[{(0, 0), (1, 1)}], [{(0, 0), (2, 2)}], [{(0, 0), (3, 3)}]]
    assert clusters(sfvjax.aggregate_clusters(sources)) == []
    assert clusters(sfvjax.aggregate_clusters(sources, singletons=True)) == [["[0, 0]"]]


def test_degenerate_sources(save, tmp_path):
    assert sfvjax.aggregate_clusters({"a": [3, 3, 1]}).labels.tolist() == [0, 0, 1]
    assert sfvjax.aggregate_clusters([[1], [2], [3]]).labels.tolist() == [0]
    assert "The items 'X' and 'x' are kept apart" in sfvjax.aggregate_clusters([[{"x", "y"}], [{"X", "y"}]]).notes[0]
    apart = sfvjax.aggregate_clusters({"a": [{"x"}], "b": [{"y"}], "c": [{"z"}], "d": save("", "d.jsonl")})
    assert (clusters(apart), kinds(apart)) == ([], {Kind.COVERAGE})
    apart.write(tmp_path / "out")
    assert (tmp_path / "out/clusters.jsonl").read_text() == '{"clusters": []}\n'


def test_mistakes_are_named(save, tmp_path):
    with pytest.raises(InputError, match="number of labels: 'b' has 2 and 'a' has 3"):
        sfvjax.aggregate_clusters({"a": [1, 1, 2], "b": [1, 1]})
    with pytest.raises(InputError, match="number of tokens"):
        sfvjax.aggregate_clusters({"a": save(conll("(1) (1)"), "a.conll"), "b": save(conll("(1) - (1)"), "b.conll")})
    with pytest.raises(InputError, match="number of documents"):
        sfvjax.aggregate_clusters([save(json_lines(*[{"clusters": TRUE}] * n), f"{n}.jsonl") for n in (2, 3)])
    with pytest.raises(InputError, match="nothing to fuse"):
        sfvjax.aggregate_clusters({})
    with pytest.raises(SettingError, match="no weight for 'b'"):
        sfvjax.aggregate_clusters({"a": [1], "b": [1]}, weights={"a": 1})
    save("mine", "own/items.csv")
    with pytest.raises(SettingError, match="not from an earlier run"):
        sfvjax.aggregate_clusters({"a": [1]}).write(tmp_path / "own")


def test_the_command_line_shows_the_result_beside_every_source(save, tmp_path):
    for name, cells in {"in/good": "true", "in/fine": "true", "in/poor": "wrong", "key": "true"}.items():
        save(conll(CELLS[cells]), f"{name}.conll")
    line = ["data=clusters", "data.path=in", "data.gold=key.conll", "out=o"]
    for extra in ([], ["weights=uniform"]):  # The second run replaces the first.
        done = command("run", *line, *extra, cwd=tmp_path)
        assert "5 items from 3 sources: kept 4 in 2 clusters." in done.stdout, done.stderr
    assert [row["system"] for row in json.loads((tmp_path / "o/metrics.json").read_text())["comparison"]] == [
        *("sfvjax", "fine", "good", "poor")
    ]
    assert pl.read_csv(tmp_path / "o/sources.csv")["weight"].to_list() == pytest.approx([1 / 3] * 3)
    assert "loss does not apply to clusters" in command("run", *line, "loss=huber", cwd=tmp_path).stderr


@pytest.mark.parametrize(("name", "least"), [("ecbplus", 0.775), ("aida-linkers", 0.93)])
def test_real_ensembles(real_data, name, least):
    folder = real_data / "ensembles" / name
    assert sfvjax.aggregate_clusters(folder / "responses").score(folder / "key.jsonl")["conll"]["f1"] >= least
