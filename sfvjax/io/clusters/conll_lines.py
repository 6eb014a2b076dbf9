"""Split a CoNLL-2012 file into documents and tokens."""

import re
from pathlib import Path

import polars as pl

from sfvjax.errors import InputError
from sfvjax.io.clusters.coreference import Document
from sfvjax.io.text import read_text

BEGIN = r"^[ \t]*#[ \t]*begin document\b"
_END = r"^[ \t]*#[ \t]*end document\b"
_ID = r"[^()|\s*]+"
BRACKET = rf"\({_ID}\)?|{_ID}\)"
_CELL = rf"^(?:{BRACKET}|[-_|])*$"
_PART = re.compile(r"(.*?)[;\s]\s*part\s*(\d+)")


def read_tokens(path: Path) -> tuple[list[Document], pl.DataFrame]:
    """A file's documents, and a row for each token: `doc` (an index), `line`, `token`, `word` and `cell`."""
    raw, body = pl.col("raw"), pl.col("body")
    lines = pl.Series("raw", [read_text(path)]).str.split("\n").explode(empty_as_null=False).to_frame()
    lines = lines.with_row_index("line", 1).with_columns(body=raw.str.strip_chars(" \t")).filter(body != "")
    hashed = lines.filter(body.str.starts_with("#"))
    begins = hashed.filter(raw.str.contains(BEGIN))
    if begins.is_empty():
        raise InputError(
            f"{path}: no line starts with '#begin document', so this is not a CoNLL-2012 file. "
            "Give key and response in the same format."
        )
    ends = hashed.filter(raw.str.contains(_END))["line"]
    # Where words come first, a line such as "#tag<tab>(1)" is a token.
    comments = hashed.filter(~body.str.contains(rf"^#\S*\t(?:.*\t)?(?:{BRACKET}|[-_|])+$"))["line"]
    tokens = lines.filter(~pl.col("line").is_in(pl.concat([comments, begins["line"], ends]).implode()))
    if tokens.is_empty():
        raise InputError(f"{path}: its documents have no tokens. Write a line for each token.")

    marks = pl.concat([pl.Series([0], dtype=ends.dtype), begins["line"], ends]).sort()
    inside = marks.is_in(begins["line"].implode()).gather(marks.search_sorted(tokens["line"]) - 1)
    if not inside.all():
        raise InputError(
            f"{path}, line {tokens['line'].filter(~inside)[0]}: this line is outside every document. "
            "Put it between '#begin document' and '#end document', or remove it."
        )
    tokens = tokens.with_columns(doc=begins["line"].search_sorted(tokens["line"]) - 1)
    sizes = dict(tokens["doc"].value_counts().iter_rows())
    documents = [
        Document(_name(header), path, line, sizes.get(index, 0))
        for index, (line, header) in enumerate(begins.select("line", "body").iter_rows())
    ]
    return documents, _columns(tokens)


def _name(header: str) -> str:
    """The name in a header, with its part unless that is 0."""
    name, part = re.sub(BEGIN, "", header).strip(" \t;"), 0
    if numbered := _PART.fullmatch(f" {name}"):
        name, part = numbered[1].strip(" \t;"), int(numbered[2])
    if name.startswith("(") and name.endswith(")"):
        name = name[1:-1].strip()
    return f"{name}; part {part}" if part else name


def _columns(tokens: pl.DataFrame) -> pl.DataFrame:
    """Pick out the word and the coreference cell of each line."""
    body, fields, cell = pl.col("body"), pl.col("fields"), pl.col("cell")
    spaced = body.str.replace_all("\t", " ", literal=True)
    if tokens.select(spaced.str.contains("  ", literal=True).any()).item():
        spaced = spaced.str.replace_all(" {2,}", " ")
    width = fields.list.len().cast(pl.Int32)
    # Files of ECB+ have eight columns: the word is the sixth, and a truth value follows it.
    ecb = (width == 8) & fields.list.get(6, null_on_oob=True).is_in(["True", "False"])
    word = fields.list.get(pl.when(ecb).then(5).otherwise((width - 2).clip(0, 3)))
    # Slices bound the memory that the split lines take.
    tokens = pl.concat(
        part.with_columns(fields=spaced.str.split(" "))
        .with_columns(word=word, cell=fields.list.last(), width=width)
        .drop("fields")
        for part in tokens.iter_slices(100_000)
    ).with_columns(foreign=~cell.str.contains(_CELL), padded=pl.col("raw").str.contains(r"\t *$"))
    if (tokens["foreign"] | tokens["padded"]).any():
        tokens = tokens.with_columns(empty=_has_empty_cell()).with_columns(
            word=pl.when(pl.col("empty") & (pl.col("width") <= 4)).then(cell).otherwise("word"),
            cell=pl.when("empty").then(pl.lit("-")).otherwise(cell),
        )
    return tokens.select("doc", "line", "word", "cell", token=pl.int_range(pl.len()).over("doc"))


def _has_empty_cell() -> pl.Expr:
    """Whether a line's coreference column is empty, so that its last field belongs to the column before."""
    raw, padded, foreign, width = pl.col("raw"), pl.col("padded"), pl.col("foreign"), pl.col("width")
    # A final tab is either an empty column or stray space after the real one. It is a column if lines without a
    # final tab have as many tabs, or if the column before it does not hold coreference.
    tabbed = padded & (~padded | foreign).any().over("doc", raw.str.count_matches("\t", literal=True))
    # Spaces, or an editor that trims lines, leave less to go by. What looks like a damaged bracket stays an error.
    short = raw.str.ends_with(" ") | (width < width.max().over("doc"))
    return tabbed | (foreign & short & ~pl.col("cell").str.contains(r"\(.*\d|\d.*\)"))


def check_cells(tokens: pl.DataFrame, path: Path) -> None:
    """Refuse a last column that holds anything but brackets and placeholders."""
    bad = tokens.filter(~pl.col("cell").str.contains(_CELL) & (pl.col("cell") != "*"))
    if not bad.is_empty():
        raise InputError(
            f"{path}, line {bad['line'][0]}: the last column holds {bad['cell'][0]!r}, which is not coreference. "
            "Write brackets such as '(1', '1)' or '(1)|(2', or '-' for none."
        )
