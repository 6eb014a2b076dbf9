"""The slots that KBP defines, and their kinds."""

import polars as pl

_PLACES = ("city", "stateorprovince", "country")
_EMPLOYER = "per:employee_or_member_of"

SINGLE_SLOTS = frozenset(
    {
        "per:age",
        "per:cause_of_death",
        "per:date_of_birth",
        "per:date_of_death",
        "per:religion",
        "org:date_dissolved",
        "org:date_founded",
        "org:number_of_employees_members",
        "org:website",
        *(f"per:{place}_of_birth" for place in _PLACES),
        *(f"per:{place}_of_death" for place in _PLACES),
        *(f"org:{place}_of_headquarters" for place in _PLACES),
    }
)

_LISTS_OF_EVERY_YEAR = frozenset(
    {
        "per:alternate_names",
        "per:charges",
        "per:children",
        "per:cities_of_residence",
        "per:countries_of_residence",
        "per:origin",
        "per:other_family",
        "per:parents",
        "per:schools_attended",
        "per:siblings",
        "per:spouse",
        "per:statesorprovinces_of_residence",
        "per:title",
        "org:alternate_names",
        "org:founded_by",
        "org:member_of",
        "org:members",
        "org:parents",
        "org:political_religious_affiliation",
        "org:shareholders",
        "org:subsidiaries",
        "org:top_members_employees",
    }
)

ONLY_2012_SLOTS = frozenset({"per:employee_of", "per:member_of"})

_INVERSE_SLOTS = frozenset(
    {
        "per:top_member_employee_of",
        "org:employees_or_members",
        "org:students",
        "gpe:employees_or_members",
        "gpe:member_of",
        "gpe:subsidiaries",
        *(f"{holder}:holds_shares_in" for holder in ("per", "org", "gpe")),
        *(f"{founder}:organizations_founded" for founder in ("per", "org", "gpe")),
        *(
            f"gpe:{relation}_{place}"
            for relation in ("births_in", "deaths_in", "headquarters_in", "residents_of")
            for place in _PLACES
        ),
    }
)

LIST_SLOTS = _LISTS_OF_EVERY_YEAR | ONLY_2012_SLOTS | _INVERSE_SLOTS | {_EMPLOYER}


def query_slots(layout: str | None) -> frozenset[str]:
    """The slots that queries ask for: 42 in 2012, and 41 in any other year."""
    return SINGLE_SLOTS | _LISTS_OF_EVERY_YEAR | (ONLY_2012_SLOTS if layout == "2012" else {_EMPLOYER})


def is_single(slot: pl.Expr) -> pl.Expr:
    """Whether a slot name is single-valued. A name that KBP does not define is not."""
    return slot.is_in(sorted(SINGLE_SLOTS))


def slot_type(slot: pl.Expr) -> pl.Expr:
    """A slot's name as it is from 2013 on, so that what is fitted on one year applies to another.

    >>> pl.select(slot_type(pl.lit("per:employee_of"))).item()
    'per:employee_or_member_of'
    """
    return slot.replace(dict.fromkeys(sorted(ONLY_2012_SLOTS), _EMPLOYER))
