"""Equations on records and tables: cases with a known answer, and seeded ones against brute force."""

import itertools
import math
import random

import polars as pl
import pytest
from support import claims, command, kinds

import sfvjax
from sfvjax import constraints as c
from sfvjax import testing
from sfvjax.constraints import Equation
from sfvjax.constraints.equations import posterior
from sfvjax.decide import Threshold
from sfvjax.errors import InputError, SettingError, SfvjaxWarning
from sfvjax.fusion.fused import Fused
from sfvjax.notes import Kind

TOTAL, LINE = "total == sum(lines.amount) + tax", "lines.amount == lines.qty * lines.price"


def fuse(records, *rules, **options):
    """One record from each source. A rule may be the text of an equation."""
    sources = {f"s{number}": [{"id": 1, **record}] for number, record in enumerate(records)}
    rules = [Equation(rule) if isinstance(rule, str) else rule for rule in rules]
    if any("lines" in record for record in records):
        options["keys"] = {"lines": "sku"}
    return sfvjax.aggregate_records(sources, constraints=["exclusion", *rules], **options)


def fused(records, *rules, **options):
    (record,) = fuse(records, *rules, **options).records()
    return {name: value for name, value in record.items() if name != "id"}


def by_source(**fields):
    """Records from each field's values. One that is not a tuple is what every source gives."""
    count = max(len(values) for values in fields.values() if isinstance(values, tuple))
    return [{name: own[k] if isinstance(own, tuple) else own for name, own in fields.items()} for k in range(count)]


def lines(*amounts):
    return [{"sku": f"k{number}", "amount": amount} for number, amount in enumerate(amounts) if amount is not None]


def table(*records):
    rows = (f"s{k} e {slot} {value}" for k, record in enumerate(records) for slot, value in record.items())
    return claims(*rows)


def answers(result):
    return dict(result.answers.select("slot", "value").rows())


@pytest.mark.parametrize(
    ("formula", "right"),
    [
        ("x == a + b * 2", 14),
        ("x == (a + b) * 2", 20),
        ("x == a - b - 1", 1),
        ("a / b / 2 == x", 0.75),
        ("x == -a - -b", -2),
        ("x - a * b == 0", 24),
        ("x * .5e1 == 'unit price' + \"2nd\"", 3),
        ("x == größe.netto + sum", 9),
    ],
)
def test_arithmetic(formula, right):
    given = {"a": 6, "b": 4, "unit price": 10, "2nd": 5, "größe": {"netto": 7}, "sum": 2}
    assert fused(by_source(x=(77, 77, right), **given), formula)["x"] == right


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("total = net + tax", "has '=' where it needs"),
        ("total == net +", "ends where it needs a field"),
        ("a == b == c", "has '==' where it needs"),
        ("a == (b", "closing parenthesis"),
        ("a == b ** 2", r"has '\*'"),
        ("a == 1e999", "finite number"),
        ("a == 2nd", "in quotes"),
        ("a == open('x')", "only function is sum"),
        ("1 == 1", "must name a field"),
        ("a == sum(1)", "must name a field"),
        ("a == sum(sum(b))", "sum within a sum"),
        ("", "ends where"),
        (["a == b"], "one text"),
        pytest.param("a == " + "(" * 100_000, "too long", id="characters"),
        pytest.param("a == b" + " + b" * 200, "too long", id="tokens"),
        pytest.param("a == " + "(" * 250, "nested too deeply|ends where", id="depth"),
    ],
)
def test_bad_formulas_are_refused(formula, words):
    with pytest.raises(SettingError, match=words):
        Equation(formula)


@pytest.mark.parametrize("settings", [{"tolerance": -1}, {"tolerance": "a bit"}, {"any_currency": "no"}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(SettingError, match=next(iter(settings))):
        Equation("a == b", **settings)


@pytest.mark.parametrize("formula", ["x == " + "-" * 250 + "a", "x == a" + " + 0" * 126])
def test_the_longest_formulas_work(formula):
    assert fused(by_source(x=(5, 5, 6), a=6), formula)["x"] == 6


@pytest.mark.parametrize(
    ("tolerance", "right"), [(0, 0.3), (0.01, 0.31), (0.05, 0.34), ("12%", 0.34), ("11%", 0.31), ("0.2", 0.5)]
)
def test_tolerance(tolerance, right):
    totals = (0.5,) * 4 + (0.34,) * 3 + (0.31,) * 2 + (0.3,)
    assert fused(by_source(x=totals, a=0.1, b=0.2), Equation("x == a + b", tolerance))["x"] == right


@pytest.mark.parametrize("preset", ["auto", "paper"])
def test_the_answer_is_one_combination_however_many_tie(preset):
    records = [{"net": 100 * 2**k, "tax": 1 + k, "total": 100 * 2**k + 1 + k} for k in range(8)]
    result = fuse(records, "total == net + tax", preset=preset)
    assert result.records()[0] in [{"id": 1, **record} for record in records]
    assert result.values["probability"].to_list() == pytest.approx([1 / 8] * 24)
    assert result.values["accepted"].sum() == 3


def test_a_strict_threshold_still_holds_back():
    records = by_source(net=(100, 106), tax=20, total=(120, 126))
    result = fuse(records, "total == net + tax", decision=Threshold(single=0.9))
    assert answers(result) == {"net": None, "tax": "20", "total": None}


def test_the_explanation_names_the_equation():
    result = fuse(by_source(net=100, tax=(20, 26, 26), total=120), "total == net + tax")
    assert "Equation(total == net + tax)" in result.explain("1", "tax")


@pytest.mark.parametrize(
    ("records", "tax", "total"),
    [
        (by_source(net=100, tax=(None, 20, 20), total=100), None, 100),
        (by_source(net=100, tax=(None, None, 20), total=120), 20, 120),
        (by_source(net=100, tax=20, total=(None, 999, 999, 999, 120)), 20, 120),
        (by_source(net=100, tax=20, total=(None, None, None, 999)), 20, None),
    ],
)
def test_an_empty_field_adds_nothing_and_is_no_way_out(records, tax, total):
    result = fuse(records, "total == net + tax")
    assert result.records() == [{"id": 1, "net": 100, "tax": tax, "total": total}]
    assert Kind.UNCLAIMED not in kinds(result)


def test_fields_that_nobody_gave():
    rows = ["a e net 5", "a e total 6", "b e total 6", "c e total 5", "a f net 5", "a f tax 1", "a g total 3"]
    result = sfvjax.aggregate(claims(*rows), constraints=["exclusion", Equation("total == net + tax")])
    assert result.answers["value"].to_list() == ["5", "5", "5", "1", "3"]
    assert Kind.UNCLAIMED not in kinds(result)


@pytest.mark.parametrize(
    ("found", "total", "kept"),
    [((30, None, None), 135, True), ((30, None, None), 105, False), ((30, 30, None), 105, False)],
)
@pytest.mark.parametrize("preset", ["auto", "paper"])
def test_the_total_decides_whether_a_line_is_there(found, total, kept, preset):
    records = by_source(lines=tuple(lines(100, amount) for amount in found), tax=5, total=total)
    result = fuse(records, TOTAL, preset=preset)
    assert result.records()[0]["lines"] == lines(100, 30 if kept else None)
    assert result.values.filter(value="k1")["probability"].item() == pytest.approx(float(kept))


def test_a_line_that_all_found_is_never_dropped():
    result = fuse(by_source(lines=lines(100, 30), tax=5, total=(105, 105)), TOTAL)
    assert result.records()[0]["lines"] == lines(100, 30)
    assert Kind.UNCLAIMED in kinds(result)


def test_an_items_equation_does_not_drop_it():
    def record(qty, amount):
        return {"lines": [*lines(9), *([{"sku": "b", "qty": qty, "price": 4, "amount": amount}] if qty else [])]}

    assert fused([record(2, 12), record(3, 7), record(5, 1), record(None, None)], LINE) == record(3, 12)


def test_a_line_that_cannot_add_up_leaves_the_others_mended():
    def record(qty):
        first = {"sku": "a", "qty": 2, "price": 3, "amount": 7}
        return {"lines": [first, {"sku": "b", "qty": qty, "price": 4, "amount": 12}], "tax": 1, "total": 20}

    result = fuse([record(8), record(8), record(3)], LINE, TOTAL)
    assert result.records() == [{"id": 1, **record(3)}]
    assert set(result.review(3)["entity"]) == set(result.values.filter(value="a")["entity"])


def test_items_share_their_holders_field():
    def record(rate, vat):
        return {"rate": rate, "lines": [{"sku": "a", "net": 100, "vat": vat}, {"sku": "b", "net": 50, "vat": 10}]}

    assert fused([record(0.1, 10), record(0.1, 10), record(0.2, 20)], "lines.vat == lines.net * rate") == record(
        0.2, 20
    )


def test_sums_at_two_depths():
    def record(size, first):
        boxes = [("north", first, [("bolts", size), ("nuts", 2)]), ("south", 50, [("planks", 50)])]
        boxes = [{"to": to, "kg": kg, "parts": [{"name": n, "kg": w} for n, w in parts]} for to, kg, parts in boxes]
        return {"kg": 55, "boxes": boxes}

    records, inner = [record(8, 10), record(8, 10), record(3, 5)], "boxes.kg == sum(boxes.parts.kg)"
    assert fused(records, inner) == record(8, 10)
    assert fused(records, inner, "kg == sum(boxes.kg)") == record(3, 5)
    assert fused(records, "kg == sum(boxes.parts.kg)") == record(3, 10)


@pytest.mark.parametrize("repeats", [[], [60]])
def test_a_sum_of_plain_numbers(repeats):
    records = by_source(fees=([60, 9, *repeats], [60, 9, *repeats], [60, 4, *repeats]), total=64 + sum(repeats))
    assert sorted(fused(records, "total == sum(fees)")["fees"]) == [4, 60, *repeats]


def test_a_sum_over_the_positions_of_tuples():
    rows = table(*by_source(**{"qty.0": 2, "qty.1": (9, 9, 3), "price.0": 10, "price.1": 100, "total": 320}))
    result = sfvjax.aggregate(rows, constraints=["exclusion", Equation("total == sum(qty * price)")])
    assert answers(result)["qty.1"] == "3"
    records = [{"lines": [{"sku": "a", "amount": 5, "parts": {"0": 2, "1": n}}]} for n in (9, 9, 3)]
    assert fuse(records, "lines.amount == sum(lines.parts)").values.filter(value="3")["accepted"].item()


def test_a_sum_over_a_tables_list():
    rows = [f"{source} e fees {fee}" for source, fees in zip("abc", ["69", "69", "64"], strict=True) for fee in fees]
    rule = Equation("sum(fees) == 10")
    result = sfvjax.aggregate(claims(*rows), list_slots=["fees"], constraints=[rule, "list_bound"])
    assert result.answers["value"].to_list() == ["4", "6"]


def test_currencies():
    records = by_source(net="€100.00", tax=("$20.00", "$20.00", "€20.00"), total="120")
    assert fused(records, "total == net + tax", types={"tax": "money"})["tax"] == "€20.00"
    records = by_source(paid="€100.00", rate=1.1, due=("$111.00", "$111.00", "$110.00"))
    assert Kind.UNCLAIMED in kinds(fuse(records, "due == paid * rate"))
    assert fused(records, Equation("due == paid * rate", any_currency=True))["due"] == "$110.00"


def test_text_and_division_by_zero_satisfy_nothing():
    assert fused(by_source(a=6, b=("none", "none", 0, 0, 3), x=2), "x == a / b")["b"] == 3
    assert fused(by_source(a=6, b=("some", "some", 1), x=(6, 6, 7)), "x == a + b")["b"] == 1
    with pytest.warns(SfvjaxWarning, match="cannot read any value of 'b'"):
        fuse(by_source(a=6, b=("some", "some")), "a == b")


def test_a_record_that_cannot_add_up_keeps_its_values_and_heads_the_queue():
    rows = [f"{source} broken {cell}" for source in "abc" for cell in ("net 5", "tax 1", "total 9", "shop Elm")]
    rows += [f"{source} a_tie shop {source * 4}" for source in "abc"]
    plain = sfvjax.aggregate(claims(*rows))
    result = sfvjax.aggregate(claims(*rows), constraints=["exclusion", Equation("total == net + tax")])
    assert result.values.equals(plain.values)
    (note,) = (note for note in result.notes if note.kind == Kind.UNCLAIMED)
    assert note.startswith("No claimed values satisfy the equation 'total == net + tax' in 1 record: 'broken'.")
    sheet = result.review(4)
    assert sheet["slot"].to_list() == ["net", "tax", "total", "shop"]
    assert sheet["entity"].to_list() == ["broken"] * 3 + ["a_tie"]
    assert sheet["doubt"][:3].sum() >= 0.999


@pytest.mark.parametrize(
    ("fixes", "expected"),
    [
        ({"tax": "26"}, "100 26 126"),
        ({"total": "131"}, "105 26 131"),
        ({"tax": "(none)", "total": "105"}, "105 None 105"),
        ({"tax": "1", "total": "2", "net": "3"}, "3 1 2"),
    ],
)
def test_corrections_flow_through(fixes, expected):
    rows = table(*by_source(net=(100, 100, 105), tax=(20, 20, 26), total=(120, 120, 126)))
    corrections = [{"entity": "e", "slot": slot, "correction": value} for slot, value in fixes.items()]
    result = sfvjax.aggregate(rows, constraints=["exclusion", Equation("total == net + tax")], corrections=corrections)
    assert " ".join(map(str, result.answers["value"])) == expected
    assert (Kind.UNCLAIMED in kinds(result)) == (len(fixes) == 3)


@pytest.mark.parametrize(
    "rule",
    [
        c.Order("tax", "net"),
        c.Order("tax", "cap"),
        c.Excludes("tax", "net", "90", "30"),
        c.Implies("total", "net", "120", "100"),
        c.Facts(pl.DataFrame({"entity": ["1"], "slot": "tax", "value": "90", "truth": False})),
    ],
)
def test_the_choice_satisfies_the_other_constraints(rule):
    records = by_source(net=(30, 30, 100), tax=(90, 90, 20), total=120, cap=50)
    fixes = [{"entity": "1", "slot": "cap", "correction": "50"}]
    result = fuse(records, "total == net + tax", rule, corrections=fixes)
    assert answers(result) == {"net": "100", "tax": "20", "total": "120", "cap": "50"}
    beliefs = result.inference.beliefs
    assert all((rows.A @ beliefs.x <= rows.b + 1e-6).all() for rows in beliefs.coherence.rows)


def test_another_slot_gives_way_to_an_equation():
    records = by_source(net=100, tax=20, total=(90, 90, 120), cap=(95, 95, 200))
    result = fuse(records, "total == net + tax", c.Order("total", "cap"))
    assert answers(result)["total"] == "120"
    assert result.values.filter(value="95").select(pl.col("probability") < 0.01, "accepted").row(0) == (True, False)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("lines.amount == bills.paid", "separate lists"),
        ("lines.amount == sum(bills.paid)", "separate lists"),
        ("total == sum(fees * rates)", "separate lists"),
        ("total == sum(lines.amount * rates)", "separate lists"),
        ("lines.amount == total / sum(lines.amount)", "no such item has a list"),
    ],
)
def test_fields_that_never_meet_are_refused(formula, words):
    record = {"total": 1, "lines": lines(1, 2), "bills": [{"paid": 1}], "fees": [1], "rates": [3]}
    with pytest.raises(SettingError, match=words):
        fuse([record] * 2, formula)


def test_a_mistyped_field_and_fields_of_separate_entities_are_warned_of():
    with pytest.warns(SfvjaxWarning, match="which no claim has"):
        sfvjax.aggregate(claims("a e x 1"), constraints=[Equation("p == sum(q)")])
    with pytest.warns(SfvjaxWarning, match="no entity has both"):
        sfvjax.aggregate(claims("a e p 1", "a f q 2"), constraints=[Equation("p == sum(q)")])


def noisy_invoice(rng, count, sources=3, error=0.2):
    """The truth, and each source's reading. Its small numbers let many combinations add up."""
    items = [{"sku": f"k{k}", "qty": rng.randint(1, 3), "price": rng.randint(1, 3)} for k in range(count)]
    items = [item | {"amount": item["qty"] * item["price"]} for item in items]
    truth = {"lines": items, "tax": 2, "total": 2 + sum(item["amount"] for item in items)}

    def misread(content):
        if isinstance(content, dict):
            return {name: misread(value) for name, value in content.items()}
        if isinstance(content, list):
            return list(map(misread, content))
        return content + rng.choice([-1, 1, 2]) if isinstance(content, int) and rng.random() < error else content

    return truth, [misread(truth) for _ in range(sources)]


def brute_force(values, holds):
    """The weight of each combination of the slots' values that satisfies a test of their numbers."""
    slots = values.filter(pl.col("slot") != "lines.sku").partition_by("entity", "slot")
    worlds = {}
    for world in itertools.product(*(own.select("entity", "slot", "value", "probability").rows() for own in slots)):
        numbers = {}
        for _, slot, value, _ in world:
            numbers.setdefault(slot.removeprefix("lines."), []).append(int(value))
        if holds(**numbers):
            worlds[frozenset(cell[:3] for cell in world)] = math.prod(cell[3] for cell in world)
    return worlds


ORACLES = {
    (TOTAL,): lambda total, tax, amount, **_: total[0] == sum(amount) + tax[0],
    (TOTAL, LINE): lambda total, tax, amount, qty, price: (
        total[0] == sum(amount) + tax[0] and amount == [n * p for n, p in zip(qty, price, strict=True)]
    ),
    ("2 * total == sum(lines.qty * lines.price * tax) + 4",): lambda total, tax, qty, price, **_: (
        2 * total[0] == sum(n * p * tax[0] for n, p in zip(qty, price, strict=True)) + 4
    ),
}


@pytest.mark.parametrize("formulas", ORACLES)
@pytest.mark.parametrize("seed", range(12))
def test_probabilities_and_the_choice_are_those_of_brute_force(formulas, seed):
    _, records = noisy_invoice(random.Random(seed), count=3)
    result = fuse(records, *formulas)
    worlds = brute_force(fuse(records).values, ORACLES[formulas])
    assert (Kind.UNCLAIMED in kinds(result)) == (not worlds)
    if not worlds:
        return
    numbers = result.values.filter(pl.col("slot") != "lines.sku")
    chosen = frozenset(numbers.filter("accepted").select("entity", "slot", "value").rows())
    assert worlds[chosen] == pytest.approx(max(worlds.values()), rel=1e-3)
    for entity, slot, value, probability in numbers.select("entity", "slot", "value", "probability").rows():
        if slot in " ".join(formulas):
            own = sum(weight for world, weight in worlds.items() if (entity, slot, value) in world)
            assert probability == pytest.approx(own / sum(worlds.values()))


@pytest.mark.parametrize("preset", ["auto", "paper"])
@pytest.mark.parametrize("count", [2, 3, 4])
def test_with_missing_lines_and_empty_fields_a_record_adds_up_if_any_choice_does_and_is_flagged_if_not(preset, count):
    rng, sources, can_add_up = random.Random(count), {f"s{k}": [] for k in range(count)}, []
    for number in range(150):
        _, records = noisy_invoice(rng, rng.randint(1, 3), count, error=0.5)
        for own, record in zip(sources.values(), records, strict=True):
            record |= {name: None for name in ("tax", "total") if rng.random() < 0.3}
            record["lines"] = [line for k, line in enumerate(record["lines"]) if not k or rng.random() < 0.6]
            own.append(record | {"id": number})
        amounts = [{line["sku"]: line["amount"] for line in record["lines"]} for record in records]
        choices = [{own.get(f"k{k}", 0) for own in amounts} for k in range(3)] + [{r["tax"] or 0 for r in records}]
        can_add_up.append(not {r["total"] for r in records}.isdisjoint(map(sum, itertools.product(*choices))))

    rules = ["exclusion", Equation(TOTAL)]
    result = sfvjax.aggregate_records(sources, keys={"lines": "sku"}, constraints=rules, preset=preset)
    flagged = set(Fused(result.model, result.inference).unmet["record"])
    for record, can in zip(result.records(), can_add_up, strict=True):
        parts = (record["tax"] or 0) + sum(line.get("amount") or 0 for line in record["lines"])
        if can:
            assert (record["total"], str(record["id"]) in flagged) == (parts, False)
        elif record["total"] not in (None, parts):
            assert str(record["id"]) in flagged


def as_sets(record):
    return record["total"], record["tax"], {frozenset(line.items()) for line in record["lines"]}


def test_a_record_gets_the_same_answer_alone_and_under_other_names():
    rng, sources = random.Random(0), [[], [], []]
    for number in range(30):
        for own, record in zip(sources, noisy_invoice(rng, rng.randint(1, 12))[1], strict=True):
            own.append(record | {"id": number, "lines": [line for line in record["lines"] if rng.random() < 0.9]})
    options = {"keys": {"lines": "sku"}, "constraints": ["exclusion", Equation(LINE), Equation(TOTAL)]}
    batch = sfvjax.aggregate_records(dict(zip("abc", sources, strict=True)), **options)
    renamed = sfvjax.aggregate_records(dict(zip("zyx", sources, strict=True)), **options)
    assert list(map(as_sets, renamed.records())) == list(map(as_sets, batch.records()))
    for number in range(0, 30, 4):
        own = {name: [records[number]] for name, records in zip("abc", sources, strict=True)}
        alone = sfvjax.aggregate_records(own, model=batch.model).values
        within = batch.values.join(alone, on="entity", how="semi", maintain_order="left")
        assert alone["accepted"].equals(within["accepted"])
        assert alone["probability"].to_list() == pytest.approx(within["probability"].to_list())


@pytest.mark.parametrize("outvoted", [0, 2, 20, 38, 40])
def test_a_long_invoice_with_dozens_of_disputes_adds_up(outvoted, monkeypatch):
    monkeypatch.setattr(posterior, "MOST_PAIRS", 2**20)
    rng = random.Random(outvoted)
    cents = [rng.randrange(100, 20_000) for _ in range(100)]
    wrong = [amount + rng.randrange(100, 9000) * (k < 40) for k, amount in enumerate(cents)]
    readings = [cents, wrong[:outvoted] + cents[outvoted:], wrong]
    records = [{"lines": lines(*(n / 100 for n in own)), "total": sum(cents) / 100} for own in readings]
    record = fused(records, Equation("total == sum(lines.amount)", tolerance=0))
    assert [len(record["lines"]), sum(round(100 * line["amount"]) for line in record["lines"])] == [100, sum(cents)]


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(posterior, "MOST_PAIRS", 1)
    records = [{"lines": lines(*(n * 2**k for k in range(12))), "total": 0.5} for n in (1, 2)]
    result = fuse(records, "total == sum(lines.amount)")
    assert any(note.kind == Kind.INEXACT and "None that was tried" in note for note in result.notes)
    assert len(result.records()[0]["lines"]) == 12


MISREAD = table(*by_source(net=100, tax=(20, 26, 26), total=120.5))


def test_rules_files_models_and_the_conformance_check(tmp_path):
    (tmp_path / "rules.yaml").write_text("- equation: {formula: total == (net + tax), tolerance: 1%}")
    rules = c.from_yaml(tmp_path / "rules.yaml")
    assert rules == [Equation("total == (net + tax)", "1%")]
    testing.check_constraint(rules, MISREAD)
    sfvjax.aggregate(MISREAD, constraints=["exclusion", rules]).model.save(tmp_path / "model.json")
    assert answers(sfvjax.aggregate(MISREAD, model=tmp_path / "model.json"))["tax"] == "20"
    (tmp_path / "rules.yaml").write_text("- equation: {formula: total = net}")
    with pytest.raises(InputError, match=r"rule 1: .*has '='"):
        c.from_yaml(tmp_path / "rules.yaml")


@pytest.mark.parametrize("engine", [[], ["engine=dask", "engine.workers=1", "engine.partitions=2"]])
def test_the_command_line(tmp_path, engine):
    pl.concat([MISREAD, claims("a f net 1", "a f total 7", "a g net 1", "a g total 8")]).write_csv(tmp_path / "c.csv")
    rule = ["constraints.equation.formula=total == (net + 'tax') * 1", "constraints.equation.tolerance=1%"]
    done = command("run", "data.path=c.csv", "constraints=[exclusion,equation]", *rule, *engine, "out=o", cwd=tmp_path)
    assert "in 2 records: 'f', 'g'" in " ".join((done.stdout + done.stderr).split())
    values = pl.read_parquet(tmp_path / "o/values.parquet")
    assert values.filter("accepted", slot="tax")["value"].to_list() == ["20"]
