"""Free text through a whole run."""

import json

import numpy as np
import polars as pl
import pytest
from chatter import COLUMNS, dictation, groups, interview, said
from panels import quiz
from polars.testing import assert_frame_equal
from rapidfuzz.distance import Levenshtein
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from support import command

import sfvjax
from sfvjax.decide import Precision
from sfvjax.errors import InputError, SettingError
from sfvjax.grouping import Spellings
from sfvjax.types import Final, Text
from sfvjax.types.replies.pairs import MOST_COMPARED

NAMED, GOLD = interview()
CLAIMS = NAMED.select(COLUMNS)
any_seed = pytest.mark.parametrize("seed", range(4))


def answer(*replies, **options):
    return sfvjax.aggregate(said(*replies), decision="top", **options).answers["value"].item()


@any_seed
def test_sentences_are_fused_as_their_names_would_be(seed):
    named, gold = interview(seed=seed)
    result = sfvjax.aggregate(named.select(COLUMNS))
    refusal = pl.col("name").is_null()
    bare = named.select("source", "entity", value=pl.coalesce("name", "value"), confidence=1.0 - refusal)
    expected = sfvjax.aggregate(bare)
    found = result.answers.join(named.select("entity", "value", "name").unique(), on=["entity", "value"], how="left")
    found = found.select("entity", pl.col("name").alias("value"), "probability").sort("entity")
    assert_frame_equal(found, expected.answers.select(found.columns), abs_tol=1e-6)
    assert np.allclose(result.sources["precision"], expected.sources["precision"], atol=1e-6)
    assert result.score(gold)["f1"] == expected.score(gold)["f1"] > 0.9


@any_seed
def test_candidates_are_those_of_average_linkage(seed):
    rng, count = np.random.default_rng(seed), 20
    points = rng.normal(size=(count, 2))
    similarity = np.exp(-np.linalg.norm(points - points[:, None], axis=2) / 1.5)

    def looked_up(pairs):
        return similarity[pairs["reply"].cast(int), pairs["other"].cast(int)]

    cluster = fcluster(linkage(squareform(1 - similarity), "average"), 0.5, "distance")
    expected = sorted(np.flatnonzero(cluster == number).tolist() for number in set(cluster))
    assert groups(*map(str, range(count)), value_type=Text(similarity=looked_up)) == expected


def test_a_reply_that_agrees_with_two_rivals_does_not_join_them():
    assert len(groups("Oslo", "It is Oslo or Bergen.", "Bergen")) == 2
    assert len(groups("Berg", "It was Mia Berg.", "Tor Berg")) == 2
    assert len(groups("1931", "It was on 3 May 1931.", "May 5, 1931")) == 2


def test_the_answer_has_no_claim_that_only_one_source_makes():
    assert "Tor" not in answer("Mia Berg", "It was Mia Berg.", "Mia Berg wrote it.", "It was Mia Berg and Tor Dahl.")
    assert "Mia" in answer("Berg", "It was Mia Berg.", "Mia Berg wrote it.")


def test_a_refusal_is_never_the_answer():
    refusals = ["I don't know.", "I don't know.", "I'm sorry, but I do not know who wrote it."]
    assert answer(*refusals, "It was Mia Berg.", types={"value": "text"}) == "It was Mia Berg."
    result = sfvjax.aggregate(said(*refusals), types={"value": "text"}, decision="top")
    assert result.answers["status"].to_list() == ["no answer"]
    assert "Took 3 refusals" in result.notes[0]
    assert "'s0' refused with" in result.explain("q")
    corrections = [{"entity": "q", "value": "I don't know."}]
    assert answer(*refusals, types={"value": "text"}, corrections=corrections) == "I don't know."


def test_an_explanation_shows_the_replies_that_agree():
    lines = sfvjax.aggregate(said("The answer is Oslo.", "It is Oslo", "Bergen")).explain("q").splitlines()
    first = lines.index("  These replies were taken to agree:") + 1
    assert [line.split(":")[0] for line in lines[first : first + 3]] == [
        "  's0' claimed 'The answer is Oslo.'",
        "  's1' claimed 'It is Oslo'",
        "",
    ]


def test_aliases_and_provenance_hold_in_free_text():
    grouping = Spellings(aliases={"Christiania": "Oslo"})
    assert groups("It is Oslo.", "Oslo", "Christiania", "Oslo", grouping=grouping) == [[0, 1, 2, 3]]
    replies = said("Berg", "It was Mia Berg.", "Mia Berg and Tor Dahl wrote it.", "It is by Mia Berg.")
    cited = sfvjax.aggregate([row | {"provenance": row["value"].upper()} for row in replies]).values.filter("accepted")
    assert cited["value"].item() == sfvjax.aggregate(replies).answers["value"].item()
    assert cited["provenance"].item() == cited["value"].item().upper()


def test_a_crowded_slot_takes_work_in_proportion():
    compared = []

    def counting(pairs):
        compared.append(len(pairs))
        return sfvjax.types.shared_terms(pairs)

    replies = [f"It is {'Oslo' if k % 3 else 'Bergen'}. See page {k}." for k in range(1500)]
    result = sfvjax.aggregate(said(*replies), types={"value": Text("answers", counting)})
    assert sorted(result.values["supporters"]) == [500, 1000]
    assert sum(compared) <= 2 * MOST_COMPARED * len(replies)


# Versions of one text.


@any_seed
def test_a_transcript_is_the_one_nearest_the_others(seed):
    claims, gold = dictation(seed=seed)
    result = sfvjax.aggregate(claims)
    style = result.model.styles["value"]
    assert style.are_versions
    assert style.precision["s0"] > style.precision["s2"] > style.precision["s4"]

    def distance(text, other):
        return Levenshtein.distance(text.split(), other.split())

    rates = []
    for entity, chosen, true in result.answers.join(gold, on="entity").select("entity", "value", "value_right").rows():
        rivals = claims.filter(entity=entity).select("source", "value").rows()
        total = {text: sum(style.precision[s] * distance(text, other) for s, other in rivals) for _, text in rivals}
        assert total[chosen] == pytest.approx(min(total.values()))
        rates.append(distance(chosen, true) / len(true.split()))
    assert result.score(gold)["word_error_rate"] == pytest.approx(np.mean(rates))


def test_one_slot_of_transcripts_in_any_script():
    heard = [
        "明天早上我们坐火车去海边看日出",
        "明天早上我门坐火车去海边看日出",
        "明天早上我们做火车去海边看日初",
        "名天早上我们坐火车去海边看日出",
    ]
    assert answer(*heard) == heard[0]


def test_a_transcript_may_say_that_it_does_not_know():
    claims, _ = dictation()
    heard = said("i don't know where he went", "i don't know where he went", "i don't know were he went")
    result = sfvjax.aggregate(pl.concat([claims, pl.DataFrame(heard)]))
    assert result.answers.filter(entity="q")["value"].item() == "i don't know where he went"


def test_answers_in_one_mould_are_not_versions():
    mould = "Having read the whole of this letter, I find that its tone is {}."
    result = sfvjax.aggregate(said(*map(mould.format, ["kind", "kind", "rude"])), types={"value": "text"})
    assert not result.model.styles["value"].are_versions
    assert len(result.values) == 2
    reasons = [
        "The first draft is clear and whole. So A is better.",
        "The first draft is short but wrong. So B is better.",
    ]
    assert groups(*reasons) == [[0], [1]]
    with pytest.raises(SettingError, match="versions"):
        Text("transcripts")


# Which slots are free text.


def with_values(*values):
    return quiz([0.8, 0.7, 0.6, 0.6], labels=len(values), items=60).claims.with_columns(
        pl.col("value").replace({f"v{k}": value for k, value in enumerate(values)})
    )


def test_labels_and_names_are_not_free_text():
    sentences = with_values("I agree with this.", "I fully agree with this.", "I don't know.")
    one_source = sentences.with_columns(sample="source", source=pl.lit("a"))
    names = NAMED.drop_nulls().select("source", "entity", value="name")
    titles = names.with_columns(value="A history of the life and times of " + pl.col("value"))
    firms = names.with_columns(value=pl.format("Bank of {} and Sons {}, Ltd.", "value", "source"))
    streets = names.with_columns(value=pl.format("上海市浦东新区世纪大道{}号环球金融中心", pl.row_index()))
    titles = titles.filter(pl.len().over("entity", "value") > 1)
    for claims in (sentences, one_source, names, titles, firms, streets):
        assert not sfvjax.aggregate(claims).model.types


@pytest.mark.parametrize(
    "wordings",
    [
        ["{}", "{}", "{}", "The tone is {}."],
        ["{}", "{}", "The tone is {}.", "The tone is {}."],
        ["Its tone is {}.", "It is {}.", "I find it {}.", "The letter is {}."],
    ],
)
def test_labels_in_a_sources_own_words_are_free_text(wordings):
    bare = with_values("kind", "rude", "dull")
    wording = dict(zip(bare["source"].unique().sort(), wordings, strict=True))
    worded = bare.with_columns(value=pl.col("source").replace(wording).str.replace("{}", pl.col("value"), literal=True))
    assert sfvjax.aggregate(worded).model.types == {"q0": Text()}


@pytest.mark.parametrize(
    "options",
    [{"preset": "paper"}, {"grouping": "exact"}, {"grouping": Spellings(text=False)}, {"list_slots": ["value"]}],
)
def test_other_methods_find_no_free_text(options):
    assert not sfvjax.aggregate(CLAIMS, **options).model.types


def test_one_wordy_source_among_many_keeps_its_votes():
    named, _ = interview(skills=[0.9] + [0.7] * 11, questions=60)
    value = pl.when(source="s0").then(pl.format("The author is {}.", "name")).otherwise("name")
    result = sfvjax.aggregate(named.drop_nulls().select("source", "entity", value=value))
    assert result.sources["precision"].arg_max() == 0


def test_a_records_fields_are_judged_one_by_one():
    notes = ["The lamp was broken on arrival.", "It was broken.", "The lamp was not broken on arrival."]
    sums = ["2 * 6 = 12", "Two at 6 each. So that is 12.", "2 + 6 = 8"]
    sources = {f"s{k}": [{"id": 1, "buyer": "Mia Berg", "note": notes[k], "sum": sums[k]}] for k in range(3)}
    result = sfvjax.aggregate_records(sources, types={"note": "text:answers"})
    (record,) = result.records()
    assert result.model.types == {"note": Text("answers"), "sum": Final()}
    assert (record["buyer"], record["note"] in notes[:2], record["sum"] in sums[:2]) == ("Mia Berg", True, True)
    assert set(sfvjax.aggregate_records(sources).model.types) == {"note", "sum"}


# What always holds.


@pytest.mark.parametrize("claims", [CLAIMS, dictation()[0]])
def test_names_and_order_do_not_matter(claims):
    renamed = claims.sample(fraction=1, shuffle=True, seed=0).with_columns(pl.col("source").replace({"s0": "z"}))
    assert_frame_equal(sfvjax.aggregate(renamed).values, sfvjax.aggregate(claims).values, abs_tol=1e-6)


@pytest.mark.parametrize("claims", [CLAIMS, dictation()[0]])
def test_a_model_is_whole(claims, tmp_path):
    batch = sfvjax.aggregate(claims)
    batch.model.save(tmp_path / "model.json")
    model = sfvjax.load_model(tmp_path / "model.json")
    for entity in claims["entity"].unique().sort().head(8):
        alone = model.apply(claims.filter(entity=entity).to_dicts())
        assert_frame_equal(alone.values, batch.values.filter(entity=entity))
    assert model.apply([]).answers.is_empty()


def by_first_letter(pairs):
    return pairs["reply"].str.head(1) == pairs["other"].str.head(1)


def test_a_model_keeps_the_style_of_a_users_similarity(tmp_path):
    claims, types = dictation()[0], {"value": Text(similarity=by_first_letter)}
    fitted = sfvjax.aggregate(claims, types=types).model
    fitted.save(path := tmp_path / "model.json")
    with pytest.raises(SettingError, match="Give the same `types` again"):
        sfvjax.load_model(path)
    assert sfvjax.load_model(path, types=types).apply(claims[:5]).model.styles == fitted.styles


def test_a_damaged_style_is_refused(tmp_path):
    sfvjax.aggregate(dictation()[0]).model.save(path := tmp_path / "model.json")
    content = json.loads(path.read_text())
    content["styles"]["value"]["precision"]["s0"] = -1
    path.write_text(json.dumps(content))
    with pytest.raises(InputError, match="damaged"):
        sfvjax.load_model(path)


def test_a_correction_joins_the_replies_that_agree_and_changes_no_others():
    replies = said("It is Oslo.", "Oslo", "The answer is Bergen.", "Bodø")
    result = sfvjax.aggregate(replies, corrections=[{"entity": "q", "value": "Bergen, Norway"}])
    assert result.values.select("value", "supporters", "accepted").sort("supporters", "value").rows() == [
        ("Bergen, Norway", 1, True),
        ("Bodø", 1, False),
        ("It is Oslo.", 2, False),
    ]


def test_a_sheet_of_long_replies_comes_back(tmp_path):
    reply = 'It is **Oslo** | the "capital".\n\n=It has 700,000 people.'
    claims = said(reply, reply, "It is Bergen.")
    sfvjax.aggregate(claims, types={"value": "text"}).write(tmp_path)
    sheet = pl.read_csv(tmp_path / "review.csv").with_columns(correction=pl.lit("(ok)"))
    corrected = sfvjax.aggregate(claims, types={"value": "text"}, corrections=sheet)
    assert corrected.answers.select("value", "corrected").rows() == [(reply, True)]


def test_short_labels_teach_which_source_is_right():
    named, gold = interview(skills=(0.45, 0.9), questions=300)
    claims = named.select(COLUMNS).with_columns(pl.col("source").replace({"s0": "z"}))
    trained = sfvjax.aggregate(claims, train_gold=gold[:100], decision="top")
    assert trained.sources["precision"].to_list() == pytest.approx([0.91, 0.5], abs=0.1)
    assert trained.score(gold[100:])["recall"] > 0.85


def test_a_score_and_a_promise_judge_the_reply_that_is_given():
    """One reply has the true first name, but the two that speak for the candidate have none."""
    rows = [row for k in range(40) for row in said(*[f"It is K{k}."] * 2, f"Mia K{k}, of Oslo", entity=f"q{k}")]
    gold, types = {f"q{k}": "Mia" for k in range(40)}, {"value": "text"}
    result = sfvjax.aggregate(rows, types=types, train_gold=gold, decision=Precision(0.5))
    assert result.values["supporters"].unique().to_list() == [3]
    assert result.held_out["label"].to_list() == [0] * 40
    assert sfvjax.aggregate(rows, types=types).score(gold)["correct"] == 0


def test_the_command_line(tmp_path):
    CLAIMS.write_csv(tmp_path / "claims.csv")
    GOLD.write_csv(tmp_path / "gold.csv")
    run = command("run", "data.path=claims.csv", "data.gold=gold.csv", "out=auto", cwd=tmp_path)
    assert "grouping.text=false" in run.stdout
    command(
        "run", "data.path=claims.csv", "grouping.text=false", "data.types.value=text:answers", "out=typed", cwd=tmp_path
    )
    assert (tmp_path / "auto/answers.csv").read_text() == (tmp_path / "typed/answers.csv").read_text()


@pytest.mark.parametrize(
    ("name", "least"), [("evouna_tq", 0.905), ("simpleqa_frontier", 0.63), ("gsm8k_solutions", 0.55)]
)
def test_real_replies(real_data, name, least):
    tidy = pl.col("value").str.normalize("NFKC").str.replace_all(r"\s+", " ").str.strip_chars()
    right = pl.read_csv(real_data / "text" / name / "judged.csv").filter(correct=1).with_columns(tidy)
    answers = sfvjax.aggregate(real_data / "text" / name / "claims.csv", decision="top").answers.with_columns(tidy)
    assert len(answers.join(right, on=["entity", "value"], how="semi")) / len(answers) >= least


@pytest.mark.parametrize("value_type", ["text", "text:versions", "final"])
def test_a_typed_field_may_be_empty_throughout(value_type):
    sources = {source: [{"id": 1, "total": 5, "note": None}] for source in "ab"}
    assert sfvjax.aggregate_records(sources, types={"note": value_type}).records() == sources["a"]
