"""Read the list of slots that are scored, from a plain list or from the queries."""

from pathlib import Path

import polars as pl

from sfvjax._util.wording import quoted
from sfvjax.errors import InputError
from sfvjax.io.formats import format_of
from sfvjax.io.kbp.inventory import LIST_SLOTS, ONLY_2012_SLOTS, SINGLE_SLOTS, query_slots
from sfvjax.io.kbp.layouts import QUERY_SLOT
from sfvjax.io.kbp.lines import read_lines, reject, split_query_slot
from sfvjax.io.paths import Paths, expand
from sfvjax.io.xml import Element, read_xml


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
    names = query_slots(layout)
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
