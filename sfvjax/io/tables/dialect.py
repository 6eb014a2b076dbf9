"""The grammar of delimited text: how a file is cut into records and fields."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

_LONGEST_POLARS_TEXT = 2**32 - 1


class QuoteError(ValueError):
    """A field opens with a quote, and does not end with the one that closes it."""

    def __init__(self, line: int) -> None:
        super().__init__(line)
        self.line = line


@dataclass(frozen=True)
class Dialect:
    """A separator, and whether double quotes enclose fields or are characters like any other."""

    separator: str
    quoting: bool = True

    def records(self, text: str, line: int) -> Iterator[tuple[int, int, list[str]]]:
        """The first line, last line and fields of each record of a text that ends in a line break.

        `line` is the number of the text's first line. Spaces may surround a quoted field, and a quote inside
        an unquoted field is an ordinary character.
        """
        edge = re.escape(self.separator) + r"\n"
        field = re.compile(rf'(?: *"([^"]*(?:""[^"]*)*)" *|(?! *")([^{edge}]*))([{edge}])')
        start = 0
        while start < len(text):
            first, end = line, text.index("\n", start)
            if not self.quoting or text.find('"', start, end) < 0:
                fields, start = text[start:end].split(self.separator), end + 1
            else:
                fields, ending = [], ""
                while ending != "\n":
                    if not (match := field.match(text, start)):
                        raise QuoteError(line)
                    enclosed, bare, ending = match.groups()
                    fields.append(bare if enclosed is None else enclosed.replace('""', '"'))
                    start, line = match.end(), line + fields[-1].count("\n")
            yield first, line, fields
            line += 1

    def is_regular(self, body: bytes, width: int | None, *, spanning: bool = True) -> bool:
        """Whether each record is blank or has `width` fields, and each quote is where RFC 4180 allows it.

        Polars reads such text exactly. In other text it pads short rows and drops quotes without a word.

        Args:
            width: None allows any number of fields.
            spanning: Whether a quoted field may hold separators and line breaks.
        """
        separator = rf"\x{ord(self.separator):02x}"
        field = rf"[^{separator}\n]*"
        if self.quoting:
            inside = '[^"]' if spanning else rf'[^"{separator}\n]'
            field = rf'(?:"(?:{inside}|"")*"|[^"{separator}\n]*)'
        repeats = "*" if width is None else f"{{{width - 1}}}"
        grammar = rf"\A(?:(?:{field}(?:{separator}{field}){repeats}|[ \t{separator}]*)\n)*\z"
        if len(body) <= _LONGEST_POLARS_TEXT:
            matches = pl.Series([body]).cast(pl.String).str.contains(grammar, strict=False).item()
            if matches is not None:  # None: the table is too wide for Polars to compile the pattern.
                return matches
        return re.match(grammar.replace(r")*\z", r")*+\Z").encode(), body) is not None


def dialect_of(separator: str, header: bytes, body: bytes, width: int) -> Dialect:
    """Decide what quotes mean.

    Comma, semicolon and bar files always quote. Tab files come in two kinds: spreadsheets quote fields, while
    scripts join them with tabs and leave `"Weird Al" Yankovic` as it is.
    """
    quoting, literal = Dialect(separator), Dialect(separator, quoting=False)
    if separator != "\t" or b'"' in header or b'"' not in body:
        return quoting
    # When every line is a whole row as it stands, two stray quotes must not swallow the rows between them.
    spanning = not literal.is_regular(body, width)
    return quoting if quoting.is_regular(body, None, spanning=spanning) else literal
