import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

import sfvjax
from sfvjax.fusion.fused import Fused
from sfvjax.io.simulate import simulate
from sfvjax.metrics.baselines import relative_to_sources, source_responses
from sfvjax.report import page, quality
from sfvjax.report.contested import contested, margins
from sfvjax.report.figures import Figures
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


def render(result, scores=None, evaluation=None, notes=()):
    figures = Figures({}, result.agreement, result.source_pairs)
    return page.render(tables(result), result.sources, (*result.notes, *notes), scores or {}, evaluation, None, figures)


def scored(result, gold):
    return render(result, result.score(gold), result.evaluate(gold))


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
    assert repr(result) in html
    assert "Pooled (" in html
    assert "<svg" not in html
    rows = re.findall(r'<tr><td class="n">\d+<td>(\w+)(.*?)(?=<tr>|</table>)', html, re.S)
    precision = dict(result.sources.select("source", "precision").rows())
    assert [precision[name] for name, _ in rows] == pytest.approx(sorted(precision.values(), reverse=True))
    assert "team01_2" in dict(rows)["team01_1"]
    assert "claims" not in vars(result)


def test_with_gold(simulated):
    result, gold = simulated
    html = scored(result, gold)
    parsed = Page(html)
    assert parsed.tags.count("svg") == 6
    for row in result.score(gold)["comparison"]:
        assert row["system"] in parsed.text
        assert f"{row['f1']:.3f}" in parsed.text
    assert html == scored(result, gold)
    assert all(value.startswith("#") for name, value in parsed.attributes if name in ("href", "src"))
    assert not re.search(r"https?:|url\(|@import|\bnan\b|None", html)


def test_plots_of_a_sample_say_so(simulated, monkeypatch):
    assert "a sample" not in scored(*simulated)
    monkeypatch.setattr(quality, "MOST_JUDGED", 200)
    monkeypatch.setattr(quality, "MOST_CLAIMS", 800)
    html = scored(*simulated)
    assert "a sample" in html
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


@pytest.mark.parametrize(
    ("x", "is_list", "cut", "margin"),
    [
        ([0.5, 0.4], False, -1, 0.1),
        ([0.5, 0.5], False, -1, 0),
        ([0.9], False, -1, np.inf),
        ([0.6, 0.1], False, 0.55, 0.05),
        ([0.1, 0.1], False, 0.5, 0.4),
        ([0.9, 0.9, 0.3], True, 0.5, 0.2),
    ],
)
def test_margins(x, is_list, cut, margin):
    found = margins(np.array(x), np.zeros(len(x), int), np.array([is_list]), np.array([cut]))
    assert found == pytest.approx([margin])


def test_the_closest_slot_is_first():
    slots = contested(tables(fused(CLOSE)))
    assert [slot["entity"] for slot in slots] == ["Ada", "Émilie"]
    shown = [(c["value"], c["accepted"], c["supporters"]) for c in slots[0]["candidates"]]
    assert shown == [("London", True, [("atlas", 0.5)]), ("Leeds", False, [("diary", 0.4)])]


def test_contested_slots_show_their_gold_and_their_supporters_confidences():
    result = fused(CLOSE)
    truth = pl.DataFrame({"entity": ["Ada", "Émilie"], "slot": "born_in", "value": ["Leeds", "Nantes"]})
    text = " ".join(Page(scored(result, truth)).text.split())
    assert "London ✓0.500 atlas (0.50) Leeds gold0.400 diary (0.40)" in text
    assert "Nantes gold No claim matches it." in text
    assert 'class="gold"' not in render(result)


def test_each_bar_names_its_source(simulated):
    first_bars = re.search(r'<div class="bars".*?</svg>', scored(*simulated), re.S)[0]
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
    html = scored(fused(CLOSE[:1]), first_values(CLOSE[1:2]))
    assert "No slot had a rival" in html
    assert not re.search(r"\bnan\b|None", html)


def test_markup_in_the_input_stays_text():
    markup = '"></title></script><img onload=a()>{{7*7}}&lt;'
    rows = [(*(markup + text for text in row[:4]), row[4]) for row in CLOSE]
    result, gold = fused(rows), first_values(rows)
    parsed = Page(render(result, result.score(gold), result.evaluate(gold), notes=[markup + "note"]))
    assert "img" not in parsed.tags
    assert parsed.tags.count("script") == 1
    for text in ("atlas", "Ada", "born_in", "London", "note"):
        assert markup + text in parsed.text


def test_a_notebook_shows_the_first_values_as_text(simulated):
    shown = Page(fused([("a", "<i>Ada", "born_in", "<script>x", 0.75)])._repr_html_())
    assert {"i", "script"}.isdisjoint(shown.tags)
    assert all(text in shown.text for text in ("1 claim from 1 source", "<i>Ada", "<script>x", "0.750", "accepted"))
    result, _ = simulated
    assert Page(result._repr_html_()).tags.count("tr") == 1 + page.NOTEBOOK_ROWS


def test_a_source_with_weights_only_by_slot_is_listed():
    weights = sfvjax.weights.Fixed(by_slot={"born_in": {"atlas": 2, "diary": 1}})
    assert render(fused(CLOSE, weights=weights)).count(">by slot<") == 2


def test_the_size_is_bounded():
    pad = "x" * 300
    rows = [
        (f"{(entity + k) % 300}{pad}", f"{entity}{pad}", pad, f"{k % 7}{pad}", 0.5)
        for entity in range(300)
        for k in range(42)
    ]
    html = scored(fused(rows), first_values(rows))
    assert len(html.encode()) < 400_000
    assert "x" * 61 not in html
    assert "first 100 of 300" in html
    assert "and 2 more" in html


@pytest.mark.skipif(not shutil.which("chromium"), reason="Needs chromium on PATH.")
def test_the_search_filters_the_slots(tmp_path):
    file = tmp_path / "report.html"
    file.write_text(render(fused(CLOSE)), encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'profile'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = [shutil.which("chromium"), *flags, "--dump-dom", file.as_uri() + "#q=LYON+%C3%A9milie"]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=60).stdout
    slots = re.findall(r"<tbody( hidden)?[^>]*>\s*<tr>\s*<td[^>]*><b>(\w+)", dom)
    assert slots == [(" hidden", "Ada"), ("", "Émilie")]
    assert ">1 of 2</output>" in dom
