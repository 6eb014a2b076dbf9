"""A named encoding reaches the reader of every format, and each side knows the files that it came from."""

from dataclasses import replace

import polars as pl
import pytest

from sfvjax import aggregate_clusters, score_clusters, score_slots
from sfvjax.data.claims import Origin
from sfvjax.data.layout import TableLayout
from sfvjax.errors import InputError, SettingError
from sfvjax.io.clusters import files_named, read_side, write
from sfvjax.io.clusters.clustering import ClusterLayout
from sfvjax.io.tables import read_gold
from sfvjax.metrics.slots import check_overlap, load_key
from sfvjax.shapes.clusters.ensemble import Ensemble

# Detection never offers this code page, so the name is read correctly only where the encoding arrives.
GREEK, NAME = "cp1253", "Αθήνα"
LAYOUT = ClusterLayout.of(encoding=GREEK)

CLUSTERINGS = {
    "conll": f"#begin document ({NAME})\nx\t(1)\ny\t(1)\n#end document\n",
    "conllu": f"# newdoc id = {NAME}\n1\tx\t_\t_\t_\t_\t_\t_\t_\tEntity=(e1)\n",
    "apf": (
        f'<source_file><document DOCID="{NAME}"><entity ID="e" TYPE="PER" CLASS="SPC"><entity_mention TYPE="NAM">'
        '<head><charseq START="0" END="1">xy</charseq></head></entity_mention></entity></document></source_file>'
    ),
    "weps": f'<clustering name="{NAME}"><entity id="0"><doc rank="1"/></entity></clustering>',
    "json of documents": f'{{"doc_key": "{NAME}", "clusters": [[[0, 0], [1, 1]]]}}',
    "json of clusters": f'{{"document": "{NAME}", "items": ["x", "y"]}}',
    "json of rows": f'{{"document": "{NAME}", "item": "x", "cluster": 1}}',
    "csv": f"document,item,cluster\n{NAME},x,1\n{NAME},y,1\n",
}
ANSWERS = f"entity,slot,value\n{NAME},per:title,{NAME}\n"
KBP_KEY = f"1\t{NAME}:per:title\tD1:0-9\t{NAME}\tD1:1-5\tC\tC\t1\n"
KBP_RUN = f"{NAME}\tper:title\tteam\tD1:0-9\t{NAME}\tD1:1-5\t1\n"


@pytest.fixture
def saved(tmp_path):
    def saved(name, text, encoding=GREEK):
        (tmp_path / name).write_text(text, encoding=encoding)
        return tmp_path / name

    return saved


@pytest.mark.parametrize("form", CLUSTERINGS)
def test_a_clustering_scores_as_it_does_in_utf8(saved, form):
    greek, unicode = saved("greek", CLUSTERINGS[form]), saved("unicode", CLUSTERINGS[form], "utf-8")
    for key, response in ((greek, unicode), (unicode, greek)):
        assert score_clusters(key, response, encoding=GREEK) == score_clusters(unicode, unicode)


@pytest.mark.parametrize("form", CLUSTERINGS)
def test_clusterings_are_fused_scored_and_written_as_they_are_in_utf8(saved, tmp_path, form):
    def written(encoding):
        a, b, key = (saved(f"{name} {encoding}", CLUSTERINGS[form], encoding) for name in ("a", "b", "key"))
        aggregate_clusters({"a": a, "b": b}, encoding=GREEK).write(tmp_path / encoding, key)
        return {path.name: path.read_bytes() for path in (tmp_path / encoding).glob("[!.]*")}

    assert written(GREEK) == written("utf-8")


def test_conll_beside_json(saved):
    conll, json = saved("conll", CLUSTERINGS["conll"]), saved("json", CLUSTERINGS["json of documents"])
    for key, response in ((conll, json), (json, conll)):
        assert score_clusters(key, response, encoding=GREEK)["muc"]["f1"] == 1


@pytest.mark.parametrize("form", CLUSTERINGS)
def test_one_side_has_its_names_and_its_files(saved, form):
    path = saved("side", CLUSTERINGS[form])
    side = read_side(path, "key", LAYOUT)
    assert [name.lower() for name in side.documents] == [NAME.lower()]
    assert side.files == files_named(path) == {path.resolve()}


def test_labels_name_no_files():
    assert files_named(["a", "a", "b"]) == files_named([]) == files_named({"a": 1}) == frozenset()


def test_an_ensemble_knows_its_files(saved):
    table = saved("all.csv", f"source,item,cluster\na,{NAME},1\nb,{NAME},1\n")
    ensemble = Ensemble.read(table, LAYOUT, is_across=False)
    assert (ensemble.files, ensemble.items["item"].to_list()) == ({table.resolve()}, [NAME])
    one = saved("one.csv", f"item,cluster\n{NAME},1\n")
    assert Ensemble.read({"a": one, "b": [{NAME}]}, LAYOUT, is_across=False).files == {one.resolve()}


def test_conll_is_written_from_the_lines_in_their_encoding(saved):
    side = read_side(saved("side", CLUSTERINGS["conll"]), "response", LAYOUT)
    assert NAME in write.as_conll(side.rows.select("document", "item", "cluster"), side.texts, GREEK)


@pytest.mark.parametrize("greek", ["key", "response", "slots"])
@pytest.mark.parametrize(("key", "response"), [(ANSWERS, ANSWERS), (KBP_KEY, KBP_RUN)], ids=["table", "kbp"])
def test_each_file_of_slots(saved, key, response, greek):
    texts = {"key": key, "response": response, "slots": f"{NAME}:per:title\n"}
    files = {name: saved(name, text, GREEK if name == greek else "utf-8") for name, text in texts.items()}
    assert score_slots(**files, encoding=GREEK)["f1"] == 1


@pytest.mark.parametrize("text", [ANSWERS, KBP_KEY], ids=["table", "kbp"])
def test_a_key_has_the_encoding_of_the_claims_unless_it_has_its_own(saved, text):
    path = saved("key", text)
    for of_claims, own in ((GREEK, None), ("cp1251", GREEK)):
        key = load_key(path, origin=Origin(TableLayout.of(encoding=of_claims)), encoding=own)
        assert key.truths["value"].to_list() == [NAME]


def test_gold_that_was_read_already_goes_by_its_name():
    gold = replace(read_gold(pl.DataFrame({"entity": ["Ada"], "value": ["London"]})), name="true.jsonl")
    with pytest.raises(InputError, match=r"and true\.jsonl have no slot in common"):
        check_overlap(load_key(gold), pl.DataFrame({"entity": ["Bo"], "slot": ["value"]}))


def test_an_unknown_encoding_is_refused_even_for_data_in_memory():
    table = pl.DataFrame({"entity": ["Ada"], "value": ["London"]})
    for call, arguments in ((score_clusters, ([1], [1])), (score_slots, (table, table)), (load_key, (table,))):
        with pytest.raises(SettingError, match="Name an encoding"):
            call(*arguments, encoding="greekish")
