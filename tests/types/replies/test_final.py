"""The final answers of worked replies."""

import math
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from chatter import groups, said
from panels import quiz
from polars.testing import assert_frame_equal

import sfvjax
from sfvjax import testing
from sfvjax.errors import SettingError
from sfvjax.types import Final
from sfvjax.types.replies.expressions import value_of

# Each reply with its answer, in another form.
ANSWERS = {
    r"First \boxed{3}, and then $\boxed{\frac{1}{4}}$.": "0.25",
    "6 - 3 = 3\n#### 1,000": "1000",
    "#### Step 1\nShe has 3.\nThen she has 16 left.": "16",
    "**Final Answer**\n\n$3\\sqrt{2}$": r"\sqrt{18}",
    "The answer is 3(y-1).": "3y - 3",
    "The answer is 3. Wait, no. The answer is 4.": "4",
    "The answer is 16 dollars because she sells 8.": "$16",
    "The answer is 16 (eight pears at two each).": "16",
    "The answer is found by adding 3 and 4. That gives 7.": "7",
    "The answer is as follows:\nAdd 3 and 4 to get 7.": "7",
    "The answer is:\n\\[\n5\n\\]": "5",
    "Final Answer: The final answer is $5$. I hope that helps.": "five",
    '{"answer": 4, "why": "it is 2 and 2"}': "4",
    '{"why": "2 and 2", "answer": "4"}': "4",
    "<answer>7</answer>": "7",
    "Option A is wrong. Option B is correct. Option C is wrong.": "B",
    "I would choose (C), since 2 of them fail.": "C",
    "D) Oslo": "D",
    "The correct answer is B. Oslo is the capital, as 3 maps say.": "b",
    "Answer: C\n\nThere are 4 sides.": "(C)",
    "My verdict: [[A]]": "A",
    "Yes, because 3 > 2.": "yes",
    "The answer is No. Only 3 fit.": "no",
    "The answer is Tor A. Berg.": "tor a berg",
    "The answer is that all of them float.": "that all of them float",
    "She has 3+4=<<3+4=7>>7 pears.\nA: 7": "7",
    "At night it drops to -5.": "-5",
    r"The area is $\frac{9\sqrt{7}}{2}$.": r"4.5\sqrt{7}",
    "The distance is 13/√5.": r"\frac{13}{\sqrt{5}}",
    "2 * 3 = 6 + 0 = 6": "x = 6",
    r"\boxed{(1, \frac{1}{2})}": "(1,0.5)",
    r"\boxed{45^\circ}": "45",
    r"\boxed{5 \text{ cm}}": "5",
    r"\boxed{2\frac{1}{2}}": "2.5",
    r"\boxed{10^{-5}}": "0.00001",
    r"\boxed{\sqrt[3]{27}}": "3",
    r"\boxed{2+3i}": "3i+2",
    "所以一共有42个苹果。": "42",
}


@pytest.mark.parametrize(("reply", "answer"), ANSWERS.items())
def test_the_final_answer_is_found(reply, answer):
    found, expected = Final()(pl.Series([reply, answer]))["reading"]
    assert found == expected is not None


@pytest.mark.parametrize(
    "answers",
    [
        ("AB", "BA"),
        ("(1,2)", "(2,1)", "[1,2]"),
        ("x+1", "y+1"),
        ("0.333", "1/3"),
        ("(5)", "-5"),
        ("5 or 6", "5"),
        ("5 km", "5 miles"),
        ("1234567890123", "1234567890124"),
        ("2^100", "2^100+1", "9^9^9^9", "1/0"),
        ("The answer is Tor A. Berg.", "The answer is Tor A. Dahl."),
        ("C. S. Berg", "C"),
    ],
)
def test_different_answers_stay_apart(answers):
    assert len(groups(*answers, value_type="final")) == len(answers)


def test_what_is_counted_is_no_unit():
    replies = ["The answer is 16 pears.", "The answer is 16 in all.", "16"]
    assert groups(*replies, value_type="final") == [[0, 1, 2]]
    assert groups("The answer is 3 hrs.", "The answer is 3 hours.", value_type="final") == [[0, 1]]


def random_expression(rng, depth):
    """As LaTeX, and its exact value."""
    if depth == 0:
        return str(number := int(rng.integers(1, 30))), Fraction(number)
    (left, a), (right, b) = (random_expression(rng, depth - 1) for _ in range(2))
    forms = [
        (f"({left} + {right})", a + b),
        (rf"({left}) \cdot ({right})", a * b),
        (rf"\frac{{{left}}}{{{right}}}", a / b),
        (f"({left})^{{2}}", a**2),
        (rf"\sqrt{{({left})^2}}", a),
    ]
    return forms[rng.integers(len(forms))]


def test_expressions_have_their_exact_values():
    rng = np.random.default_rng(0)
    for _ in range(300):
        text, exact = random_expression(rng, rng.integers(1, 4))
        assert math.isclose(float(value_of(text)), exact, rel_tol=1e-10), text


@pytest.mark.parametrize("text", ["__import__('os')", "a.b", "[1]", "(" * 90 + "1", "1 2", "sqrt", "x if y else z", ""])
def test_other_text_is_no_expression(text):
    assert value_of(text) is None


def test_the_result_has_the_short_answer_and_its_reply():
    replies = ["3 + 4 = 7, so the answer is 7.", "It is 14/2.\n#### 7.0", "3 * 4 = 12", "I can't solve that for 12."]
    result = sfvjax.aggregate(said(*replies))
    assert result.model.types == {"value": Final()}
    assert result.answers.select("final", "value").rows() == [("7", replies[0])]
    assert result.values.filter(reason="refusal")["value"].to_list() == replies[3:]
    assert result.score({"q": "seven"})["f1"] == 1

    sheet = result.review()
    assert sheet.select("answer", "reply").row(0) == ("7", replies[0])
    confirmed = sfvjax.aggregate(said(*replies), corrections=sheet.with_columns(correction=pl.lit("(ok)")))
    assert confirmed.values.filter("accepted").select("final", "supporters").rows() == [("7", 2)]


@pytest.mark.parametrize("labelled", [0, 60])
def test_worked_replies_are_fused_as_their_letters_would_be(labelled):
    simulated = quiz([0.9, 0.7, 0.6, 0.5], labels=4, items=200)
    letter = pl.col("value").replace({f"v{k}": name for k, name in enumerate("ABCD")})
    bare, gold = simulated.claims.with_columns(letter), simulated.gold.with_columns(letter)
    worked = bare.with_columns(value=pl.format("Step {} is long. The answer is ({}).", pl.row_index(), "value"))
    options = {"train_gold": gold[:labelled]} if labelled else {}
    expected = sfvjax.aggregate(bare, **options).answers.select("entity", "value", "probability")
    found = sfvjax.aggregate(worked, **options).answers.select("entity", pl.col("final").alias("value"), "probability")
    assert_frame_equal(found, expected, abs_tol=1e-3)


def test_a_users_pattern():
    replies = ["Verdict: B. On reflection, Verdict: **A**", "The answer is 3. Verdict: A", "A", "I see 2 faults in it."]
    result = sfvjax.aggregate(said(*replies), types={"value": r"final:Verdict: (\w)"})
    assert result.values.filter("accepted").select("final", "supporters").rows() == [("A", 3)]
    assert "Final cannot read 1 value" in result.notes[0]
    assert Final("[0-9]+")(pl.Series(["12 and then 345 more"]))["final"].item() == "345"
    with pytest.raises(SettingError, match="look-around"):
        Final("(?<=a)b")


def test_it_passes_its_check():
    testing.check_value_type(Final(), list(ANSWERS))
