"""Read coreference in the CoNLL-2012 format: a token on each line, with brackets in the last column."""

import re
from pathlib import Path

import polars as pl

from sfvjax.errors import InputError
from sfvjax.io.clusters.clustering import MENTION_COLUMNS, Clustering, Document, documents_by_name, without_repeats
from sfvjax.io.files import read_text

_BEGIN = r"^[ \t]*#[ \t]*begin document\b"
_END = r"^[ \t]*#[ \t]*end document\b"
_ID = r"[^()|\s*]+"
_BRACKET = rf"\({_ID}\)?|{_ID}\)"
_CELL = rf"^(?:{_BRACKET}|[-_|])*$"
_PART = re.compile(r"(.*?)[;\s]\s*part\s*(\d+)")
_MOST_WORDS = 12  # In the text that names a mention.
_SLICE_LINES = 100_000


def read_conll(files: list[Path], encoding: str | None) -> Clustering:
    """One side, whose items are spans as JSON writes them, such as "[3, 5]"."""
    documents, mentions = read_mentions(files, encoding)
    rows = without_repeats(mentions.with_columns(item=pl.format("[{}, {}]", "first", "last")), documents)
    return Clustering(rows.select(MENTION_COLUMNS), list(documents), texts=documents)


def read_mentions(paths: list[Path], encoding: str | None) -> tuple[dict[str, Document], pl.DataFrame]:
    """The documents, and each mention's `document`, `cluster`, `first` and `last` token, `text` and `line`."""
    documents, mentions = [], []
    for path in paths:
        found, tokens = _read_tokens(path, encoding)
        _check_cells(tokens, path)
        documents += found
        mentions.append(_mentions(tokens, found))
    return documents_by_name(documents), pl.concat(mentions)


def _read_tokens(path: Path, encoding: str | None) -> tuple[list[Document], pl.DataFrame]:
    """A file's documents, and a row for each token: `doc` (an index), `line`, `token`, `word` and `cell`."""
    raw, body = pl.col("raw"), pl.col("body")
    lines = pl.Series("raw", [read_text(path, encoding)]).str.split("\n").explode(empty_as_null=False).to_frame()
    lines = lines.with_row_index("line", 1).with_columns(body=raw.str.strip_chars(" \t")).filter(body != "")
    hashed = lines.filter(body.str.starts_with("#"))
    begins = hashed.filter(raw.str.contains(_BEGIN))
    ends = hashed.filter(raw.str.contains(_END))["line"]
    # Where words come first, a line such as "#tag<tab>(1)" is a token.
    comments = hashed.filter(~body.str.contains(rf"^#\S*\t(?:.*\t)?(?:{_BRACKET}|[-_|])+$"))["line"]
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
    tokens = _columns(tokens.with_columns(doc=begins["line"].search_sorted(tokens["line"]) - 1))
    words, starts = tokens.select("line", "word", "cell"), [*tokens["line"].search_sorted(begins["line"]), len(tokens)]
    documents = [
        Document(_name(header), path, line, words[starts[index] : starts[index + 1]])
        for index, (line, header) in enumerate(begins.select("line", "body").iter_rows())
    ]
    return documents, tokens


def _name(header: str) -> str:
    """The name in a header, with its part unless that is 0."""
    name, part = re.sub(_BEGIN, "", header).strip(" \t;"), 0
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
        for part in tokens.iter_slices(_SLICE_LINES)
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


def _check_cells(tokens: pl.DataFrame, path: Path) -> None:
    """Refuse a last column that holds anything but brackets and placeholders."""
    bad = tokens.filter(~pl.col("cell").str.contains(_CELL) & (pl.col("cell") != "*"))
    if not bad.is_empty():
        raise InputError(
            f"{path}, line {bad['line'][0]}: the last column holds {bad['cell'][0]!r}, which is not coreference. "
            "Write brackets such as '(1', '1)' or '(1)|(2', or '-' for none."
        )


def _mentions(tokens: pl.DataFrame, documents: list[Document]) -> pl.DataFrame:
    """A file's mentions, in the order of their opening brackets."""
    cell, token, length = pl.col("cell"), pl.col("token"), pl.col("length")
    brackets = (
        tokens.with_row_index("row")
        .filter(cell.str.contains_any(["(", ")"]))
        .with_columns(cell.str.extract_all(_BRACKET))
        .explode("cell", empty_as_null=False)
        .with_columns(
            cluster=cell.str.strip_chars("()"), opens=cell.str.starts_with("("), closes=cell.str.ends_with(")")
        )
        .with_row_index("order")
    )
    whole = pl.col("opens") & pl.col("closes")
    short = brackets.filter(whole).with_columns(length=pl.lit(1, pl.Int64), text="word")
    long = _spans(brackets.filter(~whole), documents)
    long = long.with_columns(text=_texts(long, tokens["word"]))
    names = pl.Series([document.name for document in documents], dtype=pl.String)
    mentions = pl.concat([short, long]).sort("order")
    return mentions.select(
        "cluster",
        "text",
        "line",
        document=names.gather(mentions["doc"]),
        first=token,
        last=token + length - 1,
    )


def _spans(brackets: pl.DataFrame, documents: list[Document]) -> pl.DataFrame:
    """The opening brackets, each with the `length` of its mention."""
    step = pl.col("opens").cast(pl.Int32) * 2 - 1
    # Within one cluster and at one depth, opening and closing brackets alternate, which does the work of a stack.
    brackets = brackets.with_columns(depth=step.cum_sum().over("doc", "cluster") + pl.col("closes"))
    unclosed = pl.col("opens") & pl.struct("doc", "cluster", "depth").is_last_distinct()
    for fault, what, remedy in (
        (pl.col("depth") < 1, "closes a mention that was never opened", "opening"),
        (unclosed, "opens a mention that is never closed", "closing"),
    ):
        for doc, line, cell in brackets.filter(fault).select("doc", "line", "cell").iter_rows():
            raise InputError(
                f"{documents[doc].path}, line {line}: the bracket {cell!r} {what} in the document "
                f"{documents[doc].name!r}. Add its {remedy} bracket, or remove it."
            )
    brackets = brackets.sort("doc", "cluster", "depth", "order").drop("depth")
    return brackets.filter("opens").with_columns(length=brackets.filter("closes")["token"] - pl.col("token") + 1)


def _texts(spans: pl.DataFrame, words: pl.Series) -> pl.Series:
    """The words of each span, cut short if there are many."""
    row, length = pl.col("row"), pl.col("length")
    rows = pl.int_ranges(row, row + length.clip(upper_bound=_MOST_WORDS))
    parts = spans.select("order", "length", row=rows).explode("row", empty_as_null=False)
    return (
        parts.with_columns(word=words.gather(parts["row"]))
        .group_by("order", "length", maintain_order=True)
        .agg("word")
        .select(
            pl.col("word").list.join(" ") + pl.when(length > _MOST_WORDS).then(pl.lit(" ...")).otherwise(pl.lit(""))
        )
        .to_series()
    )
