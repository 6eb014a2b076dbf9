"""Plans on simulated pools, replayed on entities outside their pilots."""

import asyncio
import json
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np
import polars as pl
import pytest
from panels import quiz
from polars.testing import assert_frame_equal
from support import ROOT, command

import sfvjax
from sfvjax.errors import InputError, SettingError
from sfvjax.notes import Kind

REPLY = ["entity", "slot", "source"]
PANEL = quiz([0.85, 0.85, 0.97], labels=20, items=1200, is_open=True)
COSTS = {"s00": 1, "s01": 1, "s02": 20}
IN_PILOT = pl.col("entity") < "e00400"
PILOT, LATER = PANEL.claims.filter(IN_PILOT), PANEL.claims.filter(~IN_PILOT)
SMALL = PILOT.filter(pl.col("entity") < "e00040")


@pytest.fixture(scope="module")
def plan():
    return sfvjax.plan_queries(PILOT, COSTS, budget=9)


def in_rounds(plan, claims, **options):
    """The rows of all the calls that the plan makes. A source with no further row fails."""
    waiting = claims.with_columns(turn=pl.int_range(pl.len()).over(REPLY))
    rows, context = waiting.clear(), options.get("context", claims.select("entity").unique())
    while len(calls := plan.next_sources(rows.drop("turn"), context=context).select(REPLY)):
        calls = calls.join(rows.group_by(REPLY).agg(turn=pl.len().cast(int)), on=REPLY, how="left").fill_null(0)
        rows = pl.concat([rows, calls.join(waiting, on=[*REPLY, "turn"], how="left")], how="diagonal")
    return rows.drop("turn")


def cost_and_accuracy(plan, claims, gold, **options):
    rows, slots = in_rounds(plan, claims, **options), claims.n_unique(["entity", "slot"])
    right = plan.apply(rows, **options).answers.join(gold, on=["entity", "slot", "value"], how="semi")
    return sum(plan.costs[source] for source in rows["source"]) / slots, len(right) / slots


def said(**values):
    return [{"source": source, "entity": "new", "slot": "q0", "value": value} for source, value in values.items()]


def chosen(plan):
    return plan.frontier.row(by_predicate=pl.col("chosen"), named=True)


def test_it_costs_and_scores_as_the_obvious_cascade_does(plan):
    first, second, dear = PANEL.answers[:, 400:]
    cost, accuracy = cost_and_accuracy(plan, LATER, PANEL.gold)
    assert cost == pytest.approx(2 + 20 * (first != second).mean())
    assert accuracy == pytest.approx((np.where(first == second, first, dear) == PANEL.truth[400:]).mean())


def test_without_labels_it_says_what_it_aims_at(plan):
    assert [note.kind for note in plan.notes if "whole pool" in note] == [Kind.FALLBACK]
    assert plan.frontier["basis"].unique().to_list() == ["pool"]
    assert "agreement with the whole pool" in repr(plan)


def test_with_labels_it_aims_at_the_truth_and_not_at_the_pool():
    wrong = quiz([0.6], labels=20, items=1200, is_open=True).answers
    noise = np.random.default_rng(1).random((3, 1200)) < 0.1
    panel = PANEL._replace(answers=np.vstack([PANEL.answers[2:], np.where(noise, 20 + np.arange(3)[:, None], wrong)]))
    claims, costs = panel.claims, {"s00": 2, "s01": 1, "s02": 1, "s03": 1}
    plan = sfvjax.plan_queries(claims.filter(IN_PILOT), costs, 2, train_gold=panel.gold.head(100))
    assert cost_and_accuracy(plan, claims.filter(~IN_PILOT), panel.gold) == (2, pytest.approx(0.97, abs=0.02))
    assert any("'s00' alone did as well" in note for note in plan.notes)

    alone = plan.frontier.filter(kind="source").sort("sources")
    assert alone["accuracy"].to_list() == pytest.approx((panel.answers == panel.truth)[:, :100].mean(axis=1).tolist())
    assert (alone["accuracy_high"] - alone["accuracy_low"]).min() > 0.05  # That of 100 labels, and not of 400 slots.


def test_a_lucky_mixture_does_not_displace_a_source_that_is_far_ahead():
    """The cheap sources share some errors, too few of which show in a small pilot."""
    panel = quiz([0.85] * 4 + [0.96], labels=4, items=1000)
    panel.answers[:4, ::11] = (panel.truth[::11] + 1) % 4
    pilot, costs = panel.claims.filter(pl.col("entity") < "e00040"), {"s00": 1, "s01": 1, "s02": 2, "s03": 2, "s04": 10}
    plan = sfvjax.plan_queries(pilot, costs, 10, train_gold=panel.gold.head(40))
    assert chosen(plan)["sources"] == ["s04"]
    assert plan.next_source(said(s04=None)) is not None


def test_a_sure_reply_settles_a_slot():
    is_right = PANEL.answers == PANEL.truth
    confidence = np.where(is_right, 0.6, 0.1) + 0.4 * np.random.default_rng(0).random(is_right.shape)
    claims = PANEL.claims.with_columns(confidence=confidence.ravel())
    plan = sfvjax.plan_queries(claims.filter(IN_PILOT), COSTS, budget=2.2)
    cost, accuracy = cost_and_accuracy(plan, claims.filter(~IN_PILOT), PANEL.gold)
    assert cost <= 2.2 * 1.1
    assert accuracy > 0.97


def test_the_frontier_is_measured_on_entities_that_nothing_was_fitted_on():
    """The best of many guessers looks good on the entities that it was picked on."""
    panel = quiz([0.5] * 7, items=40)
    costs = {f"s{number:02}": 1 for number in range(7)}
    labels = panel.gold.with_columns(
        value=pl.Series([f"v{bit}" for bit in np.random.default_rng(5).integers(2, size=40)])
    )
    plan = sfvjax.plan_queries(panel.claims, costs, 7, train_gold=labels)
    assert chosen(plan)["accuracy_low"] < 0.5 < chosen(plan)["accuracy_high"]
    assert chosen(plan)["accuracy"] < cost_and_accuracy(plan, panel.claims, labels)[1] - 0.1


def test_the_frontier_has_plans_subsets_and_sources(plan):
    frontier = plan.frontier
    assert frontier.filter(kind="source")["cost"].to_list() == [1, 1, 20]
    assert frontier.select(pl.col("accuracy").is_between("accuracy_low", "accuracy_high").all()).item()
    assert frontier.select((pl.col("cost") <= 1.1 * pl.col("budget")).all()).item()
    assert chosen(plan)["accuracy"] > frontier.filter(pl.col("cost") <= 9, kind="subset")["accuracy"].max() + 0.05


def test_a_target_accuracy_takes_the_lowest_budget_that_reaches_it():
    plan = sfvjax.plan_queries(PILOT, COSTS, accuracy=0.97)
    cheaper = plan.frontier.filter(pl.col("budget") < chosen(plan)["budget"], kind="plan")
    assert cheaper["accuracy"].max() < 0.97 <= chosen(plan)["accuracy"]
    assert cost_and_accuracy(plan, LATER, PANEL.gold)[0] < 10
    with pytest.raises(SettingError, match=r"No plan reached an accuracy of 1 .* best had 0\.9"):
        sfvjax.plan_queries(PILOT, COSTS, accuracy=1, train_gold=PANEL.gold.head(400))


@pytest.mark.parametrize("nothing", [{"value": None}, {"value": ""}, {"value": float("nan")}, {"value": []}, {}])
def test_it_goes_on_after_failed_calls_and_ends(nothing):
    plan, rows = sfvjax.plan_queries(SMALL, COSTS, budget=1), []
    while (source := plan.next_source(rows)) is not None:
        rows.append({"source": source, "entity": "new", **nothing})
    assert sorted(row["source"] for row in rows) == list(COSTS)
    assert plan.apply(rows).answers.is_empty()
    assert plan.next_source([*rows[:1], rows[1] | {"value": "x"}]) is None


def test_failures_in_the_pilot_are_paid_for_in_the_budget():
    claims = PANEL.claims.with_columns(
        value=pl.when(pl.Series(np.random.default_rng(0).random(3600) > 0.3)).then("value")
    )
    for budget in (1, 4, 12):
        plan = sfvjax.plan_queries(claims.filter(IN_PILOT), COSTS, budget)
        assert cost_and_accuracy(plan, claims.filter(~IN_PILOT), PANEL.gold)[0] <= 1.1 * budget
        assert any("after a failed one" in note for note in plan.notes) == (budget == 1)


def test_a_value_that_means_no_answer_is_a_failed_call():
    plan = sfvjax.plan_queries(SMALL, COSTS, budget=1, no_answer=["n/a"])
    first = plan.next_source([])
    assert plan.next_source(said(**{first: "x"})) is None
    assert plan.next_source(said(**{first: "n/a"})) not in (None, first)


def test_a_source_that_is_not_asked_is_not_taken_to_be_silent():
    panel = PANEL._replace(slots=4)
    claims = panel.claims.sample(fraction=0.97, seed=0)
    plan = sfvjax.plan_queries(claims.filter(pl.col("entity") < "e00100"), COSTS, budget=10)
    rows = in_rounds(plan, claims.filter(pl.col("entity") >= "e00100"))
    answers = plan.apply(rows).answers
    assert len(answers.join(panel.gold, on=["entity", "slot", "value"])) > 0.95 * 800
    assert answers["probability"].mean() > 0.75


def test_free_text_is_compared_by_meaning_and_a_refusal_is_no_answer():
    towns = ["Paris", "Rome", "Oslo", "Bern", "Cairo", "Lima", "Quito", "Delhi", "Tokyo", "Accra"]
    styles = ["I believe that it is {}.", "The answer is {}.", "It is {}."]
    panel = quiz([0.8, 0.8, 0.97], labels=10, items=100)
    pilot = [
        {"source": f"s{source:02}", "entity": entity, "slot": "q0", "value": styles[source].format(towns[town])}
        for (source, entity), town in np.ndenumerate(panel.answers)
    ]
    context = [{"entity": entity, "question": "Which town is it?"} for entity in (*range(100), "new")]
    plan = sfvjax.plan_queries(pilot, COSTS, budget=14, types={"q0": "text"}, context=context)
    assert plan.next_source(said(s00="It is Oslo.", s01="The answer is **Oslo**!"), context=context) is None
    assert plan.next_source(said(s00="It is Oslo.", s01="It is Rome.")) == "s02"
    assert plan.next_source(said(s00="Sorry, I don't know.", s01="I cannot answer that.")) == "s02"


@pytest.fixture(scope="module")
def drawn():
    """Sixteen draws from one source, on questions of all difficulties; and a plan for a third of the draws."""
    rng = np.random.default_rng(0)
    is_right = rng.random((300, 16)) < rng.beta(2, 0.6, (300, 1))
    entity, sample = np.indices(is_right.shape).reshape(2, -1)
    answer = np.where(is_right, 0, rng.integers(1, 4, is_right.shape)).ravel()
    columns = {"entity": [f"e{k:05}" for k in entity], "value": 4 * entity + answer, "sample": sample}
    claims = pl.DataFrame(columns).cast(pl.String).with_columns(source=pl.lit("model"), slot=pl.lit("q0"))
    is_pilot = pl.col("entity") < "e00100"
    return sfvjax.plan_queries(claims.filter(is_pilot), {"model": 1}, budget=5), claims.filter(~is_pilot)


def test_self_consistency_stops_early(drawn):
    plan, later = drawn
    votes = later.group_by("entity", "slot", "value").len()
    majorities = votes.filter(pl.col("len") == pl.col("len").max().over("entity"))
    cost, agreement = cost_and_accuracy(plan, later, majorities)
    first_five = plan.apply(later.filter(pl.col("sample").cast(int) < 5)).answers
    assert cost <= 5.5
    assert agreement > len(first_five.join(majorities, on=["entity", "value"])) / 200 + 0.02


@pytest.mark.parametrize(("answer", "calls"), [(lambda k: "same", range(2, 6)), (lambda k: k % 2, range(6, 17))])
def test_draws_need_no_sample_and_go_on_while_they_are_close(drawn, answer, calls):
    plan, rows = drawn[0], []
    while plan.next_source(rows):
        rows.append({"source": "model", "entity": "new", "value": answer(len(rows))})
    assert len(rows) in calls
    numbered = [row | {"sample": number} for number, row in enumerate(rows)]
    assert_frame_equal(plan.apply(rows).answers, plan.apply(numbered).answers)


@pytest.mark.parametrize("second", ["x", "y"])
def test_calls_that_share_a_sample_are_refused(drawn, second):
    rows = [{"source": "model", "entity": "new", "value": value, "sample": 0} for value in ("x", second)]
    with pytest.raises(InputError, match="a sample of its own"):
        drawn[0].next_source(rows)


def test_the_order_of_the_rows_and_the_names_of_the_sources_do_not_matter(plan):
    names = {"s00": "c", "s01": "b", "s02": "a"}
    shuffled = PILOT.sample(fraction=1, shuffle=True, seed=1).with_columns(pl.col("source").replace(names))
    other = sfvjax.plan_queries(shuffled, {names[source]: cost for source, cost in COSTS.items()}, budget=9)
    assert chosen(other) == chosen(plan) | {"sources": [names[source] for source in chosen(plan)["sources"]]}


def test_the_unit_of_the_costs_does_not_matter(plan):
    tiny = sfvjax.plan_queries(PILOT, {source: cost / 3e12 for source, cost in COSTS.items()}, budget=3e-12)
    assert (chosen(tiny)["sources"], chosen(tiny)["accuracy"]) == (chosen(plan)["sources"], chosen(plan)["accuracy"])


def test_a_free_source_is_asked_first(tmp_path):
    plan = sfvjax.plan_queries(SMALL, COSTS | {"s01": 0}, budget=0)
    assert plan.next_source([]) == "s01"
    plan.apply(SMALL).write(tmp_path, frontier=plan.frontier)
    assert "nan" not in (tmp_path / "report.html").read_text().partition('id="plan"')[2].partition("</svg>")[0]


def test_a_large_pool_is_searched_with_few_sets_of_calls(monkeypatch):
    from sfvjax.analysis.plans import search

    played, panel = [], quiz([0.5] * 17 + [0.85, 0.85, 0.97], labels=20, items=100, is_open=True)
    monkeypatch.setattr(
        search, "frontier", lambda costs, points, real=search.frontier: played.append(points) or real(costs, points)
    )
    costs = {f"s{number:02}": cost for number, cost in enumerate([2] * 17 + [1, 1, 20])}
    plan = sfvjax.plan_queries(panel.claims, costs, budget=10)
    assert set(chosen(plan)["sources"][:2]) == {"s17", "s18"}
    assert max(len(points.__self__._rehearsal.outcomes) for points in played) < 1000


def test_a_saved_plan_is_the_same_plan(plan, tmp_path):
    plan.save(path := tmp_path / "plan.json")
    loaded = sfvjax.load_plan(path)
    assert loaded.to_json() == path.read_text()
    assert (loaded.notes, loaded.notes[-1].kind, repr(loaded)) == (plan.notes, plan.notes[-1].kind, repr(plan))
    assert_frame_equal(loaded.frontier, plan.frontier)
    assert_frame_equal(in_rounds(loaded, LATER), in_rounds(plan, LATER), check_row_order=False)

    plan.model.save(model := tmp_path / "model.json")
    with pytest.raises(SettingError, match="is not a plan"):
        plan.save(model)
    with pytest.raises(InputError, match="not an sfvjax plan"):
        sfvjax.load_plan(model)


def test_a_plan_of_format_1_still_makes_its_calls():
    stored = Path(__file__).parent / "stored" / "format_1"
    plan = sfvjax.load_plan(stored / "plan.json")
    assert plan.next_sources(stored / "replies.csv").rows() == pl.read_csv(stored / "next.csv").rows()


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda content: content.pop("policy"), "damaged"),
        (lambda content: content["policy"]["thresholds"].pop(), "damaged"),
        (lambda content: content["policy"]["thresholds"].__setitem__(-1, 1), "damaged"),
        (lambda content: content["costs"].pop("s02"), "no known cost"),
        (lambda content: content["frontier"].clear(), "damaged"),
        (lambda content: content.update(version=2), "Upgrade"),
        (lambda content: content["model"]["loss"].update(type="os.system"), "unknown type"),
        (lambda content: content["model"]["evidence"]["fitted"]["lone"]["slope"].pop(), "damaged"),
    ],
)
def test_a_damaged_plan_is_refused(plan, save, damage, words):
    damage(content := json.loads(plan.to_json()))
    with pytest.raises(InputError, match=words):
        sfvjax.load_plan(save(json.dumps(content), "plan.json"))


def test_threads_share_a_plan_and_nothing_is_compiled_after_the_first_call(plan, save, caplog):
    loaded = sfvjax.load_plan(save(plan.to_json(), "plan.json"))
    so_far = LATER.filter(pl.col("source") != "s02", pl.col("entity") < "e00430").sort("entity")
    loaded.next_source([])
    with jax.log_compiles(), ThreadPoolExecutor(4) as pool:
        requests = [own.to_dicts() for own in so_far.partition_by("entity")]
        one_by_one = list(map(loaded.next_source, requests))
        assert list(pool.map(loaded.next_source, requests)) == one_by_one
    assert "Compiling" not in caplog.text
    assert Counter(one_by_one) == {"s02": len(in_a_batch := plan.next_sources(so_far)), None: 30 - len(in_a_batch)}


def test_the_guides_loops_run_on_recorded_replies(plan):
    recorded = LATER.filter(pl.col("entity") < "e00415").sample(fraction=0.8, seed=0)
    replies = {(source, entity): value for entity, source, value in recorded["entity", "source", "value"].rows()}
    guide = (ROOT / "docs" / "plans.md").read_text(encoding="utf-8")
    names = {"plan": plan, "asyncio": asyncio, "ask": lambda source, question: replies.get((source, question))}
    exec("\n".join(re.findall(r"^(?:async )?def (?!ask\().*\n(?:    .*\n)+", guide, re.M)), names)

    questions, expected = recorded["entity"].unique().sort(), in_rounds(plan, recorded)
    rows = [row for question in questions for row in names["replies_to"](question)]
    assert_frame_equal(pl.DataFrame(rows), expected["source", "entity", "value"], check_row_order=False)
    assert expected["value"].has_nulls()
    assert_frame_equal(asyncio.run(names["answer_all"](questions)), plan.apply(expected).answers)


@pytest.mark.parametrize(
    ("pilot", "options", "error", "words"),
    [
        (SMALL, {"budget": 0.5}, SettingError, "even one call to 's00' costs 1"),
        (SMALL, {"budget": None}, SettingError, "either `budget` or `accuracy`"),
        (SMALL, {"accuracy": 0.9}, SettingError, "either `budget` or `accuracy`"),
        (SMALL, {"budget": float("nan")}, SettingError, "budget"),
        (SMALL, {"costs": {"s00": 1}}, SettingError, "no cost for 's01'"),
        (SMALL, {"list_slots": ["q0"]}, SettingError, "slots with one answer"),
        (SMALL, {"constraints": ["exclusion"]}, SettingError, "takes no `constraints`"),
        (SMALL, {"decision": sfvjax.decide.Precision(confidence=0.9)}, SettingError, "does not hold for a plan"),
        (SMALL, {"train_gold": PANEL.gold.head(9)}, InputError, "10 entities with labels"),
        (SMALL.filter(pl.col("entity") < "e00009"), {}, InputError, "at least 10 entities"),
        (SMALL.gather_every(3), {}, InputError, "For a crowd"),
        (
            SMALL.with_columns(value=np.random.default_rng(0).normal(50, 1, 120)),
            {"types": {"q0": "number"}},
            SettingError,
            "tolerance",
        ),
        ({"s00": [{"id": 1, "a": 1}]}, {"shape": "records"}, SettingError, "not for Records"),
    ],
)
def test_what_cannot_be_planned_is_refused(pilot, options, error, words):
    with pytest.raises(error, match=words):
        sfvjax.plan_queries(pilot, **{"costs": COSTS, "budget": 5, **options})


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [
        (LATER.head(2), {}, "to 2 slots"),
        ([said(s00="x")[0] | {"slot": "other"}], {}, "no slot 'other'"),
        ([*said(s00="x"), {"entity": "new", "slot": "q0", "value": None}], {}, "has no source"),
        (said(s00="x"), {"loss": "huber"}, "takes no `loss`"),
    ],
)
def test_replies_that_it_cannot_follow_are_refused(plan, rows, options, words):
    with pytest.raises((InputError, SettingError), match=words):
        plan.next_source(rows, **options)


def test_rounds_from_the_command_line(tmp_path, save):
    hostile = {"s00": "<b>=cheap", "s01": "s01", "s02": "s02"}
    claims = PANEL.claims.select("entity", "value", model=pl.col("source").replace(hostile))
    claims.filter(IN_PILOT).write_csv(tmp_path / "pilot.csv")
    save("source,cost\n<b>=cheap,1\ns01,1\ns02,20\n", "costs.csv")
    save("entity,question\n" + "".join(f"e{k:05},=1+{k}\n" for k in range(400, 420)), "questions.csv")

    def run(*keys):
        return command("run", "data.columns.source=model", *keys, cwd=tmp_path)

    done = run("data.path=pilot.csv", "costs=costs.csv", "plan.budget=9", "out=planned")
    assert "A plan of up to 3 calls" in done.stdout, done.stderr
    report = (tmp_path / "planned/report.html").read_text()
    assert "Agreement with the whole pool against cost" in report
    assert "<b>=cheap" not in report
    assert pl.read_csv(tmp_path / "planned/frontier.csv").filter("chosen")["budget"].to_list() == [9]

    following, rows = ["plan.path=planned/plan.json", "data.context=questions.csv", "out=round"], claims.clear()
    for _ in range(3):
        done = run(*following, *(["data.path=replies.csv"] if len(rows) else []))
        assert "for the next round" in done.stdout, done.stderr
        calls = pl.read_ndjson(tmp_path / "round/next.jsonl")
        assert calls["question"].str.starts_with("=").all()
        assert pl.read_csv(tmp_path / "round/next.csv")["question"].str.starts_with("'=").all()
        rows = pl.concat(
            [rows, claims.join(calls, left_on=["entity", "model"], right_on=["entity", "source"], how="semi")]
        )
        rows.write_csv(tmp_path / "replies.csv")
    assert "Every slot is settled" in run(*following, "data.path=replies.csv").stdout
    first, second, dear = PANEL.answers[:, 400:420]
    assert len(rows) == 40 + (first != second).sum()
    expected = [f"v{value}-{400 + k}" for k, value in enumerate(np.where(first == second, first, dear))]
    assert pl.read_csv(tmp_path / "round/answers.csv")["value"].to_list() == expected

    saved = (tmp_path / "planned/plan.json").read_text()
    assert run("plan.path=planned/plan.json", "data.path=replies.csv", "out=planned").returncode == 0
    assert (tmp_path / "planned/plan.json").read_text() == saved

    assert "leave out train.gold" in run(*following, "train.gold=pilot.csv").stderr
    assert "review.audit needs the replies so far" in run(*following, "review.audit=3").stderr
    assert "needs each source's cost" in run("data.path=pilot.csv", "plan.budget=9", "out=other").stderr
    assert "does not take plan.budget" in run("data.path=pilot.csv", "plan.budget=9", "engine=dask", "out=other").stderr
