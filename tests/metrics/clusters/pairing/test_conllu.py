import json
import warnings

import pytest

import sfvjax
from sfvjax.errors import InputError, SettingError, SfvjaxWarning
from sfvjax.metrics.clusters import pairing


def line(index, cell="_"):
    return "\t".join([str(index), f"w{index}", *"_" * 7, cell if cell == "_" else f"SpaceAfter=No|Entity={cell}"])


def document(cells, name="story", fields="eid-etype-head"):
    lines = [line(i, cell) for i, cell in enumerate(cells.split(), 1)]
    return "\n".join([f"# newdoc id = {name}", f"# global.Entity = {fields}", *lines, "", ""])


def matched(pair):
    return sorted(pair.key.join(pair.response, on=["document", "item"]).select("text", "text_right").rows())


@pytest.fixture
def read(tmp_path):
    def both(key, response=None, **settings):
        (tmp_path / "key").write_text(key)
        (tmp_path / "response").write_text(key if response is None else response)
        return pairing.read_pair(tmp_path / "key", tmp_path / "response", **settings)[1]

    return both


def test_discontinuous_mention_is_a_set_of_words(read):
    key = document("(a[1/2]-x-1) _ (a[2/2]-x-1) (a[1/2]-x-1) (a[2/2]-x-1)")
    pair = read(key, document("(b-x-1 _ b) (b-x-1 b)"))
    assert pair.key["text"].to_list() == ["w1 w3", "w4 w5"]
    assert matched(pair) == [("w4 w5", "w4 w5")]


def test_entity_nested_in_itself(read):
    assert read(document("(a (a a) a)")).key["text"].to_list() == ["w1 w2 w3 w4", "w2 w3"]


def test_ranges_and_empty_nodes_do_not_shift_words(read):
    text = document("_ (a)")
    key = text.replace("1\tw1", f"{line('0.1', '(a)')}\n{line('1-2')}\n1\tw1")
    pair = read(key, text)
    assert pair.key["text"].to_list() == ["w0.1", "w2"]
    assert matched(pair) == [("w2", "w2")]


def test_declared_fields_locate_the_id(read):
    assert read(document("(person-7 person-7)", fields="etype-GRP")).key["cluster"].to_list() == ["7"]


def test_head_matching_is_one_to_one(read):
    pair = read(document("(a-x-2 _ a)"), document("(b-x-2 (c-x-1)b) _"), match="head")
    assert matched(pair) == [("w1 w2 w3", "w1 w2")]
    assert pair.response["item"].n_unique() == 2


def test_same_words_with_another_head_do_not_match(read):
    assert matched(read(document("(a-x-1 a)"), document("(a-x-2 a)"), match="head")) == []


def test_singletons_go_before_matching(read):
    pair = read(document("(a-x-1 a) (a)"), document("(b-x-1(c) b) (c)"), match="head", singletons=False)
    assert matched(pair) == [("w1 w2", "w1"), ("w3", "w3")]


def test_span_in_two_clusters(read):
    with pytest.warns(SfvjaxWarning, match="two clusters.*line 4"):
        assert read(document("(b) (a)(b)")).key["cluster"].to_list() == ["b", "b"]


def test_extra_document_is_removed(read):
    with pytest.warns(SfvjaxWarning, match="key lacks: 'more'"):
        assert read(document("(a)"), document("(a)") + document("(a)", "more")).response.height == 1


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ("# newdoc\n", "no words"),
        ("# newdoc\na,b\n", "line 2: this is not a CoNLL-U line"),
        (document("(a) (a)").replace("w2", "cat"), "other words .* token 2: .* 'w2', .* 'cat'"),
        (document("(a) (a)").replace("w2", "1999"), "other words .* token 2"),
        (document("(a) (a)").replace("w1", "w2"), "other words .* token 1"),
        (document("_ _", "other"), "no document in common"),
        (document("_ _") * 2, "line 6: .* twice"),
        (document("_"), "'story' has 2 tokens .* token 2"),
        (document("(a _"), "line 3: .* never closed"),
        (document("_ a)"), "line 4: .* never opened"),
        (document("a _"), "line 3: cannot read"),
        (document("(a[1/2]) _"), "line 3: .* 1 of its 2 parts"),
        (document("(a[2/2]) _"), "line 3: .* does not follow"),
        (document("(a a)"), "line 3: .* no head"),
        (document("(a-x-3 a)"), "line 3: .* the head '3'"),
    ],
)
def test_errors(read, response, message):
    with pytest.raises(InputError, match=message):
        read(document("(a) (a)"), response, match="head")


def test_a_key_without_mentions_is_refused(read):
    with pytest.raises(InputError, match=r"key\) has no item.*Entity="):
        read(document("_ _"))


def test_words_that_a_licence_hides_match_any(read):
    text = document("(a) (a)")
    assert len(matched(read(text.replace("w1", "_"), text))) == 2


def with_zero(text, after, dependencies, name="zero"):
    zero = "\t".join([f"{after}.1", name, *"_" * 6, dependencies, "Entity=(a-x-1)"])
    return text.replace(f"\n{after + 1}\tw{after + 1}", f"\n{zero}\n{after + 1}\tw{after + 1}")


@pytest.mark.parametrize("match", ["exact", "head"])
@pytest.mark.parametrize(
    ("after", "dependencies", "by_dependency", "by_position"),
    [(2, "3:nsubj", True, False), (2, "3:obj", True, False), (2, "1:nsubj", False, False), (1, "_", True, True)],
)
def test_zeros(read, match, after, dependencies, by_dependency, by_position):
    text = document("_ _ _")
    key, response = with_zero(text, 1, "3:nsubj"), with_zero(text, after, dependencies)
    assert bool(matched(read(key, response, match=match))) == by_dependency
    assert bool(matched(read(key, response, match=match, zeros="position"))) == by_position


def test_a_zero_prefers_its_relation_to_its_place_and_stays_in_its_sentence(read):
    text = document("_ _ _")
    key = with_zero(text, 1, "3:nsubj")
    response = with_zero(with_zero(text, 1, "3:obj", "object"), 2, "3:nsubj", "subject")
    assert matched(read(key, response)) == [("zero", "subject")]
    second = text.split("\n", 2)[2]
    assert matched(read(key + second, text + with_zero(second, 1, "3:nsubj"))) == []


def test_corefud_scorer_cases_with_zeros(real_data):
    root = real_data / "clusters/corefud-zeros"
    for case, metrics in json.loads((root / "expected.json").read_text()).items():
        got = sfvjax.score_clusters(root / f"{case.rsplit('-', 1)[0]}.key", root / f"{case}.response", match="head")
        for metric, expected in metrics.items():
            assert list(got[metric].values()) == pytest.approx(expected, abs=1e-4), case


def test_unknown_matching(read):
    with pytest.raises(SettingError, match="'exact' or, for"):
        read(document("_"), match="partial")


def test_corefud_scorer_cases(real_data):
    root, wrong = real_data / "clusters/corefud-cases", []
    # Here that scorer departs from the CoNLL conventions, which we follow: it keeps a repeated span in another
    # cluster, and its BLANC averages in a class of links that the key lacks.
    repeats, blanc = ("A-8", "A-9"), ("F-1", "I-1", "K-1", "M-3", "M-6", "N-3", "N-6", "O-1")
    for case, modes in json.loads((root / "expected.json").read_text()).items():
        short = case.split("TC-")[1]
        for match in modes.keys() & {"exact", "head"} if short not in repeats else ():
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", SfvjaxWarning)
                got = sfvjax.score_clusters(
                    root / f"{case.rsplit('-', 1)[0]}.key", root / f"{case}.response", match=match, singletons=True
                )
            for metric, expected in modes[match].items():
                values = [got[metric][name] or 0 for name in ("recall", "precision", "f1")]
                if values != pytest.approx(expected, abs=1e-9) and not (metric == "blanc" and short in blanc):
                    wrong.append((case, match, metric))
    assert wrong == []
