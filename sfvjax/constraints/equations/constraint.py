"""The constraint `Equation`, and the requirement that it makes of a table."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, permutations
from typing import ClassVar

import polars as pl

from sfvjax._util.checks import check_flag
from sfvjax._util.wording import quoted, setting
from sfvjax.constraints.equations.grammar import (
    Operation,
    fields_in,
    parse_equation,
    positions_of,
    sums_in,
    with_positions,
)
from sfvjax.constraints.reach import list_path, refuse_separate_lists, separate_lists, warn_if_apart
from sfvjax.constraints.rows import by_spelling, in_slot
from sfvjax.errors import SettingError, SfvjaxWarning
from sfvjax.notes import Kind
from sfvjax.types import Number
from sfvjax.types.quantities import read_tolerance
from sfvjax.types.readings import NO_TYPES, Types

CENT = 0.01  # Two amounts that were each rounded to cents can be this far apart.


@dataclass(frozen=True, eq=False)
class Equality:
    """The requirement that the numbers of the true candidates satisfy a formula. All of a table's hold jointly.

    Attributes:
        formula, tolerance, any_currency: As for `Equation`.
        amounts: A Polars frame of the `id` of each candidate of the formula's fields, the name of its `field`, its
            `number`, which is null if it is none, and its currency as `unit`, which may be null.
        name: What explanations call it.
    """

    formula: str
    amounts: pl.DataFrame
    tolerance: float | str = CENT
    any_currency: bool = False
    name: str = ""

    @cached_property
    def sides(self) -> Operation:
        """The parsed formula, in which a sum also runs over the positions of a tuple."""
        return with_positions(parse_equation(self.formula), self.amounts["field"].unique().to_list())


@dataclass(frozen=True)
class Equation:
    """The numbers in an entity's slots satisfy an equation, such as `total == sum(lines.amount) + tax`.

    The likeliest claimed values that satisfy it are accepted, and their probabilities are conditioned on it. Where
    none do, the values stay as they would be without it, a note says so, and they head the review queue.

    Attributes:
        formula: With `+`, `-`, `*`, `/`, parentheses, numbers, and `sum` over a list. An empty field adds nothing to a
            sum, and makes a product empty. An equation with an empty side says nothing.
        tolerance: How far apart the sides may be. It is an amount, or a share of the larger side such as "1%".
        any_currency: Ignore the currencies, as for an exchange rate. Otherwise amounts in two of them never add up.

    >>> import sfvjax
    >>> bills = pl.DataFrame({"source": ["a", "b", "c"], "net": 100, "tax": [20, 26, 26], "total": 120})
    >>> claims = bills.unpivot(index="source", variable_name="slot").with_columns(entity=pl.lit("bill"))
    >>> sfvjax.aggregate(claims, constraints=["exclusion", Equation("total == net + tax")]).answers["value"].to_list()
    ['100', '20', '120']
    """

    formula: str
    tolerance: float | str = CENT
    any_currency: bool = False
    within_entity: ClassVar[bool] = True
    reads_types: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if not isinstance(self.formula, str):
            raise SettingError(f"An equation is one text, such as 'total == net + tax', not {quoted(self.formula)}.")
        parse_equation(self.formula)
        read_tolerance(self.tolerance)
        check_flag("constraints.equation.any_currency", self.any_currency)

    def __call__(self, candidates: pl.DataFrame, types: Types = NO_TYPES) -> Equality:
        equation = parse_equation(self.formula)
        slots = candidates["slot"].unique().sort().to_list()
        summed = [field for own in sums_in(equation) for field in fields_in(own)]
        tuples = {field: own for field in summed if (own := positions_of(field, slots))}
        whole = [field for field in fields_in(equation) if field in slots or field not in tuples]
        fields = dict.fromkeys([*whole, *chain.from_iterable(tuples.values())])
        amounts = pl.concat(_amounts(candidates, field, types) for field in fields)
        _check_reach(candidates, equation, lists=set(amounts.filter("is_list")["field"]))
        return Equality(self.formula, amounts.drop("is_list"), self.tolerance, self.any_currency)


def _amounts(candidates: pl.DataFrame, field: str, types: Types) -> pl.DataFrame:
    """A field's candidates as its type reads them, or else as plain numbers."""
    own = in_slot(candidates, field).with_columns(shown="value")
    read = by_spelling(own, dict.fromkeys(own["slot"].unique(), types.get(field, Number())) or NO_TYPES)
    read = read.filter(pl.col("value") == pl.col("shown"))
    if len(read) and not read["number"].count():
        message = (
            f"An equation cannot read any value of {quoted(field)} as a number, such as {quoted(read['value'][0])}. "
            f"Give the slot a type that does, in {setting('data.types')}."
        )
        warnings.warn(SfvjaxWarning(message, kind=Kind.UNPARSED, subject=field), stacklevel=2)
    return read.select("id", "is_list", "number", "unit", field=pl.lit(field))


def _check_reach(candidates: pl.DataFrame, equation: Operation, lists: set[str]) -> None:
    """The fields outside the sums must meet each other, and those of each sum. `lists` are the list-valued ones."""
    outer = fields_in(equation, within_sums=False)
    for fields in [[*outer, *fields_in(own)] for own in sums_in(equation)] or [outer]:
        refuse_separate_lists(candidates, fields)
        for field, other in permutations(dict.fromkeys(fields), 2):
            if field in lists and (other in lists or not f"{field}.".startswith(list_path(candidates, other))):
                raise separate_lists(field, other)
    warn_if_apart(candidates, fields_in(equation.left), fields_in(equation.right))
