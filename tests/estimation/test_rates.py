"""`Result.rate`, `mean` and `win_rate`, on simulated juries."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from panels import confused, quiz
from polars.testing import assert_frame_equal
from support import claims, command, gold

import sfvjax
from sfvjax.errors import InputError, SettingError, SfvjaxWarning
from sfvjax.factors import BUILT_IN

# The judges pass half of what should fail, so their average is far too high.
LENIENT = confused(np.array([[[0.5, 0.5], [0.02, 0.98]]] * 3), [0.6, 0.4], items=600)
SYSTEMS = LENIENT.gold.select("entity", system=pl.format("s{}", pl.int_range(pl.len()) % 3 * 5))


@cache
def jury():
    return sfvjax.aggregate(LENIENT.claims, context=SYSTEMS)


def rows(said, slot="q", sources="ab"):
    """Unanimous claims, for the entities 0, 1 and so on."""
    return [{"source": s, "entity": k, "slot": slot, "value": value} for s in sources for k, value in enumerate(said)]


def labels(said, slot="q"):
    return pl.DataFrame({"entity": range(len(said)), "slot": slot, "value": list(said)})


def test_labels_remove_the_judges_bias():
    truth, alone = LENIENT.truth.mean(), jury().rate("v1")
    assert alone.drop("estimate").row(0) == (None, None, 0)
    assert alone["estimate"].item() > truth + 0.15
    found = pl.concat(jury().rate("v1", gold=LENIENT.gold.sample(60, seed=seed)) for seed in range(40))
    assert found.select(pl.lit(truth).is_between("low", "high").mean()).item() >= 0.9
    assert found["estimate"].mean() == pytest.approx(truth, abs=0.025)
    assert found["labelled"].unique().to_list() == [60]


@pytest.mark.parametrize("sample", [None, LENIENT.gold.head(50)])
def test_the_rates_of_two_classes_mirror_each_other(sample):
    (estimate, low, high, _), other = (jury().rate(value, gold=sample).row(0) for value in ("v0", "v1"))
    assert other[0] == pytest.approx(1 - estimate, abs=1e-6)
    assert sample is None or other[1:3] == pytest.approx((1 - high, 1 - low), abs=1e-6)


def test_a_lower_confidence_is_narrower():
    wide, narrow = (jury().rate("v1", gold=LENIENT.gold.head(50), confidence=c).row(0) for c in (0.99, 0.8))
    assert wide[1] < narrow[1] < narrow[2] < wide[2]


def test_each_group_has_a_row_whatever_its_labels():
    context = SYSTEMS.head(590).rename({"system": "Group"})  # Claims have a column of that name.
    sample = pl.concat([LENIENT.gold.gather_every(3).head(40), LENIENT.gold[1]])
    result = sfvjax.aggregate(LENIENT.claims, context=context)
    found = result.rate("v1", by="group", gold=sample, against="s0", width=0.3)
    assert found.select("group", "labelled").rows() == [("s0", 40), ("s5", 1), ("s10", 0), (None, 0)]
    assert found["low"].is_null().to_list() == [False, False, True, True]
    assert found["difference_low"].is_null().to_list() == [True, False, True, True]
    assert found["difference"].to_numpy() == pytest.approx((found["estimate"] - found["estimate"][0]).to_numpy())
    assert found["high"][1] - found["low"][1] > 0.6
    assert (
        found["estimate"][2] < result.rate("v1", by="group")["estimate"][2] - 0.1
    )  # The others' labels show the bias.
    assert found["more_labels"][0] == 0 < found["more_labels"][2]


def test_the_order_of_the_rows_does_not_matter():
    shuffled = [
        table.sample(fraction=1, shuffle=True, seed=1) for table in (LENIENT.claims, SYSTEMS, LENIENT.gold[:90])
    ]
    found = sfvjax.aggregate(shuffled[0], context=shuffled[1]).rate("v1", by="system", gold=shuffled[2], against="s5")
    assert_frame_equal(found, jury().rate("v1", by="system", gold=LENIENT.gold[:90], against="s5"))


@pytest.mark.parametrize(("said", "true", "asked"), [("Yes.", "yes", "YES"), ("true", "True", True), ("1.0", "1", 1)])
def test_a_value_is_found_in_any_spelling(said, true, asked):
    result = sfvjax.aggregate(rows([said, "no", "no", "no"] * 10))
    assert result.rate(asked, gold=labels([true, "no", "no", "no"] * 10))["estimate"].item() == 0.25


@pytest.mark.parametrize("kind", [None, "final"])
def test_raw_verdicts_are_counted_and_agree(kind):
    styles = {
        "a": (
            "Yes, the answer is correct because it names the city.",
            "No, the answer is wrong since the year differs.",
        ),
        "b": ("**Yes**", "No."),
        "c": ("It matches the reference.\nVerdict: yes", "It is another person.\n**Verdict:** no"),
        "d": ("Yes. The candidate answer is factually accurate.", "No. The candidate answer is not correct."),
    }
    said = [row for source, (yes, no) in styles.items() for row in rows([yes, yes, yes, no] * 10, sources=source)]
    result = sfvjax.aggregate(said, types=kind and {"q": kind})
    assert result.values["supporters"].to_list() == [4] * 40
    assert result.agreement["alpha"].item() == 1
    assert result.rate("yes")["estimate"].item() == pytest.approx(0.75, abs=0.05)
    assert result.rate("no", gold=labels(["yes", "yes", "yes", "no"] * 5))["estimate"].item() == pytest.approx(0.25)


def test_a_class_that_only_the_labels_have():
    found = sfvjax.aggregate(rows(["safe"] * 100)).rate("unsafe", gold=labels(["unsafe", *["safe"] * 9] * 3))
    assert found["estimate"].item() == pytest.approx(0.1)


def test_a_sample_of_one_class_leaves_doubt():
    estimate, low, high, _ = sfvjax.aggregate(rows(["yes"] * 200)).rate("yes", gold=labels(["yes"] * 30)).row(0)
    assert (estimate, high) == pytest.approx((1, 1))
    assert low == pytest.approx(0.9, abs=0.01)  # The rule of three.


def test_the_slots_of_an_entity_count_once():
    said, true = ["yes", "no", "yes"] * 30, ["yes", "no", "no"] * 10
    one = sfvjax.aggregate(rows(said), preset="paper").rate("yes", gold=labels(true))
    result = sfvjax.aggregate([row for slot in "pqr" for row in rows(said, slot)], preset="paper")
    sample = pl.concat(labels(true, slot) for slot in "pqr")
    assert_frame_equal(result.rate("yes", gold=sample), one)
    assert_frame_equal(result.rate("yes", by="slot", gold=sample).drop("slot"), pl.concat([one] * 3))


def test_a_rate_in_lists_and_in_records():
    tags = rows(["x"] * 40, "tags") + rows(["y"] * 10, "tags")
    true = pl.concat([labels(["x"] * 40, "tags"), labels(["y"] * 8, "tags")])
    assert sfvjax.aggregate(tags, list_slots=["tags"]).rate("y", gold=true)["estimate"].item() == 0.2
    records = [{"id": k, "passed": k % 4 > 0, "note": f"n{k}"} for k in range(40)]
    found = sfvjax.aggregate_records({"a": records, "b": records}).rate(True, "passed", gold=records)
    assert found.select("estimate", "labelled").row(0) == (0.75, 40)


def test_empty_lists_and_fields_count_in_a_rate():
    """The sources miss half of the spam. The lines are items, which have neither field."""

    def records(every):
        fields = [{"tags": ["spam"] * (k % every == 0), "urgent": k % 4 == 0 or None} for k in range(200)]
        return [{"id": k, "name": f"n{k}", "lines": [{"text": f"t{k}"}], **own} for k, own in enumerate(fields)]

    result, true = sfvjax.aggregate_records({"a": records(10), "b": records(10)}), records(5)[:60]
    assert result.rate("spam", "tags")["estimate"].item() == pytest.approx(0.1, abs=0.02)
    assert result.rate("spam", "tags", gold=true).select("estimate", "labelled").row(0) == (pytest.approx(0.2), 60)
    assert result.rate(True, "urgent", gold=true).select("estimate", "labelled").row(0) == (pytest.approx(0.25), 60)


def test_a_table_of_labels_must_have_its_entities_empty_lists():
    result = sfvjax.aggregate(rows(["x"] * 40) + rows(["spam"] * 10, "tags"), list_slots=["tags"])
    assert result.rate("spam", "tags", gold=labels(["spam"] * 10 + [None] * 30, "tags"))["estimate"].item() == 0.25
    with pytest.raises(InputError, match="skip 30 slots that all the sources left empty"):
        result.rate("spam", "tags", gold=result.audit(40).with_columns(verified=pl.lit("(ok)")))


class Memory:
    """Evidence that learns its labels by heart, and knows nothing of any other entity."""

    needs_labels = False

    def fit(self, table):
        return self._recalling([])

    def train(self, model, labelled):
        return self._recalling(labelled.table.candidates.filter(labelled.label == 1).select("entity", "value").rows())

    def _recalling(self, true):
        def terms(claims):
            target = np.array([row in true for row in claims.table.candidates.select("entity", "value").rows()])
            return sfvjax.evidence.Terms(0.1 + 0.8 * target, np.ones(len(target)), np.arange(len(target)))

        return terms


@pytest.mark.parametrize("taught_by", ["train_gold", "corrections"])
def test_what_taught_the_model_counts_through_held_out_predictions(taught_by):
    both = rows(["yes"] * 300, sources="a") + rows(["no"] * 300, sources="b")
    sample = labels(["yes", "yes", "no"] * 20)
    found = sfvjax.aggregate(both, evidence=Memory(), **{taught_by: sample}).rate("yes", gold=sample)
    assert_frame_equal(found, sfvjax.aggregate(both, evidence=Memory()).rate("yes", gold=sample))


def test_training_labels_are_the_sample_only_if_they_belong_to_the_claims():
    sample, options = LENIENT.gold.head(60), {"factors": BUILT_IN[:1]}
    trained = sfvjax.aggregate(LENIENT.claims, train_gold=sample, **options)
    assert_frame_equal(trained.rate("v1"), trained.rate("v1", gold=sample))
    assert trained.rate("v1")["low"].item() < LENIENT.truth.mean() < trained.rate("v1")["high"].item()
    others = sfvjax.aggregate(quiz([0.9] * 3).claims, train_claims=LENIENT.claims, train_gold=sample, **options)
    assert others.rate("v1").select("low", "labelled").row(0) == (None, 0)


def test_corrections_never_count_and_an_audit_does_not_avoid_them():
    failed, sample = LENIENT.gold.filter(value="v0").head(150), LENIENT.gold.head(80)
    plain, corrected = (sfvjax.aggregate(LENIENT.claims, preset="paper", corrections=each) for each in (None, failed))
    assert_frame_equal(corrected.rate("v1"), plain.rate("v1"))
    assert_frame_equal(corrected.rate("v1", gold=sample), plain.rate("v1", gold=sample))
    assert corrected.audit(50)["entity"].equals(plain.audit(50)["entity"])
    with pytest.raises(InputError, match="review"):
        plain.rate("v1", gold=plain.review().with_columns(correction=pl.lit("v0")))


def test_an_audit_is_a_sample_unless_it_has_gaps():
    sheet = jury().audit(40)
    assert jury().rate("v1", gold=sheet.with_columns(verified=pl.lit("(ok)")))["labelled"].item() == 40
    with pytest.raises(InputError, match="needs a random sample"):
        jury().rate("v1", gold=sheet.with_columns(verified=pl.when(answer="v1").then(pl.lit("(ok)"))))


def test_labelled_slots_with_no_claims_are_pointed_out():
    with pytest.warns(SfvjaxWarning, match="2 slots that no source answered"):
        found = sfvjax.aggregate(rows(["yes", "no"] * 4)).rate("yes", gold=labels(["yes", "no"] * 5))
    assert found["labelled"].item() == 8


@pytest.mark.parametrize(
    ("kind", "said", "mean"),
    [
        (None, ["2", "3", "5", "5"], 3.75),
        ("ordinal", ["2", "3", "5", "5"], 3.75),
        ("ordinal:1<2<3<4<5", ["2", "3", "5", "5"], 3.75),
        ("ordinal:bad<fair<good", ["bad", "good", "Good", "fair"], 1.25),
        ("money", ["$2", "3 USD", "$5.00", "$5"], 3.75),
        ("final", ["So the answer is 2.", "So the answer is 3.", "Answer: 5", "Answer: 5"], 3.75),
    ],
)
def test_the_mean_of_each_kind_of_number(kind, said, mean):
    result = sfvjax.aggregate(rows(said * 25), types=kind and {"q": kind})
    assert result.mean()["estimate"].item() == pytest.approx(mean)
    estimate, low, high, _ = result.mean(gold=labels(said * 10)).row(0)
    assert low < estimate == pytest.approx(mean)
    assert estimate < high


def test_ratings_that_are_all_the_same_need_their_scale():
    said, true = rows(["5"] * 100), labels(["5"] * 30)
    assert sfvjax.aggregate(said).mean(gold=true).row(0) == (5, None, None, 30)
    assert sfvjax.aggregate(said, types={"q": "ordinal:1<2<3<4<5"}).mean(gold=true)["low"].item() < 4.7


def test_one_wild_number_does_not_move_a_mean():
    numbers = [str(1000 + 7 * k) for k in range(100)]
    result = sfvjax.aggregate(rows(numbers, sources="abc") + rows(["9e15", *numbers[1:]], sources="d"))
    assert result.mean()["estimate"].item() == pytest.approx(1346.5)
    assert result.mean(gold=labels(numbers[:9]))["low"].item() is None


def test_a_stray_number_is_no_part_of_a_scale():
    said, true = ["2", "4", "5"] * 50, labels(["2", "4", "4"] * 10)
    stray, clean = (rows(said) + rows([first, *said[1:]], sources="c") for first in ("2024", "2"))
    found, wanted = (sfvjax.aggregate(each).mean(gold=true) for each in (stray, clean))
    assert_frame_equal(found, wanted)


def test_labels_for_one_slot_are_no_sample_of_several():
    said = ["yes", "no"] * 50
    result, sample = sfvjax.aggregate(rows(said, "p") + rows(said, "q")), labels(said[:30], "p")
    with pytest.raises(InputError, match="no slot named 'q'"):
        result.rate("yes", gold=sample)
    assert result.rate("yes", by="slot", gold=sample)["low"].is_null().to_list() == [False, True]


def test_a_mean_is_of_the_slots_that_have_a_number():
    """The judges give 1 where there is nothing to rate."""
    result = sfvjax.aggregate(rows(["1", "3", "5"] * 100))
    assert result.mean(gold=labels([None, "3", "5"] * 20))["estimate"].item() == pytest.approx(4)


def duels(questions=40):
    """`big` beats the others, which tie."""
    pairs = [("big", "mid", "A"), ("small", "big", "B"), ("mid", "small", "tie")] * questions
    context = pl.DataFrame(pairs, ["first", "second", "verdict"], orient="row").with_row_index("entity")
    return context["verdict"].to_list(), context.with_columns(question=pl.col("entity") // 3).drop("verdict")


def test_a_win_rate_counts_both_sides_and_half_of_a_tie():
    verdicts, context = duels()
    result = sfvjax.aggregate(rows(verdicts), context=context)
    found = result.win_rate({"A": "first", "B": "second"}, gold=labels(verdicts[:60]), against="mid")
    assert found.select("system", "labelled").rows() == [("big", 40), ("mid", 40), ("small", 40)]
    assert found["estimate"].to_list() == pytest.approx([1, 0.25, 0.25])
    assert found["difference_low"][0] > 0.5
    assert found["difference_low"][2] < 0 < found["difference_high"][2]


def test_a_difference_is_paired_by_the_question_but_not_by_a_task():
    said = [value for value in ("yes", "no") * 60 for _ in range(2)]
    context = pl.DataFrame({"entity": range(240), "system": ["a", "b"] * 120, "item": np.arange(240) // 2})

    def width(context, **options):
        result = sfvjax.aggregate(rows(["yes"] * 240), context=context)
        found = result.rate("yes", by="system", against="a", gold=labels(said[:120]), **options)
        return found["difference_high"][1] - found["difference_low"][1]

    assert width(context.rename({"item": "question"})) == width(context, paired_by="item") < width(context) / 2
    assert width(context.with_columns(question=pl.lit("Is it right?"))) == width(context)


MIXED = rows(["yes", "no"] * 3) + rows(["$1", "2 EUR", "$3"], "price") + rows(["1", "2", "3"], "size")


@pytest.mark.parametrize(
    ("ask", "error", "words"),
    [
        (lambda r: r.rate("yes"), SettingError, "not clear which to count"),
        (lambda r: r.mean(), SettingError, "not clear which to count"),
        (lambda r: r.rate("yse", "q"), SettingError, "'no', 'yes'"),
        (lambda r: r.rate(None, "q"), SettingError, "must name a value"),
        (lambda r: r.rate("yes", "p"), SettingError, "'p'"),
        (lambda r: r.rate("yes", "q", by="model"), SettingError, "It has 'system', 'low'"),
        (lambda r: r.rate("yes", "q", by="low"), SettingError, "two columns"),
        (lambda r: r.rate("yes", "q", against="a"), SettingError, "compares groups"),
        (lambda r: r.rate("yes", "q", by="system", against="c"), SettingError, "from among 'a', 'b'"),
        (lambda r: r.rate("yes", "q", confidence=95), SettingError, "below 1"),
        (lambda r: r.rate("yes", "q", width=0), SettingError, "above 0"),
        (lambda r: r.rate("yes", "q", gold=gold("9 q yes")), InputError, "cover none"),
        (lambda r: r.rate("yes", "q", gold=labels(["yes"]).vstack(labels([None]))), InputError, "conflicting"),
        (lambda r: r.mean("q"), SettingError, "no one number"),
        (lambda r: r.mean("price"), SettingError, "one unit"),
        (lambda r: r.mean("size", gold=gold("0 size big")), InputError, "cannot read"),
        (lambda r: r.win_rate({"yes": "system"}, "q"), SettingError, "two verdicts"),
        (lambda r: r.write("out", estimates=r.mean("size")), SettingError, "by its title"),
    ],
)
def test_what_is_unclear_is_refused(ask, error, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    context = pl.DataFrame({"entity": range(6), "system": list("ababab"), "low": "x"})
    with pytest.raises(error, match=words):
        ask(sfvjax.aggregate(MIXED, types={"price": "money"}, context=context))


def test_too_many_groups_are_refused():
    context = pl.DataFrame({"entity": range(1001), "name": range(1001)})
    with pytest.raises(SettingError, match="1,001 groups"):
        sfvjax.aggregate(rows(["yes"] * 1001), context=context).rate("yes", by="name")


def test_the_command_writes_and_draws_what_python_gives(tmp_path):
    verdicts, context = duels()
    verdicts = [{"A": "1", "B": "2"}.get(verdict, "1.50") for verdict in verdicts]
    context = context.with_columns(pl.col("first", "second").replace({"mid": "=1+<script>", "big": "007"}))
    tables = {"claims": pl.DataFrame(rows(verdicts)), "items": context, "sample": labels(verdicts[:60])}
    for name, table in tables.items():
        table.write_csv(tmp_path / f"{name}.csv")
    keys = ["win_rate={1:first,2:second}", "gold=sample.csv", "against=007", "confidence=0.9", "width=0.2"]
    inputs = ["data.path=claims.csv", "data.context=items.csv", "out=out"]
    done = command("run", *inputs, *(f"estimate.{key}" for key in keys), cwd=tmp_path)
    assert "Win rate, at 90% confidence" in done.stdout, done.stderr

    result = sfvjax.aggregate(tables["claims"], context=context)
    wanted = result.win_rate({1: "first", 2: "second"}, gold=tables["sample"], against="007", confidence=0.9, width=0.2)
    written = pl.read_csv(tmp_path / "out/estimates.csv", schema_overrides=wanted.schema)
    assert_frame_equal(written.drop("measure", "system"), wanted.drop("system"))
    assert written["system"].to_list() == ["007", "'=1+<script>", "small"]
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "=1+&lt;script&gt;" in page
    assert f"{wanted['low'][1]:.3f} to {wanted['high'][1]:.3f}" in page

    done = command("run", *inputs, "estimate.rate=1.50", "estimate.mean=true", "estimate.by=[first,slot]", cwd=tmp_path)
    assert "With no labels there is no interval" in done.stdout, done.stderr
    written = pl.read_csv(tmp_path / "out/estimates.csv")
    assert written.columns == ["measure", "first", "slot", "estimate", "low", "high", "labelled"]
    assert written["measure"].unique(maintain_order=True).to_list() == ["Rate of '1.50'", "Mean"]


@pytest.mark.parametrize(
    ("keys", "words"),
    [(["estimate.by=system"], "needs estimate.rate"), (["estimate.rate=x", "engine=dask"], "leave out estimate.rate")],
)
def test_a_key_that_cannot_act_is_refused(keys, words, tmp_path):
    claims("a e s x").write_csv(tmp_path / "claims.csv")
    done = command("run", "data.path=claims.csv", *keys, "out=out", cwd=tmp_path)
    assert words in done.stderr
    assert not (tmp_path / "out").exists()
