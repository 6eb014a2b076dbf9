"""Tell a file's format from its first bytes and its name."""

import re
from pathlib import Path

from sfvjax.io.compressed import INSPECT_SUFFIX, ZIP_MARK, plain_name
from sfvjax.io.text import encoding_of, read_bytes

CORPUS_FORMATS = ("apf", "weps", "conll", "conllu")

_BYTES_SEEN = 1 << 16
_BINARY = {"workbook": (ZIP_MARK, b"\xd0\xcf\x11\xe0"), "parquet": (b"PAR1\x15",)}
_TEXT = {
    "json": r'\A\s*(\{\s*["}]|\[\s*(["\[\]{]|-?[0-9.]+\s*(,|\]\s*$)))',
    "kbp": r"\A\s*[^\t\n]*\t *([^\t\n]+:)?(per|org|gpe):\w+ *\t",  # No header, and a slot in the second column.
    "apf": r"\A\s*(?=<)(?s:.*)<source_file[\s/>]",
    "weps": r"\A\s*(?=<)(?s:.*)<clustering[\s/>]",
    "conll": r"^[ \t]*#[ \t]*begin document\b",
    "conllu": r"\A(#.*\n|\n)*?(#\s*(newdoc\b|global\.Entity\b|sent_id\s*=)|[0-9]+([-.][0-9]+)?(\t[^\t\n]*){9}$)",
    "xml": r"\A\s*<",
    "empty": r"\A\s*\Z",
}
_SUFFIXES = {".parquet": "parquet", ".json": "json", ".jsonl": "json", ".ndjson": "json"}


def format_of(path: Path) -> str:
    """A key of the tables above, "inspect" for its logs, or "delimited" for anything else."""
    start = read_bytes(path, _BYTES_SEEN)
    if start.startswith(ZIP_MARK) and path.suffix.lower() == INSPECT_SUFFIX:
        return "inspect"
    if binary := next((name for name, marks in _BINARY.items() if start.startswith(marks)), None):
        return binary
    text = start.decode(encoding_of(start), errors="replace").replace("\r", "\n")
    by_suffix = _SUFFIXES.get(plain_name(path).suffix.lower(), "delimited")
    return next((name for name, sign in _TEXT.items() if re.search(sign, text, re.MULTILINE)), by_suffix)
