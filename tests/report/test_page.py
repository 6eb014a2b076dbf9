import json
import re
from html.parser import HTMLParser
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

import sfvjax
from sfvjax.fusion.fused import Fused
from sfvjax.io.simulate import simulate
from sfvjax.metrics.baselines import relative_to_sources, source_responses
from sfvjax.report import contents, page, quality
from sfvjax.report.quality import tradeoff

COLUMNS = ["source", "entity", "slot", "value", "confidence"]
CLOSE = [
    ("atlas", "Ada", "born_in", "London", 0.5),
    ("diary", "Ada", "born_in", "Leeds", 0.4),
    ("atlas", "Émilie", "born_in", "Paris", 0.9),
    ("diary", "Émilie", "born_in", "Lyon", 0.1),
    ("atlas", "Mary", "born_in", "Jedburgh", 0.9),
]


def fused(rows, **settings):
    return sfvjax.aggregate(pl.DataFrame(rows, schema=COLUMNS, orient="row"), **{"preset": "paper", **settings})


def tables(result):
    return Fused(result.model, result.inference)


def render(result, gold=None, **options):
    with TemporaryDirectory() as folder:
        result.write(folder, gold, **options)
        return Path(folder, "report.html").read_text(encoding="utf-8")


def markup(html):
    """The page without its data and its script."""
    return html.partition("<script")[0]


def held(html):
    """The entities that the page has, and the number of tasks in its queue and its audit."""
    data = json.loads(re.search('<script id="data"[^>]*>(.*?)</script>', html, re.S)[1])
    names = data["entities"]["columns"]["name"]
    return set(names["texts"] if names else ()), [tasks["rows"]["count"] for tasks in data["tasks"].values()]


def first_values(rows):
    return pl.DataFrame(rows, schema=COLUMNS, orient="row")[COLUMNS[1:4]].unique(["entity", "slot"], keep="first")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= set(attributes)

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def simulated():
    claims, gold = simulate(entities=40)
    return sfvjax.aggregate(claims, preset="auto"), gold.table


def test_without_gold(simulated):
    result, _ = simulated
    html = render(result)
    assert "Pooled (" in html
    assert "<svg" not in html
    rows = re.findall(r'<tr><td class="n">\d+<td><a [^>]*>(\w+)(.*?)(?=<tr>|</table>)', html, re.S)
    precision = dict(result.sources.select("source", "precision").rows())
    assert [precision[name] for name, _ in rows] == pytest.approx(sorted(precision.values(), reverse=True))
    assert "team01_2" in dict(rows)["team01_1"]
    assert "claims" not in vars(result)


def test_with_gold(simulated):
    result, gold = simulated
    html = render(result, gold)
    parsed = Page(html)
    assert parsed.tags.count("svg") == 6
    for row in result.score(gold)["comparison"]:
        assert row["system"] in parsed.text
        assert f"{row['f1']:.3f}" in parsed.text
    assert html == render(result, gold)
    assert all(value.startswith("#") for name, value in parsed.attributes if name in ("href", "src"))
    assert not re.search(r"https?:|url\(|@import|\bnan\b|None", markup(html))


def test_plots_of_a_sample_say_so(simulated, monkeypatch):
    assert "use a sample" not in render(*simulated)
    monkeypatch.setattr(quality, "MOST_JUDGED", 200)
    monkeypatch.setattr(quality, "MOST_CLAIMS", 800)
    html = render(*simulated)
    assert "use a sample" in html
    assert html.count("<svg") == 6


def test_partial_gold_gives_the_ratios_of_the_whole_key(simulated):
    result, gold = simulated
    gold = gold.filter(pl.col("entity") < "person020")
    evaluation = result.evaluate(gold)
    responses, accepted = source_responses(tables(result).table), result.values.filter("accepted")
    for figure in quality.quality(tables(result).table, result.score(gold), evaluation)["figures"]:
        whole = relative_to_sources(evaluation.key, accepted, responses, figure["kind"])
        assert dict(figure["bars"]) == dict(whole.select("source", figure["measure"]).drop_nulls().rows())


def test_the_curve_offers_one_value_in_a_single_valued_slot():
    judged = pl.DataFrame(
        {"entity": list("aabb"), "probability": [0.6, 0.4, 0.9, 0.3], "correct": [False, True, True, True]}
    ).with_columns(slot=pl.lit("s"), kind=pl.Series(["single"] * 2 + ["list"] * 2), accepted=False)
    assert quality.precision_recall(judged, 4) == [(0.25, 1), (0.25, 0.5), (0.5, 2 / 3)]


def test_the_first_screen_says_what_was_answered_and_where_a_vote_does_better():
    rows = [*CLOSE, ("third", "Ada", "born_in", "Leeds", 0.1), ("third", "Émilie", "born_in", "Paris", 0.9)]
    truth = pl.DataFrame(
        {"entity": ["Ada", "Émilie", "Mary"], "slot": "born_in", "value": ["Leeds", "Paris", "Jedburgh"]}
    )
    result = fused(rows, decision=sfvjax.decide.Threshold(0.6))
    text = Page(render(result, truth)).text
    assert "3 sources made 7 claims about 3 questions." in text
    assert "2 of the 3 questions got an answer. 1 has no answer" in text
    assert "judges 2 answers, and finds 2 right. With 3 true answers to find, that is an F1 of 0.800." in text
    assert "A plain vote gets 3 right, and scores better, with 1.000." in text
    assert "not measured. By their own probabilities, about 90% of the answers" in Page(render(result)).text


def test_the_title_names_the_input_without_the_home_folder(tmp_path, monkeypatch):
    def title(claims, **options):
        return re.search("<title>(.*) · ", render(sfvjax.aggregate(claims), **options))[1]

    (tmp_path / "ada/quiz").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "ada"))
    table = pl.DataFrame(CLOSE, COLUMNS, orient="row")
    for name in ("claims.csv", "quiz/claims.csv"):
        table.write_csv(tmp_path / "ada" / name)
        assert title(tmp_path / "ada" / name) == name
    assert title(table) == "Claims of atlas, diary"
    assert title(table, title="Births") == "Births"


def test_each_bar_names_its_source(simulated):
    first_bars = re.search(r'<div class="bars".*?</svg>', render(*simulated), re.S)[0]
    assert set(re.findall(r">(team\w+)</text>", first_bars)) == set(simulated[0].sources["source"])


def test_precision_is_drawn_against_the_share_answered():
    answers = pl.DataFrame({"probability": [0.9, 0.9, 0.8, 0.3], "correct": [True, True, False, True]})
    plot = tradeoff(answers.with_columns(unit=pl.Series(list("abcd")), accepted=pl.col("probability") > 0.5))
    expected = [
        (count / 4, right / count, binomtest(right, count, alternative="greater").proportion_ci(0.9).low)
        for right, count in ((2, 2), (2, 3), (3, 4))
    ]
    np.testing.assert_allclose(plot["points"], expected)
    assert plot["decided"] == pytest.approx((3 / 4, 2 / 3))


def test_one_wrong_claim():
    html = render(fused(CLOSE[:1]), first_values(CLOSE[1:2]))
    assert "finds 0 right" in html
    assert not re.search(r"\bnan\b|None", markup(html))


def test_a_notebook_shows_the_first_values_as_text(simulated):
    shown = Page(fused([("a", "<i>Ada", "born_in", "<script>x", 0.75)])._repr_html_())
    assert {"i", "script"}.isdisjoint(shown.tags)
    assert all(text in shown.text for text in ("1 claim from 1 source", "<i>Ada", "<script>x", "0.750", "accepted"))
    result, _ = simulated
    assert Page(result._repr_html_()).tags.count("tr") == 1 + page.NOTEBOOK_ROWS


def test_a_source_with_weights_only_by_slot_is_listed():
    weights = sfvjax.weights.Fixed(by_slot={"born_in": {"atlas": 2, "diary": 1}})
    assert render(fused(CLOSE, weights=weights)).count(">by slot<") == 2


def graded(length=1):
    """Twenty entities with two claims each. The first is the most doubtful."""
    rows = [(s, f"e{k:02}", "s", s * length, 0.5 + k / 50 if s == "a" else 0.1) for k in range(20) for s in "ab"]
    return fused(rows)


def test_a_page_holds_every_slot_up_to_its_limit(monkeypatch):
    monkeypatch.setattr(contents, "MOST_CLAIMS", 40)
    html = render(graded())
    assert held(html) == ({f"e{k:02}" for k in range(20)}, [20, 20])
    assert "too large" not in html


@pytest.mark.parametrize(("limit", "size", "length"), [("MOST_CLAIMS", 21, 1), ("MOST_CHARACTERS", 21_000, 1000)])
def test_beyond_it_a_page_holds_the_most_doubtful_and_the_audit_and_says_so(monkeypatch, limit, size, length):
    monkeypatch.setattr(contents, limit, size)
    result = graded(length)
    drawn = set(result.audit(2)["entity"])
    html = render(result, review=3, audit=2)
    others = [name for k in range(20) if (name := f"e{k:02}") not in drawn]
    assert held(html) == (drawn | set(others[:8]), [3, 2])
    assert "It holds 10 of the 20 questions" in html


def test_an_audit_ends_before_the_first_entity_that_the_page_lacks(monkeypatch):
    monkeypatch.setattr(contents, "MOST_CLAIMS", 5)
    result = fused([("a", f"e{k}", slot, "x", 0.9) for k in range(9) for slot in "st"])
    assert held(render(result, review=0))[1] == [0, 4]


def test_a_slot_that_is_too_large_alone_is_passed_over(monkeypatch):
    monkeypatch.setattr(contents, "MOST_CHARACTERS", 1000)
    assert held(render(fused([("a", "long", "s", "x" * 2000, 0.3), ("a", "short", "s", "x", 0.9)])))[0] == {"short"}


def test_a_real_report_is_small(real_data):
    folder = real_data / "tables/triviaqa_llm"
    html = render(sfvjax.aggregate(folder / "claims.csv"), folder / "gold.csv")
    assert len(held(html)[0]) == 1300
    assert len(html.encode()) < 2_000_000
