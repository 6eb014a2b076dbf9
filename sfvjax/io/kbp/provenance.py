"""The text by which NIST's scorer looks a response up, the same for a run's line and a key's.

2012            DOC
2013            DOC|filler spans|entity spans|justification spans      spans as written
2014 and later  relation provenance|filler provenance                  each sorted
"""

import polars as pl

_SEPARATOR = "|"
_SEPARATORS_BY_YEAR = {"2012": 0, "2013": 3, "2014": 1}


def canonical(layout: str) -> pl.Expr:
    """The provenance, from the columns of a parsed run or key."""
    if layout == "2012":
        return pl.col("document")
    if layout == "2013":
        parts = ["document", "filler_spans", "entity_spans", "justification_spans"]
        return pl.concat_str(parts, separator=_SEPARATOR)
    cited = [_sorted_citations(pl.col(name)) for name in ("relation_provenance", "filler_provenance")]
    return pl.concat_str(cited, separator=_SEPARATOR)


def first_document(layout: str) -> pl.Expr:
    """The document that a parsed line cites first."""
    if layout in ("2012", "2013"):
        return pl.col("document")
    return pl.col("relation_provenance").str.extract(r"^([^,;]+):[0-9]+-[0-9]+")


def without_offsets(provenance: pl.Expr, layout: str) -> pl.Expr:
    """A canonical provenance cut down to its documents."""
    parts = provenance.str.split(_SEPARATOR)
    if layout in ("2012", "2013"):
        return parts.list.first()
    cited = [_sorted_documents(parts.list.get(index, null_on_oob=True)) for index in (0, 1)]
    return pl.concat_str(cited, separator=_SEPARATOR)


def is_of_year(provenance: pl.Expr, layout: str) -> pl.Expr:
    """Whether a canonical provenance has the form that the year's key uses."""
    return provenance.str.count_matches(_SEPARATOR, literal=True) == _SEPARATORS_BY_YEAR[layout]


def _citations(text: pl.Expr) -> pl.Expr:
    return text.str.extract_all(r"[^\s,;]+")


def _document(citation: pl.Expr) -> pl.Expr:
    return citation.str.replace(r":[0-9]+-[0-9]+$", "")


def _sorted_citations(text: pl.Expr) -> pl.Expr:
    citation = pl.element()
    start, end = (citation.str.extract(r":([0-9]+)-([0-9]+)$", group).cast(pl.Int64, strict=False) for group in (1, 2))
    return _citations(text).list.eval(citation.sort_by(_document(citation), start, end)).list.join(",")


def _sorted_documents(text: pl.Expr) -> pl.Expr:
    return _citations(text).list.eval(_document(pl.element())).list.unique().list.sort().list.join(",")
