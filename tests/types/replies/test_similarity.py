"""Which two replies say the same thing."""

import re
import sys
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from chatter import groups
from support import ROOT

from sfvjax import testing
from sfvjax.errors import SettingError
from sfvjax.types import Text, shared_terms
from sfvjax.types.replies.refusals import are_refusals

SAME = [
    ("The answer is **Oslo**.", "Oslo, Norway"),
    ("It was painted by Mia Berg.", "Mia Berg is the painter."),
    ("Sure! The capital is Oslo.", "Good question. It's Oslo."),
    ("There are nine.", "9"),
    ("About 3.5 million people", "3,500,000"),
    ("forty-two", "It has 42 rooms."),
    ("He left in the ninth grade.", "9th"),
    ("It is -5 degrees.", "-5"),
    ("Mercury has no moons.", "Mercury"),
    ("It's Oslo, not Bergen.", "Oslo"),
    ("No, bats are not birds.", "No, they are mammals."),
    ("The bridge is not safe.", "It isn't safe."),
    ("The correct option is C.", "C"),
    ("I'm not sure, but I think it's Oslo.", "Oslo"),
    ("<think>Maybe Bergen. Or Bodø.</think>It is Oslo.", "Oslo"),
    ("Let me see. Bergen is big. So the answer is Oslo.", "It is Oslo."),
    ("Bergen is on the coast. Therefore, it is Oslo.", "Oslo"),
    ("Tromsø is the largest city.", "TROMSO"),
    ("He was born on Feb 3, 1931.", "3 February 1931"),
    ("Use this:\n```python\nreturn a + b\n```", "Use this:\n```\nreturn a+b\n```"),
    ("Mia and Tor", "It was Tor and Mia."),
    ("C.S. Berg", "It was written by C. S. Berg."),
    ("The fruit is a cherry.", "cherries"),
    ("It was in May.", "The month is May."),
    ("答案是东京。", "日本的首都是东京。"),
    ("答えはオスロです。", "ノルウェーの首都はオスロです。"),
    ("Он родился в Самаре.", "Самара"),
    ("Die Hauptstadt ist Oslo.", "Es ist Oslo."),
    ("เมืองหลวงคือโตเกียว", "โตเกียว"),
    ("수도는 서울입니다.", "서울"),
    ("العاصمة هي عمان", "عمان"),
    ("राजधानी दिल्ली है।", "दिल्ली"),
]
DIFFERENT = [
    ("The capital is Oslo.", "The capital is not Oslo."),
    ("Oslo is not the capital.", "Oslo"),
    ("It's Oslo, not Bergen.", "Bergen"),
    ("Mia Berg won.", "Mia Berg did not win."),
    ("The old stone bridge over the river opened in 1921.", "The old stone bridge over the river opened in 1912."),
    ("Mia Berg", "Tor Berg"),
    ("Oslo is the capital of Norway.", "The capital of Norway is Bergen."),
    ("Bergen", "The capital is Oslo. Bergen is the second city."),
    ("Norway is a long country. Its capital is Oslo.", "Norway is a long country. Bergen is the seat, says Tor."),
    ("Let me work this out. The fruit is a plum.", "Let me work this out. The fruit is a fig."),
    ("Both are long. So A is better.", "Both are long. So B is better."),
    ("Use this:\n```python\nreturn a+b\n```", "Use this:\n```python\nreturn a-b\n```"),
    ("Run:\n```\nsetup\n```\nThen:\n```\nx = a+b\n```", "Run:\n```\nsetup\n```\nThen:\n```\nx = a-b\n```"),
    ("It is Guinea.", "It is New Guinea."),
    ("It is Austria.", "It is Australia."),
    ("It was Olav I.", "It was Olav II."),
    ("It is vitamin A.", "It is vitamin C."),
    ("It was in May 2001.", "It was in June 2001."),
    ("The tone of this letter is friendly.", "This letter has a hostile tone."),
    ("Acme's report is positive.", "The report of Acme sounds negative."),
    ("The jam uses plums for its flavour.", "The jam uses figs for its flavour."),
    ("The response is correct.", "The response is incorrect."),
    ("The response is correct.", "The response is partially correct."),
    ("Draft A is better than Draft B.", "Draft B is better than Draft A."),
    ("Mia beat Tor.", "Tor beat Mia."),
    ("The score was 3-1.", "The score was 1-3."),
    ("Yes, Oslo is in Norway.", "No, Oslo is in Norway."),
    ("It is 5 km.", "It is 5 miles."),
    ("It is -5.", "It is 5."),
    ("It costs $5.", "It costs €5."),
    ("more than 100", "less than 100"),
    ("It is C++.", "It is C#."),
    ("It is H2O.", "It is H2O2."),
    ("首都是东京。", "首都是大阪。"),
    ("首都是东京。", "首都不是东京。"),
    ("首都は東京です。", "首都は東京ではありません。"),
    ("Это Самара", "Это не Самара"),
    ("Es ist Oslo.", "Es ist nicht Oslo."),
    ("C'est Oslo.", "Ce n'est pas Oslo."),
    ("Es Lima.", "No es Lima."),
]
CHOICE = "Which is longer, Mjøsa or Femund?"


def agree(reply, other, question=None):
    pairs = pl.DataFrame(
        {"reply": [reply, other], "other": [other, reply], "question": question, "are_versions": False}
    )
    return shared_terms(pairs).max() > 0.5


@pytest.mark.parametrize(("reply", "other"), SAME)
def test_replies_that_say_the_same_agree(reply, other):
    assert agree(reply, other)


@pytest.mark.parametrize(("reply", "other"), DIFFERENT)
def test_replies_that_only_share_words_do_not(reply, other):
    assert not agree(reply, other)


@pytest.mark.parametrize(
    ("question", "reply", "other", "expected"),
    [
        ("What is the capital of Norway?", "The capital of Norway", "The capital of Norway is Oslo.", False),
        ("What is the capital of Norway?", "Norway", "The capital of Norway is Oslo.", False),
        ("Which planet does not have a moon?", "Mercury does not have a moon.", "Mercury", True),
        ("Is the bridge safe?", "The bridge is safe.", "The bridge is not safe.", False),
        ("What fruit goes into the jam?", "The jam takes plums.", "The fruit that goes into it is the plum.", True),
        ("《呐喊》的作者是谁？", "作者是鲁迅。", "这本书是鲁迅写的。", True),
        (CHOICE, "Mjøsa is longer than Femund.", "Mjøsa", True),
        (CHOICE, "Mjøsa is longer than Femund.", "Femund", False),
        (CHOICE, "Mjøsa is the bigger lake.", "The bigger lake is Femund.", False),
        ("Is it kind or rude?", "The letter is kind overall.", "Overall, a rude letter.", False),
    ],
)
def test_the_question_earns_no_credit(question, reply, other, expected):
    assert agree(reply, other, question) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("I’m sorry, but I don’t know.", True),
        ("Sorry. I can't help with that.", True),
        ("As a language model, I cannot provide that.", True),
        ("I do not have that information. You could ask the archive in Oslo.", True),
        ("Do you mean the lake or the town?", True),
        ("Which Mia Berg do you mean, the painter or the skier?", True),
        ("What lake are you referring to?", True),
        ("What you mean is Oslo.", False),
        ("It cannot be determined from this.", True),
        ("Ich weiß es nicht.", True),
        ("我不知道。", True),
        ("I Don't Know Your Name", False),
        ('The song is "I don\'t know why".', False),
        ("Oslo. I don't know its population.", False),
        ("I don't know the day, but it was in 1990.", False),
        ("Although the day cannot be determined, it was in 1990.", False),
        ("It is Oslo, though I'm not sure.", False),
        ("I don't know, maybe Oslo?", False),
    ],
)
def test_refusals(reply, expected):
    assert are_refusals(pl.Series([reply])).item() == expected


def test_the_built_in_parts_pass_their_checks():
    texts = [text for pair in SAME[:3] + DIFFERENT[:2] for text in pair]
    testing.check_similarity(shared_terms, texts)
    testing.check_value_type(Text(), texts)


@pytest.mark.parametrize(
    ("similarity", "words"),
    [
        (lambda pairs: np.full(len(pairs), 1 / len(pairs)), "other pairs"),
        (lambda pairs: np.zeros(len(pairs)), "itself"),
    ],
)
def test_the_check_catches_a_broken_similarity(similarity, words):
    with pytest.raises(AssertionError, match=words):
        testing.check_similarity(similarity, ["a", "b"])


@pytest.mark.parametrize("similarity", [lambda pairs: [1.0], lambda pairs: np.full(len(pairs), np.nan)])
def test_a_similarity_must_give_a_number_for_each_pair(similarity):
    with pytest.raises(SettingError, match="for each of the pairs"):
        groups("a", "b", "c", value_type=Text(similarity=similarity))


class StandIn:
    """In the place of both models. It knows that a car is an automobile."""

    config = SimpleNamespace(label2id={"entailment": 1})

    def __init__(self, name, **settings):
        pass

    def encode(self, texts, normalize_embeddings):
        return np.eye(2)[[int("bicycle" in text) for text in texts]]

    def predict(self, pairs, apply_softmax):
        return np.eye(2)[[int(("bicycle" in premise) == ("bicycle" in claim)) for premise, claim in pairs]]


@pytest.mark.parametrize("name", ["embedding", "entailment"])
def test_the_manuals_recipe_takes_the_built_in_similaritys_place(name, monkeypatch):
    """`experiments/replies.py` runs it with the real models."""
    monkeypatch.setitem(
        sys.modules, "sentence_transformers", SimpleNamespace(CrossEncoder=StandIn, SentenceTransformer=StandIn)
    )
    page, recipe = (ROOT / "docs/replies.md").read_text(encoding="utf-8"), {}
    exec(re.search(r"`neural.py`:\n\n```python\n(.*?)```", page, re.S)[1], recipe)
    replies = ["It is a car.", "It is a bicycle.", "It is an automobile."]
    testing.check_similarity(recipe[name], replies)
    assert groups(*replies) == [[0], [1], [2]]
    assert groups(*replies, value_type=Text(similarity=recipe[name])) == [[0, 2], [1]]
