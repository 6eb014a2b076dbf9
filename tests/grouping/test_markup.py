import pytest
from chatter import said

import sfvjax


def supporters(*values, **options):
    return dict(sfvjax.aggregate(said(*values), **options).values.select("value", "supporters").rows())


@pytest.mark.parametrize(
    "marked",
    [
        "**D**",
        "*D*",
        "***D***",
        "__D__",
        "_D_",
        "`D`",
        "```\nD\n```",
        "**D.**",
        "**D**.",
        r"\boxed{D}",
        r"$\boxed{\text{D}}$",
    ],
)
def test_markup_is_no_part_of_a_spelling(marked):
    assert supporters("D", marked, marked) == {"D": 3}


@pytest.mark.parametrize(
    ("value_type", "plain", "marked"),
    [
        ("number", "12", "**12.0**"),
        ("money", "$5", "`5 USD`"),
        ("date", "2024-02-03", "**3 Feb 2024**"),
        ("ordinal:low<high", "low", r"\boxed{low}"),
    ],
)
def test_nor_of_a_typed_value(value_type, plain, marked):
    assert supporters(plain, marked, types={"value": value_type}) == {plain: 2}


@pytest.mark.parametrize(
    "values",
    [
        ("2*3*4", "234"),
        ("x**2 + y**2", "x2 + y2"),
        ("__init__", "init"),
        ("a_b_c", "abc"),
        ("A*", "A"),
        ("*.py", ".py"),
    ],
)
def test_other_stars_and_underscores_count(values):
    assert len(supporters(*values)) == 2
