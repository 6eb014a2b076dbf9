import json
import os
import re
import subprocess
import sys

import polars as pl
import pytest
from hydra import compose, initialize_config_dir
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf
from panels import quiz
from support import ROOT, claims, command, gold, json_lines

import sfvjax
from sfvjax._util import catalogue
from sfvjax._util.catalogue import PARTS
from sfvjax.cli.config import build, plain
from sfvjax.cli.overrides import quoted
from sfvjax.data.layout import conditions_of
from sfvjax.method import preset, resolved

# Hydra 1.4 warns of what `launch` sets up for a command, and these tests compose configs without it.
pytestmark = pytest.mark.filterwarnings(r"ignore:(?s).*(version_base|execution.whitelist)")

FILES = {"answers.csv", "values.csv", "values.parquet", "claims.parquet", "sources.csv", "metrics.json", "model.json"}


def composed(*overrides):
    with initialize_config_dir(str(catalogue.CONF), version_base=None):
        return compose("run", list(overrides))


@pytest.mark.parametrize("name", catalogue.names("preset"))
def test_a_preset_is_the_same_in_python_and_in_config(name):
    config = composed(f"preset={name}")
    for part in PARTS:
        built = build(config, part)
        assert (tuple(built.values()) if part == "constraints" else built) == getattr(preset(name), part)


@pytest.mark.parametrize("group", ["grouping", "evidence", "loss", "weights", "decision"])
def test_a_name_means_the_same_in_python_and_in_config(group):
    for name in set(catalogue.names(group)) - {"file"}:
        assert build(composed(f"{group}={name}"), group) == catalogue.part(group, name)


def test_every_metric_builds():
    names = catalogue.names("metrics")
    built = build(composed(f"metrics=[{','.join(names)}]"), "metrics")
    assert {name: metric.func for name, metric in built.items()} == catalogue.targets("metrics")


@pytest.mark.parametrize("text", ["o_${oc.env:HOME}", r"a\${b}", "${", "it's [1],x=y"])
def test_a_path_is_never_interpolated(text):
    config = composed(*quoted([f"out={text}", "constraints=[facts]", f"constraints.facts.path={text}"]))
    assert config.out == text
    assert str(build(config, "constraints")["facts"].path) == text


@pytest.mark.parametrize(
    ("key", "written", "meant"),
    [
        ("data.columns.source", "Système (v2), β", "Système (v2), β"),
        ("data.columns.entity", "[id]", "[id]"),
        ("data.columns.value", "[Réponse [1],2020]", ["Réponse [1]", "2020"]),
        ("data.gold_columns.value", "GOLDEN:vérité", "GOLDEN:vérité"),
        ("data.no_answer", "[-1,[invalid],'a,b']", ["-1", "[invalid]", "a,b"]),
        ("data.sources", "[Zoë,GPT (large)]", ["Zoë", "GPT (large)"]),
        ("constraints.at_most.slot", "père (bio)", "père (bio)"),
        ("data.columns.value", "{âge:Q [1],l'été (2):0.5}", {"âge": "Q [1]", "l'été (2)": "0.5"}),
        ("constraints.at_most.k", "2", 2),
    ],
)
def test_names_need_no_quotes(key, written, meant):
    assert OmegaConf.select(composed(*quoted(["constraints=[at_most]", f"{key}={written}"])), key) == meant


@pytest.mark.parametrize(
    "written",
    [
        ["data.types.items.due=date:mdy", "+data.types.stars=ordinal:très bas<haut"],
        ["data.types={items.due:date:mdy,stars:ordinal:très bas<haut}"],
        ["data.types.items.due=date:mdy", "data.types.stars={_target_:sfvjax.types.Ordinal,levels:['très bas',haut]}"],
    ],
)
def test_types_need_no_quotes(written):
    given = resolved({"types": build(composed(*quoted(written)).data, "types")})["types"]
    assert given == {"items.due": sfvjax.types.Date("mdy"), "stars": sfvjax.types.Ordinal(["très bas", "haut"])}


MISREAD = ["3.10", "007", "1e3", "1_000", "-0", "+5", "true", "FALSE", "Null", "inf", "nan"]
RULES = "constraints=[excludes,implies,exactly_one,order,hierarchy,logic,symmetric,list_bound]"


def setting_of(key, written):
    config = composed(*quoted([RULES, "decision=threshold", "data=records", f"{key}={written}"]))
    return plain(OmegaConf.select(config, key.lstrip("+")))


@pytest.mark.parametrize(
    "key",
    [
        *("constraints.excludes.value", "constraints.implies.other_value", "constraints.excludes.slot"),
        *("constraints.order.before", "constraints.logic.value", "constraints.logic.formulas", "data.no_answer"),
        *("+constraints.symmetric.names.e1", "data.keys.items", "data.list_slots", "data.encoding", "data.id"),
    ],
)
def test_text_is_never_taken_for_a_number_or_a_truth_value(key):
    arguments = [quoted([f"{key}={text}"])[0] for text in MISREAD]
    assert [override.value() for override in OverridesParser.create().parse_overrides(arguments)] == MISREAD
    assert setting_of(key, "3.10") == "3.10"


@pytest.mark.parametrize(
    ("key", "written", "meant"),
    [
        ("data.no_answer", "null", "null"),
        ("data.no_answer", "['n/a, none',3.10, null]", ["n/a, none", "3.10", "null"]),
        ("data.no_answer", "[]", []),
        ("data.no_answer", "{a:1}", "{a:1}"),
        ("constraints.excludes.value", "null", "null"),
        ("constraints.excludes.value", "[none]", "[none]"),
        ("constraints.excludes.value", "'tis", "'tis"),
        ("data.id", "null", None),
        ("data.id", "'null'", "null"),
        ("data.gold", "null", None),
        ("constraints.exactly_one.options", "null", None),
        ("constraints.exactly_one.options", f"[{','.join(MISREAD)},null]", [*MISREAD, "null"]),
        ("constraints.hierarchy.chains", "[[01,1.10],[true,null]]", [["01", "1.10"], ["true", "null"]]),
        ("constraints.logic.formulas", "[dry == not rain,(a or b) -> c]", ["dry == not rain", "(a or b) -> c"]),
        ("costs", "{3.10:1,007:2.5,true:1e3,null:4}", {"3.10": 1, "007": 2.5, "true": 1000, "null": 4}),
        ("+decision.by_slot", "{per:age:0.2,'a, b':0.3}", {"per:age": 0.2, "a, b": 0.3}),
        ("+constraints.symmetric.names", "{1:007,e2:null}", {"1": "007", "e2": "null"}),
        ("data.columns.value", "{size:1.10,b:true}", {"size": "1.10", "b": "true"}),
        ("data.keys", "{items:007}", {"items": "007"}),
        (
            "data.types.v",
            "{_target_:a.B,levels:[3.9,3.10],n:2}",
            {"_target_": "a.B", "levels": ["3.9", "3.10"], "n": 2},
        ),
        ("data.types", "{01:{_target_:a.B,levels:[1.0,02]}}", {"01": {"_target_": "a.B", "levels": ["1.0", "02"]}}),
        ("+constraints.mine.value", "0.50", 0.5),
    ],
)
def test_lists_dicts_and_null(key, written, meant):
    assert setting_of(key, written) == meant


def test_a_rule_given_as_a_dict_keeps_its_text_and_its_other_settings():
    config = composed(*quoted(["constraints=[excludes]", "constraints.excludes={slot:per:age,other:07,value:3.10}"]))
    assert build(config, "constraints")["excludes"] == sfvjax.constraints.Excludes("per:age", "07", "3.10")


@pytest.mark.parametrize("written", ["3.10,'a,b',null", "choice(3.10, 'a,b', null)"])
def test_a_sweep_keeps_each_choice_as_text(written):
    override = OverridesParser.create().parse_override(quoted(["-m", f"constraints.implies.value={written}"])[1])
    assert [choice.text for choice in override.sweep_iterator()] == ["3.10", "a,b", "null"]


def test_a_sweep_of_numbers_is_left_to_hydra():
    arguments = ["-m", "constraints.at_most.k=range(1,4)", "constraints.list_bound.precision=0.50,null"]
    assert quoted(arguments) == arguments


def test_such_values_reach_the_result(tmp_path):
    rows = ["a e build 007", "b e build null", "c e build null", "a e tested true", "b e tested true"]
    claims(*rows).write_csv(tmp_path / "c.csv")
    rule = [f"constraints.excludes.{key}" for key in ("slot=build", "value=007", "other=tested", "other_value=true")]
    line = ["data.path=c.csv", "data.no_answer=null", "preset=paper", "constraints=[excludes]", *rule, "out=out"]
    assert command("run", *line, cwd=tmp_path).stderr == ""
    values = pl.read_parquet(tmp_path / "out/values.parquet")
    assert dict(values["value", "probability"].rows()) == pytest.approx({"007": 1 / 3, "true": 2 / 3})


@pytest.mark.parametrize(
    ("arguments", "first_line", "evidence"),
    [
        ([], "Method: auto", "Pooled"),
        (["decision=top"], "Method: auto, with decision=top", "Pooled"),
        (["loss=huber"], "Method: paper, with loss=huber", "ByClaim"),
        (["weights=uniform"], "Method: paper, with weights=uniform", "ByClaim"),
        (["preset=auto", "loss=huber"], "Method: auto, with loss=huber", "Pooled"),
        (["data=records", "data.path=replies", "loss=huber"], "Method: auto, with loss=huber", "Pooled"),
    ],
)
def test_the_first_line_names_the_method_that_is_fitted(tmp_path, save, arguments, first_line, evidence):
    claims("a e s x", "b e s x", "c e s y").write_csv(tmp_path / "c.csv")
    for source in "ab":
        save(json_lines({"id": 1, "total": 5}), f"replies/{source}.jsonl")
    table = [] if "data=records" in arguments else ["data.path=c.csv"]
    done = command("run", *table, *arguments, "out=out", cwd=tmp_path)
    assert done.stdout.splitlines()[0] == first_line, done.stderr
    assert json.loads((tmp_path / "out/model.json").read_text())["evidence"]["type"] == evidence
    if not arguments:
        again = command("run", *table, "model=out/model.json", "out=again", cwd=tmp_path)
        assert again.stdout.splitlines()[0] == "Method: the model out/model.json"


def test_records_default_to_auto():
    assert composed("data=records").evidence == composed("preset=auto").evidence
    assert composed("data=records", "preset=paper").evidence == composed("preset=paper").evidence


def test_records_give_the_same_files_as_in_python(tmp_path, save):
    for source, total in zip("abc", ("$5.00", 5, "N/A"), strict=True):
        items = [{"sku": "x", "n": source}, {"sku": "y", "n": 1}]
        save(json_lines(*({"doc": k, "total": total, "items": items} for k in range(4))), f"replies/{source}.jsonl")
    truth = save(json_lines(*({"doc": k, "total": 5.0, "items": []} for k in range(4))), "gold.jsonl")
    reading = "data=records data.path=replies data.id=doc data.keys.items=sku data.no_answer=[N/A]"
    done = command("run", *reading.split(), "data.types.total=money", "data.gold=gold.jsonl", "out=1", cwd=tmp_path)
    assert "more rows in answers.csv" in done.stdout, done.stderr
    options = {"id": "doc", "keys": {"items": "sku"}, "no_answer": ["N/A"], "types": {"total": "money"}}
    sfvjax.aggregate_records(tmp_path / "replies", **options).write(tmp_path / "2", truth)
    for name in ("records.jsonl", "answers.csv", "metrics.json", "model.json"):
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "2" / name).read_bytes(), name


def test_the_terminal_gets_only_text_in_its_own_encoding(tmp_path):
    (tmp_path / "c.csv").write_bytes("кто,entity,value,truth\na,e,Київ\x1b[2J,x\nb,e,-1,x\n".encode("cp1251"))
    reading = "data.encoding=cp1251 data.columns.source=кто data.no_answer=[-1] data.gold_columns.value=truth"
    env = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = command("run", "data.path=c.csv", "data.gold=c.csv", *reading.split(), "out=out", cwd=tmp_path, env=env)
    assert r"\u041a\u0438\u0457\u0432\x1b[2J" in done.stdout, done.stderr
    assert json.loads((tmp_path / "out/metrics.json").read_text())["responses"] == 1


def test_a_quoted_path_is_left_to_hydra():
    assert composed(*quoted(["out='seed_${data.seed}'"])).out == "seed_0"


def test_runs_with_no_files_and_caches_its_kernels(tmp_path):
    env = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    done = command("run", "loss=huber", "weights=inverse_rank", cwd=tmp_path, env=env)
    assert (done.returncode, done.stderr) == (0, "")
    assert all(word in done.stdout for word in ("simulated", "best source", "vote", "averaging", "brier"))
    (out,) = (tmp_path / "outputs").iterdir()
    assert {path.name for path in out.iterdir()} >= FILES
    cached = set((tmp_path / "cache/sfvjax").iterdir())
    again = command("run", "loss=huber", "data.entities=120", cwd=tmp_path, env=env)
    assert (again.returncode, again.stderr) == (0, "")
    assert cached == set((tmp_path / "cache/sfvjax").iterdir()) != set()


def test_the_cache_is_limited_and_recovers_from_a_damaged_entry(tmp_path):
    script = """if True:
        import os, pathlib, warnings
        from sfvjax.cli import compilation
        compilation.MOST_CACHE_BYTES = 20_000
        compilation.configure_jax()
        warnings.showwarning = lambda message, *_: print(compilation.mends_cache(message))
        import jax
        folder = pathlib.Path(os.environ["XDG_CACHE_HOME"], "sfvjax")
        def run(number):
            jax.clear_caches()
            assert int(jax.jit(lambda x: x + number)(1)) == 1 + number
        for number in range(20):
            run(number)
        sizes = [entry.stat().st_size for entry in folder.glob("*-cache")]
        assert 0 < len(sizes) < 20 and sum(sizes) <= 20_000, sizes
        for entry in folder.glob("*-cache"):
            entry.write_bytes(entry.read_bytes()[:100])
        run(19), run(19)
        assert [entry.stat().st_size > 100 for entry in folder.glob("*-cache")] == [True]
        assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
    """
    env = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("True\n", "")


def test_make_run_ranks_the_paper_beside_auto_under_outputs(tmp_path):
    arguments = re.search(r"^ARGS \?= (.*)", (ROOT / "Makefile").read_text(), re.M)[1]
    assert command("run", *arguments.split(), cwd=tmp_path).returncode == 0
    (out,) = (tmp_path / "outputs").iterdir()
    assert pl.read_csv(out / "summary.csv")["preset"].to_list() == ["auto", "paper"]
    models = sorted(out.glob("*/model.json"))
    assert [json.loads(path.read_text())["evidence"]["type"] for path in models] == ["ByClaim", "Pooled"]


def test_corrections_an_audit_and_costs_with_a_prior(tmp_path, save):
    panel = quiz([0.9, 0.7, 0.6], labels=4, items=30)
    panel.claims.write_csv(tmp_path / "claims.csv")
    earlier = panel.auto()
    earlier.write(tmp_path / "out")
    earlier.model.save(tmp_path / "old model.json")
    filled = save("entity,slot,correction\ne00000,q0,by hand\ne00001,q0,\n", "out/review.csv").read_bytes()
    save("source,cost\ns00,4\ns01,1\ns02,2\n", "costs, 2026.csv")
    paths = ["data.path=claims.csv", "prior=old model.json", "corrections=out/review.csv", "costs=costs, 2026.csv"]
    done = command("run", *paths, "review.slots=7", "review.audit=5", "review.seed=3", "out=out", cwd=tmp_path)
    assert "these scores are expected ones" in done.stdout, done.stderr
    assert "The new sheet is review-2.csv." in done.stdout

    result = earlier.model.refit(panel.claims, corrections=gold("e00000 q0 x").with_columns(value=pl.lit("by hand")))
    assert (tmp_path / "out/review.csv").read_bytes() == filled
    assert pl.read_csv(tmp_path / "out/answers.csv")["value"].to_list() == result.answers["value"].to_list()
    assert pl.read_csv(tmp_path / "out/review-2.csv").rows() == result.review(7).rows()
    assert pl.read_csv(tmp_path / "out/audit.csv").rows() == result.audit(5, seed=3).rows()
    assert dict(pl.read_csv(tmp_path / "out/source_value.csv")["source", "cost"].rows()) == {
        "s00": 4,
        "s01": 1,
        "s02": 2,
    }
    assert pl.read_csv(tmp_path / "out/best_subsets.csv")["budget", "sources"].row(0) == (1, "s01")


def test_fit_apply_and_score(tmp_path):
    name = "données (v2), a=b [1].csv"
    claims("a e s =1+1 0.6", "b e s y 0.9", "a f s p", "b f s q").write_csv(tmp_path / name)
    gold("f s p").write_csv(tmp_path / "train.csv")
    gold("e s =1+1").write_csv(tmp_path / "test.csv")
    command("run", f"data.path={name}", "weights=quadratic_penalty", "train.gold=train.csv", "out=1", cwd=tmp_path)
    command("run", "data=table", f"data.path={name}", "model=1/model.json", "out=2", cwd=tmp_path)
    assert (tmp_path / "1/values.csv").read_text() == (tmp_path / "2/values.csv").read_text()
    assert "'=1+1,0.6,true" in (tmp_path / "2/values.csv").read_text()
    assert pl.read_parquet(tmp_path / "2/values.parquet")["value"][0] == "=1+1"
    command("score", "key=test.csv", "response=2/values.csv", "metrics=[brier]", "out=3", cwd=tmp_path)
    assert json.loads((tmp_path / "3/metrics.json").read_text()) == pytest.approx({"brier": 0.08})


def test_kbp_runs_give_a_merged_run_and_verdicts(tmp_path, real_data):
    year = real_data / "kbp/2013"
    data = (
        f"data.path={year / 'runs'}",
        f"data.gold={year / 'key.tsv'}",
        f"data.slots={year / 'queries.xml'}",
    )
    assert command("run", "data=kbp", *data, "out=out", cwd=tmp_path).returncode == 0
    rescored = sfvjax.score_slots(year / "key.tsv", tmp_path / "out/ensemble.tsv", slots=year / "slots.txt")
    assert rescored["f1"] == json.loads((tmp_path / "out/metrics.json").read_text())["f1"]
    sfvjax.aggregate(year / "runs").write(tmp_path / "python", year / "key.tsv", slots=year / "queries.xml")
    for file in (tmp_path / "python").glob("[!.]*"):
        twins = (re.sub(rb'"commands":.*', b"", own.read_bytes()) for own in (file, tmp_path / "out" / file.name))
        assert file.suffix == ".parquet" or len(set(twins)) == 1, file.name  # Only the report's next step may differ.
    lines = sum(len(run.read_bytes().splitlines()) for run in (year / "runs").iterdir())
    assert len((tmp_path / "out/filter.tsv").read_text().splitlines()) == lines


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["data.path=bad.csv"], ["bad.csv", "line 3", "high"]),
        (["data=table"], ["data.path"]),
        (["loss=huber", "loss.delta=-1"], ["loss.delta", "-1"]),
        (["preset=learned"], ["train.gold", "preset=auto"]),
        (["data=records", "data.path=bad.csv", "engine=dask"], ["Dask does not read records"]),
        (["loss=hubert"], ["hubert", "quadratic"]),
        (["data.pth=x"], ["data.pth"]),
    ],
)
def test_a_failure_is_one_message_and_leaves_nothing(tmp_path, arguments, words):
    (tmp_path / "bad.csv").write_text("source,entity,value,confidence\na,e,x,1\nb,e,x,high\n")
    done = command("run", *arguments, cwd=tmp_path)
    assert done.returncode
    assert all(word in done.stderr for word in words), done.stderr
    assert "Traceback" not in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["bad.csv"]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["data.where.a.0.b=007", "data.where.c=null"], {"a.0.b": ("007",), "c": (None,)}),
        (["data.where.a.*.b=false", "+data.where.c=[x y,null]"], {"a.*.b": ("false",), "c": ("x y", None)}),
        (["data.where.INPUT:état (2)=a,b"], {"INPUT:état (2)": ("a,b",)}),
        (["data.where={a.*.b:false,c:{d:[1,2]}}"], {"a.*.b": ("false",), "c.d": ("1", "2")}),
    ],
)
def test_conditions_need_no_quotes(written, meant):
    assert conditions_of(plain(composed(*quoted(written)).data)["where"]) == meant


def test_conditions_act_on_each_shape_or_are_refused(save, tmp_path):
    found = [{"start": 0, "end": 0, "void": False}, {"start": 5, "end": 5, "void": True}]
    save(json_lines(*({"source": source, "document": "d", "spans": found} for source in "ab")), "spans.jsonl")
    reading = ["data.columns.start=spans.*.start", "data.columns.end=spans.*.end", "data.where.spans.*.void=false"]
    done = command("run", "data=spans", "data.path=spans.jsonl", *reading, "data.inclusive=true", "out=1", cwd=tmp_path)
    assert "data.where dropped 2 items by 'spans.*.void'." in done.stdout, done.stderr
    assert pl.read_csv(tmp_path / "1/spans.csv").select("start", "end").rows() == [(0, 1)]

    save("source,item,cluster,error\na,x,1,\nb,x,1,\nb,y,1,late\n", "links.csv")
    done = command("run", "data=clusters", "data.path=links.csv", "data.where.error=null", "out=2", cwd=tmp_path)
    assert "dropped 1 row" in done.stdout, done.stderr
    save("Q1\tper:title\tteam\tD2:100-140\tpotter\tD2:10-15\t0.5", "run.tsv")
    done = command("run", "data=kbp", "data.path=run.tsv", "data.where.error=null", "out=3", cwd=tmp_path)
    assert "data.where describes a table of claims, and not kbp" in done.stderr
