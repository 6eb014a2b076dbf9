"""The report in Chromium: open, search, correct, download, fuse again, and see the correction."""

import csv
import io
import shlex
import shutil
from urllib.parse import quote

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright
from support import claims, command

import sfvjax
from sfvjax.decide import Precision, Threshold
from sfvjax.io.tables.delimited import guard_formulas, unguard_formulas

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="Needs chromium on PATH.")

PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
BIRTHS = claims(
    *("w1 Émilie born Paris .5", "w10 Émilie born Lyon .4", "w2 Émilie born Paris 0"),
    *("w1 Ada born London .6", "w10 Ada born Łódź .3"),
    *("w10 Mary born Jedburgh .7", "w10 Mary2 born Leeds .1", "w2 Mary10 born Ely .99"),
)
BY_CONFIDENCE = {"preset": "paper", "decision": Threshold(0.2)}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def opened(browser, tmp_path):
    """Opens the report of a result, or of the folder `out`. No page may fail, open a dialog or ask for another file."""
    contexts, faults = {}, []

    def open_report(result=None, fragment="", phone=False, gold=None):
        if result is not None:
            result.write(tmp_path / "out", gold)
        if phone not in contexts:
            contexts[phone] = browser.new_context(offline=True, **(PHONE if phone else {}))
        page, address = contexts[phone].new_page(), (tmp_path / "out/report.html").as_uri()
        for event in ("pageerror", "dialog", "console"):
            page.on(event, lambda fault: faults.append(fault))
        page.on("request", lambda request: request.url == address or faults.append(request))
        page.goto(f"{address}#{fragment}")
        return page

    yield open_report
    for context in contexts.values():
        context.close()
    assert faults == []


def shown(page, selector):
    return page.locator(f".view:visible {selector}")


def texts(page, selector):
    return [" ".join(text.split()) for text in shown(page, selector).all_text_contents()]


def found(page, query):
    page.fill("#search", query)
    return texts(page, ".subject b")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def type_value(page, value):
    press(page, "t")
    page.keyboard.type(value)
    press(page, "Enter")


def downloaded(page, folder):
    with page.expect_download() as download:
        shown(page, ".handover button").click()
    path = folder / download.value.suggested_filename
    download.value.save_as(path)
    assert path.name in shown(page, "pre").text_content()
    return path


def run_the_next_command(page, folder):
    downloaded(page, folder)
    words = shlex.split(shown(page, "pre").text_content())
    assert words[:3] == ["python", "-m", "sfvjax.run"]
    done = command("run", *words[3:], cwd=folder)
    assert done.returncode == 0, done.stderr
    page.reload()
    return words


def corrections_in(answers):
    return set(answers.filter("corrected").select("entity", "value").rows())


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]


def test_the_whole_round_by_keyboard(opened, tmp_path):
    BIRTHS.write_csv(tmp_path / "Ada's claims, 1.csv")
    command("run", f"data.path={tmp_path}/Ada's claims, 1.csv", "preset=paper", "out=out", cwd=tmp_path)
    page = opened()
    assert page.title().startswith("Ada's claims, 1.csv")
    page.get_by_text("most doubtful decisions").click()

    order = []
    for decide in (lambda: press(page, "n"), lambda: press(page, "2"), lambda: type_value(page, "Bath")):
        order.append(shown(page, "h2 b").text_content())
        decide()
    assert order == pl.read_csv(tmp_path / "out/review.csv")["entity"][:3].to_list() == ["Mary2", "Émilie", "Ada"]
    page.reload()
    expect(shown(page, "[role=status]")).to_have_text("Number 4. 3 of 5 done")
    press(page, "ArrowLeft", "Enter")  # This keeps what was typed.
    press(page, "ArrowRight", "Enter", "ArrowLeft", "u", "ArrowLeft", "Enter")

    words = run_the_next_command(page, tmp_path)
    assert words[3:6] == ["data.path='Ada\\'s claims, 1.csv'", "preset=paper", "out=out"]
    first_round = {("Mary2", None), ("Émilie", "Paris"), ("Ada", "Bath"), ("Mary", "Jedburgh")}
    assert corrections_in(pl.read_csv(tmp_path / "out/answers.csv")) == first_round
    expect(shown(page, "[role=status]")).to_have_text("Number 1. 0 of 1 done")
    assert shown(page, ".handover button").count() == 0

    press(page, "Enter")
    run_the_next_command(page, tmp_path)
    assert corrections_in(pl.read_csv(tmp_path / "out/answers.csv")) == first_round | {("Mary10", "Ely")}
    assert found(page, "bath") == ["Ada"]
    assert texts(page, ".verdict")[0] == "accepted, because a correction gives it"
    assert shown(page, ".result button").count() == 0


def test_the_whole_round_by_touch_on_a_phone(opened, tmp_path):
    page = opened(
        sfvjax.aggregate(BIRTHS, **BY_CONFIDENCE), phone=True, gold=BIRTHS.head(1).drop("source", "confidence")
    )
    for view in ("Summary", "Sources", "Audit", "Review", "Answers"):
        page.locator("nav").get_by_text(view).tap()
        expect(page.locator("nav [aria-current]")).to_have_text(view)
        assert fits_the_screen(page)
    for part in (".answer", ".meter", ".figures small"):
        expect(shown(page, part).first).to_be_in_viewport(ratio=1)

    shown(page, ".result").filter(has_text="Ada").tap()
    shown(page, ".value").filter(has_text="Łódź").get_by_text("Choose").tap()
    page.locator("nav").get_by_text("Review").tap()
    shown(page, ".bar").get_by_text("Confirm").tap()
    assert fits_the_screen(page)
    again = sfvjax.aggregate(BIRTHS, corrections=downloaded(page, tmp_path), **BY_CONFIDENCE)
    assert corrections_in(again.answers) == {("Ada", "Łódź"), ("Émilie", "Lyon")}
    assert texts(opened(again, "q=ada", phone=True), ".answer") == ["Łódź"]


def test_a_search_ignores_accents_and_takes_a_name_whole(opened):
    page = opened(sfvjax.aggregate(BIRTHS, **BY_CONFIDENCE), "q=LYON+emilie")
    assert texts(page, ".subject b") == ["Émilie"]
    assert found(page, "lodz") == ["Ada"]
    assert found(page, "w1") == ["Émilie", "Ada"]
    assert found(page, "w2") == ["Émilie", "Mary10"]
    assert found(page, "mary") == ["Mary"]
    assert set(found(page, "mar")) == set(found(page, "mary*")) == {"Mary", "Mary2", "Mary10"}
    assert found(page, "mary w2") == []
    expect(page.locator("#found")).to_have_text("0 of 5 questions")


def test_filters_and_orders_are_in_the_address(opened):
    truth = pl.DataFrame({"entity": ["Ada", "Mary"], "slot": "born", "value": ["Bath", "Jedburgh"]})
    page = opened(sfvjax.aggregate(BIRTHS, **BY_CONFIDENCE), "answers", gold=truth)
    page.select_option("#sort", "name")
    assert texts(page, ".subject b") == ["Ada", "Émilie", "Mary", "Mary2", "Mary10"]
    page.select_option("#show", "unanswered")
    page.reload()
    assert texts(page, ".answer") == ["No answer The likeliest: Leeds"]
    page.select_option("#show", "wrong")
    assert texts(page, ".remark") == ["gold The gold has Bath. No claim matches it."]


def test_every_slot_and_every_source_can_be_reached(opened):
    rows = [{"source": f"w{(e + k) % 170}", "entity": f"q{e}", "value": k % 2} for e in range(260) for k in range(3)]
    result = sfvjax.aggregate(rows)
    page = opened(result, "answers")
    while (more := page.locator("#results > button")).count():
        more.click()
    assert sorted(texts(page, ".subject b")) == sorted(result.answers["entity"])

    page.locator("nav").get_by_text("Sources").click()
    page.get_by_role("button", name="Source", exact=True).click()
    assert texts(page, "tbody a") == [f"w{k}" for k in range(170)]
    page.get_by_role("button", name="Claims").click()
    counts = dict(result.sources["source", "claims"].rows())
    assert [counts[name] for name in texts(page, "tbody a")] == sorted(counts.values(), reverse=True)
    page.get_by_role("link", name="w1", exact=True).click()
    expect(page.locator("#found")).to_have_text(f"{counts['w1']} of 260 questions")


def test_the_page_gives_the_reasons_that_explain_gives(opened):
    table = pl.concat([BIRTHS, claims("w3 Émilie born PARIS .9", "w3 Émilie died Paris .95")])
    result = sfvjax.aggregate(table, constraints=["exclusion", sfvjax.constraints.Excludes("born", "died")])
    page = opened(result)
    for entity, slot in result.answers["entity", "slot"].rows():
        found(page, f"{entity} {slot}")
        _, *lines = filter(None, map(str.strip, result.explain(entity, slot).splitlines()))
        verdicts = [line.rpartition(": ")[2].removesuffix(".") for line in lines if " has probability " in line]
        assert texts(page, ".verdict") == verdicts
        assert texts(page, ".remark") == [line for line in lines if not line.startswith("'")]
        said = [line.replace("'", "").split()[:2] for line in lines if ": confidence " in line]
        assert [line.split()[:2] for line in texts(page, ".claims li")] == said
    found(page, "Émilie born")
    assert any(line.startswith("w2 denied it") for line in texts(page, ".claims li"))


def test_a_long_reply_is_shown_in_full(opened):
    working = "First we add the apples to the pears.\n" * 60
    rows = [
        {"source": s, "entity": "q", "value": f"{working}The answer is {n}."} for s, n in zip("abc", "778", strict=True)
    ]
    page = opened(
        sfvjax.aggregate(rows, types={"value": "final"}, context=[{"entity": "q", "question": "How many?"}]), "review"
    )
    assert texts(page, ".facts dd") == ["How many?"]
    assert texts(page, ".name") == ["7", "8"]
    assert shown(page, "q").all_text_contents() == [row["value"] for row in rows]


TITLE = "On the growth of lichens upon the northern walls of old churches"


def cards(*first):
    def card(title, place, *lines):
        return [
            {"id": "007", "title": title, "place": place, "lines": [{"sku": s, "n": n} for s, n in (*first, *lines)]}
        ]

    return {
        "a": card(TITLE, "Bern", ("desk", 1), ("lamp", 2)),
        "b": card(TITLE, None, ("desk", 1), ("lamp", 3)),
        "c": card(TITLE.replace("old", "cold"), None, ("desk", 1), ("lamp", 3)),
    }


def test_a_record_stands_beside_each_version_and_its_correction_follows_the_item(opened, tmp_path):
    page = opened(sfvjax.aggregate_records(cards()), "q=007")
    assert texts(page, ".record tbody th") == [
        "place",
        "title",
        "lines[0].n",
        "lines[0].sku",
        "lines[1].n",
        "lines[1].sku",
    ]
    assert texts(page, ".record tbody tr:first-child td")[1:] == ["a: Bern", "b: empty", "c: empty"]
    assert texts(page, ".differs")[-1] == "a: 2"
    assert texts(page, ".record ins") == ["c"]
    assert fits_the_screen(opened(fragment="q=007", phone=True))

    page.get_by_role("link", name="place").click()
    expect(shown(page, ".remark").last).to_have_text("Left empty by 'b', 'c'.")
    page.go_back()
    page.get_by_role("link", name="lines[1].n").click()
    expect(shown(page, ".result")).to_have_count(1)
    shown(page, ".value").last.get_by_text("Choose").click()
    (record,) = sfvjax.aggregate_records(cards(("chair", 9)), corrections=downloaded(page, tmp_path)).records()
    assert {line["sku"]: line["n"] for line in record["lines"]} == {"chair": 9, "desk": 1, "lamp": 2}


STORY = "  \N{GRINNING FACE} Rene\u0301e Roy left New York for Lyon ."
MARKS = [
    *((s, "Rene\u0301e Roy", "PER") for s in "abc"),
    ("a", "New York", "LOC"),
    ("b", "New York", "LOC"),
    ("c", "York", "LOC"),
]


def spans(unit):
    def offsets(words):
        start = STORY.index(words)
        if unit == "characters":
            return start, start + len(words)
        return len(STORY[:start].split()), len(STORY[:start].split()) + len(words.split())

    rows = [(source, "d", *offsets(words), label) for source, words, label in MARKS]
    return pl.DataFrame(rows, ["source", "document", "start", "end", "label"], orient="row"), offsets


@pytest.mark.parametrize(("unit", "text"), [("characters", STORY), ("tokens", STORY), ("tokens", STORY.split())])
def test_spans_are_marked_on_their_text_and_settled_one_by_one(opened, tmp_path, unit, text):
    table, offsets = spans(unit)
    page = opened(sfvjax.aggregate_spans(table, context=[{"entity": "d", "text": text}]), "q=d")
    assert texts(page, "mark.accepted") == ["Rene\u0301e RoyPER", "New", "YorkLOC"]
    shown(page, "mark").last.click()
    assert [name.rpartition(" ")[0] for name in texts(page, ".chosen .name")] == ["New York", "York"]
    for place in (1, 0):  # The second yes takes back the first, which it overlaps.
        shown(page, ".chosen").get_by_text("Yes").nth(place).click()

    page.locator("nav").get_by_text("Review").click()
    page.reload()
    assert texts(page, ".focus") == ["Rene\u0301e RoyPER"]
    type_value(page, "Marseille")
    assert texts(page, "[role=status]") == ["Number 3. 2 of 3 done"]
    shown(page, "form select").select_option("LOC")
    shown(page, "form input").fill("lyon")
    press(page, "Enter")
    again = sfvjax.aggregate_spans(table, corrections=downloaded(page, tmp_path)).spans.filter("accepted")
    assert again["start", "end", "label"].rows() == [(*offsets("New York"), "LOC"), (*offsets("Lyon"), "LOC")]


@pytest.mark.parametrize("context", [None, [{"entity": "d", "text": "Too short"}]])
def test_spans_with_no_text_that_fits_are_shown_in_order(opened, context):
    page = opened(sfvjax.aggregate_spans(spans("tokens")[0], context=context), "q=d LOC")
    assert texts(page, ".spans button") == ["1-3PER", "4-6LOC", "5-6LOC"]
    assert texts(page, ".spans .accepted") == ["1-3PER", "4-6LOC"]
    assert texts(page, ".result .name") == ["4-6", "5-6"]


def test_an_audit_cannot_skip_and_comes_back_as_a_random_sample(opened, tmp_path):
    table = claims(*(f"a e{k} {cell}" for k in range(6) for cell in ("s x .9", "tags p .9", "tags q .1")))
    options = {"preset": "paper", "list_slots": ["tags"]}
    result = sfvjax.aggregate(table, **options)
    first, second, _ = result.audit(3)["entity"].unique(maintain_order=True)
    page = opened(result, "audit")
    press(page, "ArrowRight", "Enter", "2")
    type_value(page, "r")
    press(page, "Enter", "n", "1", "Enter", "Enter")
    page.reload()
    assert texts(page, ".handover > p") == [
        "So far you have confirmed 1 of 4 questions.",
        "1 label will join the sheet once this item is done.",
    ]
    sheet = downloaded(page, tmp_path)
    assert pl.read_csv(sheet)["identity"].equals(result.audit(2)["identity"])
    promised = sfvjax.aggregate(table, train_gold=sheet, decision=Precision(0.5, confidence=0.5), **options)
    labels = {(entity, value): label for entity, value, label in promised.held_out["entity", "value", "label"].rows()}
    assert labels == {(entity, value): entity == first for entity in (first, second) for value in "xpq"}
    assert result.score(sheet)["answers"] == 4


def test_the_audits_command_trains_on_it(opened, tmp_path):
    command("run", "data.entities=12", "review.audit=1", "out=out", cwd=tmp_path)
    page = opened(fragment="audit")
    assert page.title().startswith("Simulated claims")
    press(page, *["Enter"] * len(pl.read_csv(tmp_path / "out/audit.csv")))
    assert run_the_next_command(page, tmp_path)[-1].startswith("train.gold=audit-")
    assert pl.read_csv(tmp_path / "out/sources.csv")["precision_low"].count() > 0


def test_work_outlasts_another_method_and_stays_with_its_claims(opened):
    press(opened(sfvjax.aggregate(BIRTHS, **BY_CONFIDENCE), "review"), "n")
    other_tab = opened(sfvjax.aggregate(BIRTHS), "answers")
    assert texts(other_tab, ".handover button") == ["Download 1 correction"]
    press(opened(fragment="review"), "n")
    expect(shown(other_tab, ".handover button")).to_have_text("Download 2 corrections")
    assert texts(opened(sfvjax.aggregate(BIRTHS.tail(-1)), "answers"), ".handover button") == []


def test_the_command_still_names_the_download_after_a_reload(opened, tmp_path):
    page = opened(sfvjax.aggregate(BIRTHS, **BY_CONFIDENCE), "review")
    press(page, "n", "n", "n")
    sheet = downloaded(page, tmp_path)
    page.reload()
    expect(shown(page, "pre")).to_contain_text(sheet.name)


def test_a_source_with_any_name_leads_to_its_slots(opened):
    page = opened(sfvjax.aggregate([{"source": text, "entity": k, "value": "x"} for k, text in enumerate(HOSTILE)]))
    for place in range(len(HOSTILE)):
        page.locator("nav").get_by_text("Sources").click()
        link = shown(page, "tbody a").nth(place)
        entity = str(HOSTILE.index(link.text_content()))
        link.click()
        expect(shown(page, ".subject b")).to_have_text([entity])


def test_a_browser_that_stores_nothing_says_so(opened):
    page = opened(sfvjax.aggregate(BIRTHS), "review")
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error(); }; }")
    press(page, "n")
    expect(shown(page, ".notice")).to_contain_text("not saving your work")
    assert texts(page, ".handover button") == ["Download 1 correction"]


HOSTILE = [
    '"></title></script><!--<script><img src=x onerror=alert(1)>{{7*7}}&lt;',
    '=HYPERLINK("x");@a\t-b',
    "'=1",
    "(none)",
    "(yes)",
    "a | b\\|c\\",
    "two\nlines\u2028more",
    "__proto__",
    "100% #q=1&show=x SHEET $&",
    "\u202eevil \N{GRINNING FACE}",
    "w" * 300,
]


@pytest.mark.parametrize("is_list", [False, True])
def test_hostile_text_stays_text_all_the_way_round(opened, tmp_path, is_list):
    rows = [dict.fromkeys(("source", "entity", "slot", "value", "provenance"), text) for text in HOSTILE]
    options = {"preset": "paper", "list_slots": HOSTILE * is_list}
    result = sfvjax.aggregate(rows, context=[{"entity": text, HOSTILE[0]: text} for text in HOSTILE], **options)
    page = opened(result, "review", phone=True, gold=pl.DataFrame(rows).select("entity", "slot", "value"))
    seen = []
    for _ in HOSTILE:
        own = {shown(page, part).text_content() for part in ("h2 b", ".name", ".facts dd", ".claims a")}
        seen.extend(own)
        assert fits_the_screen(page)
        press(page, "Enter")
    assert sorted(seen) == sorted(HOSTILE)

    sheet = downloaded(page, tmp_path)
    header, *cells = csv.reader(io.StringIO(sheet.read_text(encoding="utf-8-sig")))
    cells = pl.DataFrame(cells, header, orient="row")
    assert cells.equals(guard_formulas(unguard_formulas(cells)))
    answers = sfvjax.aggregate(rows, corrections=sheet, **options).answers
    assert corrections_in(answers) == {(text, text) for text in HOSTILE}

    for text in HOSTILE:
        page.goto(f"{page.url.partition('#')[0]}#q={quote(text)}")
        expect(shown(page, ".result")).to_have_count(1)
        shown(page, ".rule a").first.click()
        expect(shown(page, ".subject b")).to_have_js_property("textContent", text)
    for view in ("Summary", "Sources", "Answers"):
        page.locator("nav").get_by_text(view).tap()
        assert fits_the_screen(page)
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 2


def test_a_result_with_nothing_in_it_opens(opened):
    page = opened(sfvjax.aggregate_spans({"a": [["O"]]}))
    for view, words in {
        "Answers": "Nothing matches.",
        "Review": "nothing to check",
        "Audit": "nothing to check",
    }.items():
        page.locator("nav").get_by_text(view).click()
        expect(shown(page, ".nothing")).to_contain_text(words)
