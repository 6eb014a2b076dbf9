"""The slots that KBP defines and their kinds, and the list of those that are scored."""

from pathlib import Path

import polars as pl

from sfvjax._util.wording import quoted
from sfvjax.errors import InputError
from sfvjax.io.files import format_of
from sfvjax.io.kbp.layouts import QUERY_SLOT, read_lines, reject, split_query_slot
from sfvjax.io.paths import Paths, expand
from sfvjax.io.xml import Element, read_xml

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


def is_single(slot: pl.Expr) -> pl.Expr:
    """Whether a slot name is single-valued. A name that KBP does not define is not."""
    return slot.is_in(sorted(SINGLE_SLOTS))


def slot_type(slot: pl.Expr) -> pl.Expr:
    """A slot's name as it is from 2013 on, so that what is fitted on one year applies to another.

    >>> pl.select(slot_type(pl.lit("per:employee_of"))).item()
    'per:employee_or_member_of'
    """
    return slot.replace(dict.fromkeys(sorted(ONLY_2012_SLOTS), _EMPLOYER))


def read_slot_list(path: Paths, layout: str | None = None, encoding: str | None = None) -> pl.DataFrame:
    """The `entity` and `slot` of each listed slot, sorted and each once.

    Args:
        path: A file with one `QUERY:per:slot` on each line, or query XML. There, a query has all the slots
            of its `enttype` apart from those in its `ignore`.
        layout: For XML: "2012" for that year's 42 slots, any other for the later 41. By default 2012 is
            recognised by its query ids, which start with `SF_ENG_`, or by its slots in an `ignore`.
        encoding: That of a file that is not Unicode.

    >>> _ = Path("slots.txt").write_text("Q1:per:title")
    >>> read_slot_list("slots.txt").rows()
    [('Q1', 'per:title')]
    """
    return pl.concat(_read_file(file, layout, encoding) for file in expand(path)).unique().sort("entity", "slot")


def _read_file(file: Path, layout: str | None, encoding: str | None) -> pl.DataFrame:
    slots = _from_queries(file, layout, encoding) if format_of(file) == "xml" else _from_list(file, encoding)
    if slots.is_empty():
        raise InputError(f"{file}: no slots are listed. Give QUERY:per:slot lines, or the query XML.")
    return slots


def _from_list(file: Path, encoding: str | None) -> pl.DataFrame:
    lines = read_lines([file], encoding)
    text = pl.col("line").str.strip_chars()
    reject(
        lines,
        ~text.str.contains(f"^{QUERY_SLOT}$"),
        lambda row: f"{quoted(row['line'])} is not a slot. Write one on each line, as in Q1:per:title.",
    )
    return lines.select(split_query_slot(text))


def _from_queries(file: Path, layout: str | None, encoding: str | None) -> pl.DataFrame:
    queries = list(read_xml(file, encoding).iter("query"))
    if layout is None and any(map(_is_of_2012, queries)):
        layout = "2012"
    names = SINGLE_SLOTS | _LISTS_OF_EVERY_YEAR | (ONLY_2012_SLOTS if layout == "2012" else {_EMPLOYER})
    rows = [row for query in queries for row in _slots_of(query, names, f"{file}, line {query.sourceline}")]
    return pl.DataFrame(rows, schema={"entity": pl.String, "slot": pl.String}, orient="row")


def _ignored(query: Element) -> set[str]:
    return {name for ignore in query.findall("ignore") for name in (ignore.text or "").split()}


def _is_of_2012(query: Element) -> bool:
    return query.get("id", "").startswith("SF_ENG_") or bool(_ignored(query) & ONLY_2012_SLOTS)


def _slots_of(query: Element, names: frozenset[str], where: str) -> list[tuple[str, str]]:
    entity = query.get("id", "").strip()
    entity_type = query.findtext("enttype", "").strip()
    if not entity:
        raise InputError(f'{where}: this query has no id. Write it as <query id="...">.')
    if query.find("slot0") is not None or query.find("slot") is not None:
        raise InputError(
            f"{where}: {entity} is a cold start query, whose second-hop slots depend on the runs. "
            "Give the slots as QUERY:per:slot lines instead."
        )
    if entity_type.lower() not in ("per", "org"):
        raise InputError(f"{where}: the enttype of {entity} is {quoted(entity_type)}. Give PER or ORG.")
    ignored = _ignored(query)
    if unknown := ignored - SINGLE_SLOTS - LIST_SLOTS:
        raise InputError(
            f"{where}: {entity} ignores {quoted(min(unknown))}, which is not a KBP slot. "
            "Give slot names such as per:age, separated by spaces."
        )
    return [(entity, name) for name in names - ignored if name.startswith(entity_type.lower())]
