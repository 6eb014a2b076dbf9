import random
import re

import pytest

from sfvjax.errors import InputError, SfvjaxWarning
from sfvjax.metrics.clusters import pairing


def document(cells, header="(story); part 000", separator="\t"):
    lines = [separator.join(["story", "0", str(i), f"w{i}", cell]) for i, cell in enumerate(cells.split(" "))]
    return "\n".join([f"#begin document {header}", *lines, "", "#end document", ""])


def mentions(frame):
    return sorted(frame.select("cluster", "text").rows())


@pytest.fixture
def read(tmp_path):
    def both(key, response=None):
        (tmp_path / "key").write_bytes(key.encode())
        (tmp_path / "response").write_bytes((key if response is None else response).encode())
        return pairing.read_pair(tmp_path / "key", tmp_path / "response")[1]

    return both


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("(12345678901234567) (12345678901234568)", [("12345678901234567", "w0"), ("12345678901234568", "w1")]),
        ("(place-4 _ place-4)", [("place-4", "w0 w1 w2")]),
        ("(1(2(3) 2) 1)(4)", [("1", "w0 w1 w2"), ("2", "w0 w1"), ("3", "w0"), ("4", "w2")]),
        ("(5 (5 5) 5)", [("5", "w0 w1 w2 w3"), ("5", "w1 w2")]),
        ("(5 5)|(5 5)", [("5", "w0 w1"), ("5", "w1 w2")]),
        ("(1 (2 1) 2)", [("1", "w0 w1 w2"), ("2", "w1 w2 w3")]),
        ("_ -  (1)", [("1", "w3")]),
    ],
)
@pytest.mark.parametrize("separator", ["\t", "   "])
def test_brackets(read, cells, expected, separator):
    assert mentions(read(document(cells, separator=separator)).key) == expected


def test_random_spans_agree_with_a_stack(read):
    rng, stacks, cells, expected = random.Random(0), {c: [] for c in "abc"}, [], []
    while len(cells) < 400 or any(stacks.values()):
        cluster = rng.choice("abc")
        if stacks[cluster] and (len(cells) >= 400 or rng.random() < 0.6):
            expected.append((cluster, stacks[cluster].pop() * 2**32 + len(cells)))
            cells.append(f"{cluster})")
        elif len(cells) < 400:
            stacks[cluster].append(len(cells))
            cells.append(f"({cluster}")
    assert sorted(read(document(" ".join(cells))).key.select("cluster", "item").rows()) == sorted(expected)


@pytest.mark.parametrize(
    ("key", "response", "name"),
    [
        ("(x); part 000", "(x); part 0", "x"),
        ("(x); part 012", "(x); part 12", "x; part 12"),
        ("(x);", "x", "x"),
        ("", "(); part 000", ""),
    ],
)
def test_headers(read, key, response, name):
    pair = read(document("(1)", key), document("(1)", response).replace("#", "# "))
    assert pair.key.equals(pair.response)
    assert pair.key["document"].to_list() == [name]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("\n", "\t\n"),
        ("\t-\n", "\n"),
        ("000\n", "000\n# a remark (3)\n"),
        ("w1\t-", "(7)\t-"),
        ("w1\t-", "(7)\t"),
        ("story\t0\t1\tw1", "#\t0\t1\tw1"),
        ("#end document", ""),
    ],
)
def test_layout_does_not_matter(read, old, new):
    text = document("(1) - (1)")
    pair = read(text, text.replace(old, new))
    assert pair.key.equals(pair.response)


def test_span_repeated_in_one_cluster(read):
    with pytest.warns(SfvjaxWarning, match="counted once.*response, line 3"):
        pair = read(document("(1) (1)"), document("(1) " + "(1)" * 15))
    assert pair.key.equals(pair.response)


def test_span_in_two_clusters_stays_in_the_one_that_opens_first(read):
    with pytest.warns(SfvjaxWarning, match=r"two clusters.*line 3 \(document 'story'\)"):
        pair = read(document("(9) (2)|(9) (2)"))
    assert mentions(pair.key) == mentions(pair.response) == [("2", "w2"), ("9", "w0"), ("9", "w1")]


def test_missing_and_extra_documents(read):
    with pytest.warns(SfvjaxWarning) as caught:
        pair = read(document("(1)") + document("(1)", "lost"), document("(1)") + document("(1)", "more"))
    assert [str(w.message).rsplit(" ", 1)[1] for w in caught] == ["'lost'.", "'more'."]
    assert pair.key["document"].to_list() == ["story", "lost"]
    assert pair.response["document"].to_list() == ["story"]


def test_a_key_without_mentions_is_refused(read):
    with pytest.raises(InputError, match=r"key\) has no item"):
        read(document("- -"), document("(1) (1)"))


def test_other_words_get_a_warning_and_no_words_none(read):
    text = document("(1) - (1)")
    with pytest.warns(SfvjaxWarning, match="other words in 1 document.*token 2.*'w1'.*'cat'"):
        read(text, text.replace("w1", "cat"))
    for filler in ("-", "word"):
        pair = read(text, re.sub("w[0-9]", filler, text))
        assert pair.key["item"].equals(pair.response["item"])


def test_empty_document_adds_nothing(read):
    pair = read("#begin document (void)\n#end document\n" + document("(1) (2)"))
    assert pair.key["document"].to_list() == ["story", "story"]


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (document("(1) - -", "(other)"), "no document in common"),
        ("", "The response is empty"),
        ("<clustering/>", "is conll but the response .* is weps"),
        ("#begin document (story)\n#end document\n", "no tokens"),
        (document("(1) - -") * 2, "response, line 7: .* twice"),
        (document("(1 (1 1)"), "response, line 2: .* never closed"),
        (document("- 1) -"), "response, line 3: .* never opened"),
        (document("- ((1 -"), "response, line 3: .* not coreference"),
        (document("1 1 2"), "response, line 2: .* not coreference"),
        (document("- - -") + "stray -\n", "response, line 7: .* outside"),
        (document("- - -").replace("story\t0\t1\tw1\t-\n", ""), "'story' has 3 .* token 2: .* 'w1', .* 'w2'"),
        (document("- - - -"), "token 4: .* ends after line 4"),
    ],
)
def test_errors(read, response, message):
    with pytest.raises(InputError, match=message):
        read(document("(1) - (1)"), response)
