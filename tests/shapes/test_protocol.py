"""A user's shape gets all that a built-in one does, and the conformance check tells a sound one from a broken one."""

import json
from dataclasses import dataclass, replace

import polars as pl
import pytest
from support import claims, command, gold

import sfvjax
from sfvjax import testing
from sfvjax._util import catalogue
from sfvjax.errors import InputError, SettingError
from sfvjax.shapes import Claims, Clusters, Gold, Kbp, Records, Shape, Spans, Structure, Table

POEMS = {
    "a": {"ode": "sun / sea", "lay": "oak / elm", "hymn": "war / ?"},
    "b": {"ode": "sun / sky", "lay": "oak / elm", "hymn": "war / ?"},
    "c": {"ode": "sun / sea", "lay": "ash / elm", "hymn": "war / woe"},
}
TRUE = {"ode": "sun / sea", "lay": "oak / elm", "hymn": "war / woe"}


@dataclass(frozen=True)
class Poems(Shape):
    """Each source's reading of some poems. A line is an entity, and its poem is the unit."""

    gap: str = ""

    def encode(self, readings):
        rows = pl.concat(self._lines(own).with_columns(source=pl.lit(name)) for name, own in readings.items())
        units = {line: line.partition("/")[0] for line in rows["entity"]}
        return Claims(rows.with_columns(confidence=1.0), structure=Structure(units=units))

    def encode_gold(self, poems, columns):
        lines = self._lines(poems)
        return Gold(lines, lines.select("entity", "slot"))

    def decode(self, fused):
        poems = fused.answers.group_by(pl.col("entity").str.extract("(.*)/")).agg(pl.col("value").str.join(" / "))
        return dict(poems.sort("entity").rows())

    def write(self, fused, folder, asked):
        (folder / "poems.json").write_text(json.dumps(self.decode(fused)))

    def score(self, evaluation):
        return {"lines": len(evaluation.asked)}

    def _lines(self, poems):
        rows = [
            (f"{name}/{k}", "text", line) for name, text in poems.items() for k, line in enumerate(text.split(" / "))
        ]
        return pl.DataFrame(rows, ["entity", "slot", "value"], orient="row").filter(pl.col("value") != self.gap)


def test_a_users_shape_is_fused_written_and_scored(tmp_path):
    result = sfvjax.aggregate(POEMS, shape=Poems(gap="?"))
    scores = result.write(tmp_path, TRUE)
    assert result.decode() == json.loads((tmp_path / "poems.json").read_text()) == TRUE
    assert (scores["f1"], scores["lines"]) == (1, 6)


def test_a_model_stores_a_users_settings_and_given_ones_win(tmp_path):
    sfvjax.aggregate(POEMS, shape=Poems(gap="?")).model.save(tmp_path / "model.json")
    model = sfvjax.load_model(tmp_path / "model.json")
    assert model.apply(POEMS, shape=Poems()).decode() == TRUE
    assert model.apply(POEMS, shape=Poems(gap="woe")).decode()["hymn"] == "war / ?"


def test_labels_and_corrections_reach_a_users_shape():
    correction = gold("ode/1 text sky")
    result = sfvjax.aggregate(POEMS, shape=Poems("?"), train_gold={"lay": "oak / elm"}, corrections=correction)
    assert result.decode() == TRUE | {"ode": "sun / sky"}
    assert set(result.held_out["unit"]) == {"lay"}


def test_cross_validation_deals_whole_units():
    assert sfvjax.cross_validate(POEMS, TRUE, shape=Poems("?"), folds=3)["f1"] == 1
    with pytest.raises(SettingError, match="only 3 "):
        sfvjax.cross_validate(POEMS, TRUE, shape=Poems("?"), folds=4)


def test_no_fold_is_trained_on_a_part_of_the_record_that_it_scores():
    class Spy(sfvjax.decide.Threshold):
        def fit(self, candidates, labelled):
            trained.append(set(labelled["entity"]))
            return sfvjax.decide.Threshold()

    trained = []
    records = [{"id": k, "town": f"t{k}", "lines": [{"sku": f"x{k}"}, {"sku": f"y{k}"}]} for k in range(8)]
    sfvjax.cross_validate({"a": records, "b": records}, records, shape="records", folds=4, decision=Spy())
    wholes = [{f"{k}{part}" for part in ("", "/lines[0]", "/lines[1]")} for k in range(8)]
    assert [sorted(len(whole & entities) for whole in wholes) for entities in trained] == [[0] * 2 + [3] * 6] * 4


def test_the_worth_of_sources_takes_a_shape():
    worth = sfvjax.source_value(POEMS, TRUE, shape=Poems("?"))
    assert worth.sort("source").select("answers", "accuracy").rows() == [(5, 1), (5, 0.8), (6, pytest.approx(5 / 6))]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"shape": Poems}, "cannot serve as a shape"),
        ({"shape": "poems"}, "Choose from clusters"),
        ({"shape": Poems(), "wide": True}, "describes a table of claims, and not poems"),
        ({"shape": "clusters", "loss": "huber"}, "search of its own"),
    ],
)
def test_what_a_shape_cannot_take_is_refused(options, words):
    with pytest.raises(SettingError, match=words):
        sfvjax.aggregate(POEMS, **options)


@pytest.mark.parametrize("name", ["los", "_model"])
def test_an_unknown_option_is_not_blamed_on_a_table(name):
    with pytest.raises(TypeError, match=rf"^aggregate\(\) got an unexpected keyword argument '{name}'"):
        sfvjax.aggregate_records({"a": [{"id": 1, "city": "Oslo"}]}, **{name: "huber"})


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (["data.shape=poems"], "data.shape cannot be"),
        (["+shape=records"], "as in data=records"),
        (["data.shape=no.Such"], "Cannot build `data.shape`"),
        (["data.shape=json.JSONEncoder"], "cannot serve as a shape"),
        (["data=records", "data.columns.value=v"], "data.columns describes a table of claims, and not records"),
        (["data=spans", "data.no_answer=x"], "data.no_answer describes a table of claims, and not spans"),
    ],
)
def test_the_command_line_refuses_the_same(save, tmp_path, line, words):
    done = command("run", f"data.path={save(claims('a e s x').write_csv())}", *line, cwd=tmp_path)
    assert done.returncode == 1
    assert words in done.stderr


def test_a_shape_adapts_the_method_on_the_command_line_too(save, tmp_path):
    spans = save("source,document,start,end,label\na,d,0,2,X\nb,d,0,2,X\nc,d,1,2,X\n")
    assert command("run", f"data.path={spans}", "data.shape=spans", "out=o", cwd=tmp_path).returncode == 0
    model = sfvjax.load_model(tmp_path / "o/model.json")
    assert (model.grouping, model.constraints) == (sfvjax.grouping.Exact(), (sfvjax.constraints.NoOverlap(),))


def test_a_setting_may_be_an_iterator():
    table = claims("a e s x", "a e s y", "b e s x", "b e s y", "c e s ?")
    result = sfvjax.aggregate(table, list_slots=iter(["s"]), no_answer=iter(["?"]))
    assert result.values.select("value", "accepted").rows() == [("x", True), ("y", True)]
    result = sfvjax.aggregate_records({"a": [{"id": 1, "n": 2, "m": "?"}]}, no_answer=iter(["?"]))
    assert result.model.shape["no_answer"] == ["?"]


def test_claims_that_a_shape_has_read_take_no_further_settings():
    read = Table().encode(claims("a e s x", "b e s z"))
    assert len(sfvjax.aggregate(read).values) == 2
    with pytest.raises(SettingError, match="read already"):
        sfvjax.aggregate(read, no_answer=["z"])


def test_a_shapes_encoding_holds_for_the_tables_of_the_parts(tmp_path):
    """Detection would take so short a file for another encoding."""
    (tmp_path / "aliases.csv").write_bytes("alias,value\nЮж,Bank\n".encode("cp866"))
    sources = {"a": [{"id": 1, "town": "Юж"}], "b": [{"id": 1, "town": "Bank"}]}
    grouping = sfvjax.grouping.Spellings(aliases=tmp_path / "aliases.csv")
    assert sfvjax.aggregate_records(sources, grouping=grouping, encoding="cp866").values["supporters"].to_list() == [2]


def test_every_built_in_shape_conforms(save):
    run = "Q1\tper:title\t{0}\tD2:100-140\tpotter\tD2:10-15\t0.9\nQ1\tper:age\t{0}\tD2:1-40\t{1}\tD2:10-12\t0.5\n"
    records = {
        name: [{"id": 1, "n": n, "lines": [{"sku": "x"}, {"sku": name}]}] for name, n in zip("abc", "5??", strict=True)
    }
    tags = {"a": [["B-X", "I-X", "O"]], "b": [["B-X", "I-X", "B-Y"]], "c": [["O", "B-X", "B-Y"]]}
    cases = {
        "table": (Table(no_answer=["z"]), claims("a e s x", "b e s z", "c e s z", "a f s y"), gold("e s x")),
        "kbp": (Kbp(), [save(run.format(team, age), f"{team}.tsv") for team, age in (("t1", 40), ("t2", 41))], None),
        "records": (Records(keys={"lines": "sku"}, no_answer=["?"]), records, records["a"]),
        "spans": (Spans(nested=True, exhaustive=False), tags, tags["b"]),
        "clusters": (Clusters(), {"a": [1, 1, 2], "b": [5, 5, 5], "c": [0, 0, 9]}, None),
    }
    assert sorted(cases) == list(catalogue.names("shape"))
    for case in (*cases.values(), (Poems("?"), POEMS, TRUE)):
        assert testing.check_shape(*case) is None


def with_rows(change):
    def encode(self, readings):
        sound = Poems.encode(self, readings)
        return replace(sound, rows=change(sound.rows))

    return {"encode": encode}


def misspelt(labels):
    return replace(labels, rows=labels.rows.with_columns(pl.col("value") + "s"))


BROKEN = {
    "'value' of text": with_rows(lambda rows: rows.with_columns(value=1)),
    "trimmed": with_rows(lambda rows: rows.with_columns(pl.col("slot") + " ")),
    "from 0 to 1": with_rows(lambda rows: rows.with_columns(confidence=2.0)),
    "abstention": with_rows(lambda rows: rows.with_columns(empty=True)),
    "order of the sources": with_rows(lambda rows: rows.filter(pl.col("source") == pl.first("source"))),
    "copy of the shape": {"encode": lambda self, readings: replace(Poems.encode(self, readings), shape=Table())},
    "saved model reads": {"with_model": lambda self, model: self},
    "Confirming": {"normalise_corrections": lambda self, corrections: misspelt(corrections)},
    "No value of the gold": {
        "encode_gold": lambda self, poems, columns: misspelt(Poems.encode_gold(self, poems, None))
    },
}


@pytest.mark.parametrize("words", BROKEN)
def test_a_broken_shape_is_caught(words):
    broken = type("Broken", (Poems,), BROKEN[words])
    with pytest.raises(AssertionError, match=words):
        testing.check_shape(broken("?"), POEMS, TRUE)


def test_data_that_makes_no_claims_is_refused():
    with pytest.raises(InputError, match="no claims"):
        sfvjax.aggregate({"a": {"ode": "?"}}, shape=Poems("?"))
