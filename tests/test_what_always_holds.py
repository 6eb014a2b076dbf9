"""Seeded properties of any table of claims, under the default settings."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from panels import quiz
from polars.testing import assert_frame_equal

import sfvjax
from sfvjax.decide import Precision
from sfvjax.errors import SfvjaxError

SLOT, KEYS = ["entity", "slot"], ["entity", "slot", "value"]
# A spreadsheet reads each of these names as a number, a date or a truth value, and some of them as the same one.
ENTITIES = ["2.5", "2.50", "007", "7", "1e2", "100", "true", "3-4", *(f"item {k}" for k in range(200))]
VALUES = {
    "verdict": ["pass", "fail"],
    "colour": ["red", "green", "blue", "-1", "=2+2"],
    "author": [f"Ann Lee {k}" for k in range(300)],
    "tags": ["York", "New York", "US", "us", "oil", "olive oil", "Ni", "NI", "C", "C++"],
}
any_seed = pytest.mark.parametrize("seed", range(12))


@dataclass
class Table:
    """Up to six sources of any skill, which may be silent, give confidences, or give several samples."""

    rows: pl.DataFrame

    @classmethod
    def random(cls, seed):
        rng = np.random.default_rng(seed)
        skills, attention = rng.uniform(0.5, 0.98, rng.integers(1, 7)), rng.choice([1, 1, 0.7])
        samples, rows = rng.choice([1, 1, 3]), []
        for entity in ENTITIES[: rng.choice([2, 10, 60])]:
            for slot, values in VALUES.items():
                truths = rng.choice(values, 3 if slot == "tags" else 1, replace=False)
                for source in np.flatnonzero(rng.random(len(skills)) < attention):
                    for sample in range(samples):
                        said = {true if rng.random() < skills[source] else rng.choice(values) for true in truths}
                        rows += [(f"s{source}", entity, slot, str(value), str(sample)) for value in sorted(said)]
        frame = pl.DataFrame(rows, ["source", *KEYS, "sample"], orient="row")
        if rng.random() < 0.5:
            frame = frame.with_columns(confidence=rng.uniform(0.55, 1, len(frame)).round(2))
        return cls(frame if samples > 1 else frame.drop("sample"))

    def fuse(self, **options):
        return sfvjax.aggregate(self.rows, list_slots=["tags"], **options)


def answers(result):
    return set(result.values.filter("accepted").select(KEYS).rows())


def probabilities(result):
    return result.values.select(*KEYS, "probability").sort(KEYS)


@any_seed
def test_agreement_is_kept(seed):
    table = Table.random(seed)
    voices = table.rows.drop(*KEYS, "confidence", strict=False).unique()
    agreed = [("agreed", "tags", tag) for tag in VALUES["tags"][seed % 4 :]]
    agreed += [("agreed", slot, VALUES[slot][seed % 2]) for slot in ("verdict", "colour", "author")]
    added = voices.join(pl.DataFrame(agreed, KEYS, orient="row"), how="cross")
    result = Table(pl.concat([table.rows, added], how="diagonal")).fuse()
    assert {row for row in answers(result) if row[0] == "agreed"} == set(agreed)


@pytest.mark.parametrize("mistakes", [2, 20])
def test_correcting_a_few_shared_mistakes_leaves_the_other_agreed_answers(mistakes):
    rows = [{"source": source, "entity": str(n), "value": f"answer {n}"} for source in "abc" for n in range(100)]
    result = sfvjax.aggregate(rows, corrections=[{"entity": str(n), "value": None} for n in range(mistakes)])
    assert answers(result) == {(str(n), "value", f"answer {n}") for n in range(mistakes, 100)}


@any_seed
def test_names_and_order_do_not_matter(seed, tmp_path):
    table = Table.random(seed)
    shuffled = table.rows.sample(fraction=1, shuffle=True, seed=seed)
    for number, (_, own) in enumerate(shuffled.group_by("source", maintain_order=True)):
        own.with_columns(source=pl.lit(f"model {number}")).write_csv(tmp_path / f"{9 - number}.csv")
    renamed = sfvjax.aggregate(tmp_path, list_slots=["tags"])
    assert_frame_equal(probabilities(renamed), probabilities(table.fuse()), abs_tol=1e-6)


@pytest.mark.parametrize("seed", [0, 3, 5, 18])
def test_names_and_order_do_not_matter_with_labels(seed):
    table = Table.random(seed)
    labels = table.fuse(decision="top").values.filter("accepted").select(KEYS).sample(fraction=0.6, seed=seed)
    renamed = Table(table.rows.reverse().with_columns(pl.col("source").replace({"s0": "z", "s1": "y"})))
    first, second = (probabilities(each.fuse(train_gold=labels)) for each in (table, renamed))
    assert_frame_equal(first, second, abs_tol=1e-5)


@any_seed
def test_a_model_is_whole(seed, tmp_path):
    table, aliases = Table.random(seed), tmp_path / "aliases.csv"
    aliases.write_text("alias,value\ngreen,blue\n")
    batch = table.fuse(no_answer=["-1"], grouping=sfvjax.grouping.Spellings(aliases=aliases))
    batch.model.save(tmp_path / "model.json")
    aliases.unlink()
    model = sfvjax.load_model(tmp_path / "model.json")
    assert answers(model.apply(table.rows)) == answers(batch)
    for entity in table.rows["entity"].unique().sort().head(3):
        alone = model.apply(table.rows.filter(entity=entity))
        assert answers(alone) == {row for row in answers(batch) if row[0] == entity}
        assert_frame_equal(probabilities(alone), probabilities(batch).filter(entity=entity), abs_tol=1e-9)


@any_seed
def test_a_correction_stays_with_what_it_corrected(seed):
    """The sheet is sorted, and its names are rewritten as a spreadsheet would."""
    table = Table.random(seed)
    sheet = table.fuse().review(1000).filter(pl.col("entity").is_in(["2.50", "007", "1e2", "true"]))
    sheet = sheet.with_columns(correction=pl.format("fixed {}", pl.int_range(pl.len())))
    as_number = pl.col("entity").cast(float, strict=False).cast(str).str.strip_suffix(".0")
    saved = sheet.with_columns(entity=as_number.fill_null(pl.col("entity").str.to_uppercase())).sort("correction")
    corrected = table.fuse(corrections=saved).answers.filter("corrected")
    assert set(corrected.select(KEYS).rows()) == set(sheet.select(*SLOT, "correction").rows())


@any_seed
def test_nothing_improbable_is_accepted(seed):
    """In the second batch no two sources ever agree, and in the third they only deny."""
    table = Table.random(seed)
    assert table.fuse().values.filter("accepted")["probability"].min() > 0.2
    guesses = [{"source": s, "entity": e, "value": f"{s} {e}"} for s in range(6 + seed) for e in range(1 + 3 * seed)]
    assert answers(sfvjax.aggregate(guesses)) == set()
    assert answers(Table(table.rows.with_columns(confidence=0.0)).fuse()) == set()


def test_a_promise_holds_at_its_rate():
    """The sources err together, so their probabilities overstate. Of 10 promises at 90%, about one may fail."""
    made = kept = 0
    for seed in range(10):
        simulated, rng = quiz([0.9, 0.85, 0.8], labels=4, items=600, seed=seed), np.random.default_rng(seed)
        is_trap = rng.random(600) < 0.12
        simulated.answers[:2, is_trap] = (simulated.truth[is_trap] + 1) % 4
        sample = simulated.gold.sample(200, seed=seed)
        result = sfvjax.aggregate(simulated.claims, train_gold=sample, decision=Precision(0.85, confidence=0.9))
        if accepted := answers(result):
            made += 1
            kept += len(accepted & set(simulated.gold.select(KEYS).rows())) >= 0.85 * len(accepted)
    assert made >= 5
    assert made - kept <= 1


@pytest.mark.parametrize(
    "setting",
    [
        {"preset": "paper"},
        {"grouping": "exact"},
        {"evidence": "by_claim"},
        {"loss": "log"},
        {"weights": "inverse_rank"},
        {"constraints": [sfvjax.constraints.AtMost("tags", 1)]},
        {"decision": sfvjax.decide.Threshold(0.99, 0.99)},
        {"list_slots": ["tags", "colour"]},
        {"list_slots": ["tags", "color"]},
        {"types": {"size": "number"}},
        {"columns": {"sample": "draw"}},
        {"no_answer": ["red"]},
        {"sources": ["s0"]},
        {"header": False},
        {"train_claims": [{"source": "s0", "entity": "7", "value": "x"}]},
        {"train_gold": [{"entity": "7", "slot": "verdict", "value": "pass"}]},
        {"corrections": [{"entity": "7", "slot": "verdict", "value": "void"}]},
    ],
    ids=str,
)
@pytest.mark.parametrize("is_fitted", [False, True])
def test_a_setting_acts_or_is_refused(setting, is_fitted):
    rows = quiz([0.9, 0.7, 0.6], labels=3, items=20).claims.with_columns(
        pl.col("source").str.replace("s0", "s"),
        pl.col("entity").str.tail(2).cast(int).cast(str),
        value=pl.col("value").replace({"v0": "red", "v1": "green", "v2": "blue"}),
        confidence=np.linspace(0.5, 1, 60),
    )
    rows = pl.concat([rows.with_columns(slot=pl.lit(slot)) for slot in ("verdict", "colour", "tags")])
    rows = rows.with_columns(value=pl.when(source="s2").then(pl.col("value").str.to_uppercase()).otherwise("value"))
    given = {"list_slots": ["tags"]}
    if is_fitted:
        given["model"] = sfvjax.aggregate(rows, **given).model
    usual = sfvjax.aggregate(rows, **given).values
    try:
        changed = sfvjax.aggregate(rows, **given | setting).values
    except SfvjaxError:
        return
    assert not changed.equals(usual)


def test_a_name_for_a_column_acts_or_is_refused():
    rows = [{"source": "a", "entity": "e", "value": "the question", "reply": "x"}]
    with pytest.raises(SfvjaxError, match="'replies', but no table"):
        sfvjax.aggregate(rows, columns={"value": "replies"})
    result = sfvjax.aggregate(rows, columns={"value": "reply"}, gold_columns={"value": "truth"})
    assert result.score([{"entity": "e", "value": "y", "truth": "x"}])["f1"] == 1


@pytest.mark.parametrize("seed", range(6))
def test_no_file_of_the_users_is_replaced(seed, tmp_path):
    """The user edits some of a run's files, and adds one under a name that another run might use."""
    rng, result = np.random.default_rng(seed), Table.random(seed).fuse()
    result.write(tmp_path)
    edited = rng.choice(sorted(path.name for path in tmp_path.glob("[!.]*")), seed % 3, replace=False)
    added = rng.choice(["config.yaml", "records.jsonl", "audit.csv", "ensemble.tsv", "held_out.csv", "spans.csv"])
    own = {tmp_path / name: f"mine {name}".encode() for name in (*edited, added)}
    for path, content in own.items():
        path.write_bytes(content)
    try:
        Table.random(seed + 1).fuse().write(tmp_path)
    except SfvjaxError:
        assert len(edited)
    assert {path: path.read_bytes() for path in own} == own
