import json
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import claims, gold, quartic

import sfvjax
from sfvjax import constraints as c
from sfvjax._util import catalogue
from sfvjax._util.catalogue import PARTS
from sfvjax.errors import InputError, SettingError, SfvjaxError
from sfvjax.fusion import model_file
from sfvjax.grouping import Spellings
from sfvjax.io.simulate import simulate
from sfvjax.losses import Huber
from sfvjax.weights import InverseRank

STORED = Path(__file__).parent / "stored" / "format_1"
STORED_2 = STORED.with_name("format_2")
TABLE = claims("a e s x 0.9", "b e s y 0.5")


def test_a_saved_model_gives_a_slot_the_same_answer_alone(tmp_path):
    simulated, truth = simulate(entities=30)
    fitted = sfvjax.aggregate(simulated, loss=Huber(0.2), weights=InverseRank(by_slot=True), train_gold=truth)
    fitted.write(tmp_path / "out")
    entity = fitted.values["entity"][0]
    alone = sfvjax.aggregate(simulated.rows.filter(entity=entity), model=tmp_path / "out/model.json")
    assert alone.model == fitted.model
    assert_frame_equal(alone.values, fitted.values.filter(entity=entity))


def test_a_model_fitted_on_names_in_another_unicode_form_still_knows_them(tmp_path):
    table = claims(*(f"{source} e{k} s {value}" for k in range(9) for source, value in zip("éab", "xxy", strict=True)))
    fitted = sfvjax.aggregate(table, preset="auto", weights={"é": 3, "a": 1, "b": 1})
    (tmp_path / "model.json").write_text(model_file.dumps(fitted.model).replace("é", "e\u0301"), encoding="utf-8")
    assert_frame_equal(sfvjax.aggregate(table, model=tmp_path / "model.json").values, fitted.values)


def test_a_users_part_must_be_given_again(tmp_path):
    fitted = sfvjax.aggregate(TABLE, loss=partial(quartic))
    fitted.write(tmp_path)
    with pytest.raises(SettingError, match=r"support\.quartic"):
        sfvjax.aggregate(TABLE, model=tmp_path / "model.json")
    assert_frame_equal(sfvjax.aggregate(TABLE, model=tmp_path / "model.json", loss=quartic).values, fitted.values)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 99}, "Upgrade"),
        ({"format": "other"}, "not an sfvjax model"),
        ({"loss": {"type": "os.system"}}, "damaged"),
        ({"loss": {"type": "Huber", "delta": -1}}, "damaged"),
        ({"decision": 3}, "damaged"),
        ({"loss": {"type": "Huber"}}, "has no 'delta'"),
        ({"loss": {"type": "Log", "delta": 1}}, "unknown setting 'delta'"),
        ({"loss": {"type": "Exact"}}, "unknown type"),
        ({"list_slots": "tags"}, "damaged"),
        ({"shape": {"type": "table", "percentiles": {}}}, "has no 'no_answer'"),
        ({"shape": {"type": "table", "percentiles": {"a": 3}, "no_answer": []}}, "damaged"),
    ],
)
def test_a_bad_model_is_refused(tmp_path, change, words):
    sfvjax.aggregate(TABLE).write(tmp_path)
    path = tmp_path / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=words):
        sfvjax.aggregate(TABLE, model=path)


@pytest.mark.parametrize("name", ["paper", "learned"])
def test_a_model_of_format_1_still_gives_its_answers(name):
    """These files were written once, from simulated claims. Never regenerate them."""
    result = sfvjax.aggregate(STORED / "claims.csv", list_slots=["l"], model=STORED / f"{name}.json")
    stored = pl.read_csv(STORED / f"{name}.csv")
    assert_frame_equal(result.values.select(stored.columns), stored)


def test_a_model_of_format_2_still_gives_its_answers():
    """These too. The claims have classes, open answers, lists, confidences and copies."""
    result = sfvjax.aggregate(STORED_2 / "claims.csv", model=STORED_2 / "learned.json")
    stored = pl.read_csv(STORED_2 / "learned.csv")
    assert_frame_equal(result.values.select(stored.columns), stored)


def assert_as_with_the_old_names(answers, file):
    """Up to format 9, the sources' disagreement had the names of the interval."""
    assert answers["low"].count() == answers["high"].count() == 0
    answers = answers.drop("low", "high").rename(lambda name: name.removeprefix("disagreement_"))
    assert_frame_equal(answers, pl.read_csv(file, schema=answers.schema))


def test_a_model_of_format_3_still_gives_its_answers():
    """And these. They are records, with each built-in type, empty fields and a list of objects."""
    stored = STORED.with_name("format_3")
    sources = json.loads((stored / "sources.json").read_text())
    answers = sfvjax.aggregate_records(sources, model=stored / "auto.json").answers
    assert_as_with_the_old_names(answers, stored / "auto.csv")


def test_a_model_of_format_4_still_gives_its_answers_and_serves_as_a_prior():
    """And these, from the claims of format 2. The model holds a promised threshold and counts of the answers."""
    stored = STORED.with_name("format_4")
    model = sfvjax.load_model(stored / "promised.json")
    values = pl.read_csv(stored / "promised.csv")
    assert_frame_equal(model.apply(STORED_2 / "claims.csv").values.select(values.columns), values)
    refitted = model.refit(pl.read_csv(STORED_2 / "claims.csv").gather_every(50))
    assert np.sum(refitted.model.evidence.fitted["answers"]) > np.sum(model.evidence.fitted["answers"])


PEOPLE = claims(
    *("a ann city Lyon .9", "b ann city France .6", "b ann home Lyon .3", "a ann born 1990 .8", "b ann died 1980 .7"),
    *("a ann kids bo .9", "b ann kids cy .8", "a bo mum ann .4", "a cy kids ann .3", "a cy PER 0-2 .6"),
)


def storable_parts(folder):
    """Each built-in option with settings other than its defaults, some of them NumPy's numbers."""
    tables = {"tree": "child,parent\nLyon,France", "facts": "entity,slot,value\nann,home,Lyon"}
    tables |= {"aliases": "alias,value\nLyon,France", "weights": "source,weight\na,2\nb,1"}
    for name, text in tables.items():
        (folder / name).write_text(text)
    (folder / "rules").write_text("- at_most: {slot: kids, k: 1}")
    return {
        "grouping": {"exact": "exact", "spellings": sfvjax.grouping.Spellings(False, folder / "aliases")},
        "evidence": {
            "by_claim": "by_claim",
            "pooled": sfvjax.evidence.Pooled(calibration=False),
            "learned": sfvjax.evidence.Learned(shrinkage=2, through_projection=False),
        },
        "weights": {
            "uniform": "uniform",
            "file": sfvjax.weights.from_table(folder / "weights"),
            "inverse_rank": InverseRank(reciprocal=True),
            "quadratic_penalty": "quadratic_penalty",
        },
        "loss": {"quadratic": "quadratic", "huber": Huber(np.float64(0.3)), "log": "log"},
        "constraints": {
            "at_most": c.AtMost("kids", np.int64(1)),
            "equation": c.Equation("died == born + 1", tolerance="1%"),
            "exactly_one": c.ExactlyOne("home", ("Lyon", "Nice")),
            "excludes": c.Excludes("city", "home"),
            "exclusion": "exclusion",
            "facts": c.Facts(folder / "facts"),
            "hierarchy": c.Hierarchy([folder / "tree"], chains=[("home", "city")], slots=["city"]),
            "implies": c.Implies("city", "home", "Lyon"),
            "inverse": c.Inverse("kids", "mum", {"bo": "bo"}),
            "list_bound": "list_bound",
            "logic": c.Logic(["city -> home"], value="Lyon"),
            "no_overlap": c.NoOverlap(nested=True),
            "order": c.Order("born", "died", strict=True),
            "rules": c.from_yaml(folder / "rules"),
            "symmetric": c.Symmetric("kids"),
        },
        "decision": {
            "expected_f": "expected_f",
            "precision": "precision",
            "threshold": sfvjax.decide.Threshold(np.float32(0.75), by_slot={"kids": np.float32(0.25)}),
            "top": "top",
        },
    }


@pytest.mark.parametrize(("group", "name"), [(group, name) for group in PARTS for name in catalogue.names(group)])
def test_every_built_in_part_is_saved_and_loaded(tmp_path, group, name):
    part = storable_parts(tmp_path)[group][name]
    labels = gold("ann city Lyon", "ann kids bo")
    fitted = sfvjax.aggregate(PEOPLE, list_slots=["kids"], train_gold=labels, **{group: part})
    fitted.write(tmp_path / "first")
    loaded = sfvjax.aggregate(PEOPLE, model=tmp_path / "first/model.json")
    loaded.write(tmp_path / "second")
    assert_frame_equal(loaded.values, fitted.values, check_exact=True)
    assert (tmp_path / "first/model.json").read_text() == (tmp_path / "second/model.json").read_text()


@pytest.mark.parametrize("in_memory", [False, True])
def test_a_model_holds_its_tables(tmp_path, in_memory):
    tables = {
        "aliases": pl.DataFrame({"alias": ["Lugdunum"], "value": ["Lyon"]}),
        "tree": pl.DataFrame({"id": ["0", "07", "7"], "name": ["France", "Lyon", "-1"], "parent": ["-1", "0", None]}),
        "facts": pl.DataFrame({"entity": "ann", "slot": "kids", "value": ["bo", "cy"], "truth": [False, True]}),
    }
    for name, table in tables.items():
        table.write_csv(tmp_path / f"{name}.csv")
    aliases, tree, facts = tables.values() if in_memory else (tmp_path / f"{name}.csv" for name in tables)
    table = pl.concat([PEOPLE, claims("c ann city Lugdunum .7")])
    parts = {"grouping": Spellings(aliases=aliases), "constraints": ["exclusion", c.Hierarchy(tree), c.Facts(facts)]}
    fitted = sfvjax.aggregate(table, list_slots=["kids"], **parts)
    assert fitted.answers.filter(entity="ann", slot="kids")["value"].to_list() == ["cy"]
    assert fitted.values.filter(value="France")["reason"].item() == "ancestor"

    for name in tables:
        (tmp_path / f"{name}.csv").unlink()
    fitted.model.save(tmp_path / "model.json")
    assert tmp_path.name not in (tmp_path / "model.json").read_text()
    for model in (fitted.model, sfvjax.load_model(tmp_path / "model.json")):
        assert_frame_equal(model.apply(table).values, fitted.values)


def test_a_part_reads_its_file_anew_for_each_fit(save):
    tree = c.Hierarchy(save("child,parent\nLyon,France"))
    assert "ancestor" in sfvjax.aggregate(PEOPLE, constraints=[tree]).values["reason"]
    save("child,parent\nLyon,Gaul")
    assert "ancestor" not in sfvjax.aggregate(PEOPLE, constraints=[tree]).values["reason"]


def test_a_model_of_format_4_that_names_a_path_opens_and_is_saved_whole(save, tmp_path):
    facts = save("entity,slot,value\ne,s,y")
    content = json.loads((STORED.with_name("format_4") / "promised.json").read_text())
    content["constraints"].append({"type": "Facts", "path": str(facts)})
    sfvjax.load_model(save(json.dumps(content), "old.json")).save(tmp_path / "new.json")
    assert sfvjax.aggregate(TABLE, model=tmp_path / "old.json").answers["value"].to_list() == ["y"]
    facts.unlink()
    assert sfvjax.aggregate(TABLE, model=tmp_path / "new.json").answers["value"].to_list() == ["y"]


def test_a_model_of_format_5_still_gives_its_answers():
    """The model holds aliases, a hierarchy, facts, a value that is no answer and one source's percentiles."""
    stored = STORED.with_name("format_5")
    values = pl.read_csv(stored / "whole.csv")
    result = sfvjax.aggregate(stored / "claims.csv", model=stored / "whole.json")
    assert_frame_equal(result.values.select(values.columns), values)


def test_a_model_of_format_6_still_gives_its_answers():
    """The model holds its shape's settings: a schema, the key of a list and a value that is no answer."""
    stored = STORED.with_name("format_6")
    result = sfvjax.aggregate_records(json.loads((stored / "sources.json").read_text()), model=stored / "auto.json")
    records = json.loads((stored / "records.json").read_text())
    assert [{"note": None} | record for record in result.records()] == records  # No source has that field.


def test_the_models_of_format_7_still_give_their_answers():
    """One holds a set, a sequence, a tuple and an equation, and the other each source's recall of spans."""
    stored = STORED.with_name("format_7")
    result = sfvjax.aggregate_records(json.loads((stored / "sources.json").read_text()), model=stored / "auto.json")
    assert_frame_equal(result.answers, pl.read_csv(stored / "answers.csv", schema=result.answers.schema))
    spans = sfvjax.aggregate_spans(STORED.with_name("format_6") / "taggers.csv", model=stored / "taggers.json").spans
    assert_frame_equal(spans, pl.read_csv(stored / "taggers_fused.csv", schema=spans.schema))


def test_a_model_of_format_8_still_gives_its_answers():
    """It was trained, and has closed sets with and without levels, open answers, samples and calibrated numbers."""
    stored = STORED.with_name("format_8")
    answers = sfvjax.aggregate(stored / "claims.csv", model=stored / "trained.json").answers
    assert_as_with_the_old_names(answers, stored / "answers.csv")


def test_a_model_of_format_9_still_gives_its_answers():
    """It has answers in free text, transcripts with their sources' precisions, and worked replies."""
    stored = STORED.with_name("format_9")
    answers = sfvjax.aggregate(stored / "claims.csv", model=stored / "auto.json").answers
    assert_frame_equal(answers, pl.read_csv(stored / "answers.csv", schema=answers.schema))


def test_a_model_of_format_11_still_gives_its_answers():
    """The claims are from parts of its pool."""
    stored = STORED.with_name("format_11")
    answers = sfvjax.aggregate(stored / "claims.csv", model=stored / "auto.json").answers
    assert_frame_equal(answers, pl.read_csv(stored / "answers.csv", schema=answers.schema))


def test_a_model_of_format_10_still_gives_its_answers_and_intervals():
    """It was trained, and has margins as an amount and as a share, and a source that says nothing."""
    stored = STORED.with_name("format_10")
    result = sfvjax.aggregate(stored / "claims.csv", model=stored / "trained.json")
    for name, table in (("answers.csv", result.answers), ("sources.csv", result.sources)):
        assert_frame_equal(table, pl.read_csv(stored / name, schema=table.schema))


def test_the_intervals_of_an_earlier_model_are_not_given():
    stored = STORED.with_name("format_8")
    sources = sfvjax.aggregate(stored / "claims.csv", model=stored / "trained.json").sources
    assert sources.select("precision_low", "precision_high", "uninformative").count().row(0) == (0, 0, 0)


@pytest.mark.parametrize("name", ["taggers", "rules"])
@pytest.mark.parametrize("version", [4, 6])
def test_a_span_model_of_an_earlier_format_still_gives_its_answers(name, version, tmp_path):
    """The simulated sources nest some spans, and only the taggers are exhaustive. Version 4 did not store either."""
    stored, path = STORED.with_name("format_6"), tmp_path / "model.json"
    content = json.loads((stored / f"{name}.json").read_text()) | {"version": version}
    path.write_text(json.dumps({key: part for key, part in content.items() if key != "shape" or version == 6}))
    spans, expected = (pl.read_csv(stored / f"{name}{suffix}.csv") for suffix in ("", "_fused"))
    assert_frame_equal(sfvjax.aggregate_spans(spans, model=path).spans, expected, check_dtypes=False)
    sfvjax.load_model(path).save(path)
    assert json.loads(path.read_text())["version"] == model_file.MODEL_FILE.version
    assert_frame_equal(sfvjax.aggregate_spans(spans, model=path).spans, expected, check_dtypes=False)
    refitted = sfvjax.aggregate_spans(spans, prior=path).model.evidence.fitted
    assert np.sum(refitted["answers"]) == pytest.approx(2 * np.sum(content["evidence"]["fitted"]["answers"]), rel=0.01)


def test_a_damaged_span_model_is_refused_or_still_gives_probabilities(tmp_path):
    tags, path = {"a": [["B-X", "I-X", "B-Y"]], "b": [["B-X", "O", "B-X"]]}, tmp_path / "model.json"
    whole, refused = json.loads(model_file.dumps(sfvjax.aggregate_spans(tags).model)), []
    changes = [{"shape": shape} for shape, _ in damaged(whole["shape"])]
    changes += [{"evidence": {**whole["evidence"], "fitted": own}} for own, _ in damaged(whole["evidence"]["fitted"])]
    for change in changes:
        path.write_text(json.dumps(whole | change))
        try:
            assert sfvjax.aggregate_spans(tags, model=path).spans["probability"].is_between(0, 1).all()
            refused.append(False)
        except InputError:
            refused.append(True)
    assert np.mean(refused) > 0.8


def test_naming_a_trained_constraint_again_keeps_its_fit():
    model = sfvjax.aggregate(PEOPLE, list_slots=["kids"], train_gold=gold("ann kids bo"), preset="paper").model
    assert sfvjax.aggregate(PEOPLE, model=model, constraints=["list_bound"]).model.constraints[0].precision == 0.5
    assert sfvjax.aggregate(PEOPLE, model=model, constraints=[c.ListBound(1)]).model.constraints[0].precision == 1


def test_a_models_list_slots_need_not_occur_but_a_new_name_must():
    model = sfvjax.aggregate(PEOPLE, list_slots=["kids"]).model
    assert sfvjax.aggregate(TABLE, model=model, list_slots=["kids"]).model == model
    assert sfvjax.aggregate(TABLE, model=STORED / "paper.json", list_slots=["l"]).model.list_slots == {"l"}
    with pytest.raises(SettingError, match="no claim has that slot"):
        sfvjax.aggregate(TABLE, model=model, list_slots=["kdis"])


def test_a_model_is_applied_with_the_recalibration_that_it_stores(tmp_path):
    sfvjax.aggregate(TABLE, preset="auto").write(tmp_path)
    content = json.loads((tmp_path / "model.json").read_text())
    content["evidence"]["fitted"]["scoring"]["parameters"]["Recalibration"]["hard"]["centre"] = 50.0
    (tmp_path / "model.json").write_text(json.dumps(content))
    assert sfvjax.aggregate(TABLE, model=tmp_path / "model.json").values["probability"].max() < 1e-6


def test_estimates_can_be_passed_back_as_plain_data():
    result = sfvjax.aggregate(PEOPLE, preset="auto")
    evidence = sfvjax.evidence.Pooled(fitted=result.model.evidence.fitted)
    assert sfvjax.aggregate(TABLE, evidence=evidence).model.evidence == result.model.evidence


def damaged(node):
    """Copies of some JSON with one value replaced or something lost, each with whether it was a loss."""
    yield from ((junk, False) for junk in (None, "x", -1, [], {}))
    if isinstance(node, dict):
        for key, value in node.items():
            yield {k: v for k, v in node.items() if k != key}, True
            yield from (({**node, key: copy}, lost) for copy, lost in damaged(value))
    elif isinstance(node, list) and node:
        yield node[1:], True
        yield from (([copy, *node[1:]], lost) for copy, lost in damaged(node[0]))


def test_damaged_evidence_of_format_1_is_refused_and_never_crashes(tmp_path):
    whole, path = json.loads((STORED / "learned.json").read_text()), tmp_path / "model.json"
    whole["evidence"]["fitted"]["closed"] = {
        "s": {
            "labels": ["x", "y"],
            "log_odds": [[[-0.1, -2.0], [-2.0, -0.1]]] * len(whole["evidence"]["fitted"]["sources"]),
        }
    }
    tolerated = []
    for evidence, lost in damaged(whole["evidence"]):
        path.write_text(json.dumps({**whole, "evidence": evidence}))
        try:
            sfvjax.aggregate(TABLE, model=path)
        except InputError:
            continue
        if lost:
            tolerated.append(evidence["fitted"]["closed"])
    assert tolerated == [{}]  # A model need have no closed set, so the loss of a whole one cannot be seen.


def test_damaged_evidence_is_refused_or_still_gives_probabilities(tmp_path):
    whole, path = json.loads((STORED_2 / "learned.json").read_text()), tmp_path / "model.json"
    table, refused = pl.read_csv(STORED_2 / "claims.csv").gather_every(20), []
    for fitted, _ in damaged(whole["evidence"]["fitted"]):
        path.write_text(json.dumps({**whole, "evidence": {**whole["evidence"], "fitted": fitted}}))
        try:
            assert sfvjax.aggregate(table, model=path).values["probability"].is_between(0, 1).all()
            refused.append(False)
        except InputError:
            refused.append(True)
    assert np.mean(refused) > 0.85


@pytest.mark.filterwarnings("ignore::sfvjax.errors.SfvjaxWarning")
def test_damaged_constraints_never_crash(tmp_path):
    parts = storable_parts(tmp_path)["constraints"]
    sfvjax.aggregate(PEOPLE, constraints=[parts[name] for name in ("hierarchy", "inverse", "exactly_one")]).write(
        tmp_path
    )
    path = tmp_path / "model.json"
    whole, refused = json.loads(path.read_text()), 0
    for constraint in whole["constraints"]:
        for copy, _ in damaged(constraint):
            path.write_text(json.dumps({**whole, "constraints": [copy]}))
            try:
                sfvjax.aggregate(PEOPLE, model=path)
            except SfvjaxError:
                refused += 1
    assert refused > 50
