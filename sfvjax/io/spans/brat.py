"""brat's standoff format: a `.ann` file beside each text, in a folder for each annotator."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sfvjax._util.wording import counted, quoted
from sfvjax.data.spelling import normal_name
from sfvjax.errors import InputError
from sfvjax.io.files import plain_name, read_text
from sfvjax.io.paths import Paths, data_files, expand
from sfvjax.io.spans.lists import table_of_spans
from sfvjax.io.tables.columns import Columns
from sfvjax.io.tables.sources import plain_stem
from sfvjax.io.tables.table import Table
from sfvjax.notes import Kind

_ANNOTATIONS, _TEXT = ".ann", ".txt"
_ABOUT_A_PROJECT = (".conf", ".md")  # Its settings and guidelines.

_SPAN_LINE = re.compile(r"T\S*\s+(?P<label>\S+) (?P<fragments>\d+ \d+(?:; ?\d+ \d+)*)(?:[\t ](?P<text>.*))?")
_OTHER_LINE = re.compile(r"(?:[REAMN#]\S*|\*)\t")  # A relation, an event, an attribute, a link or a note.


def is_brat(file: Path | None) -> bool:
    return file is not None and _suffix(file) == _ANNOTATIONS


def split_files(paths: Paths) -> tuple[list[Path], list[Path]]:
    """The `.ann` files that paths stand for, and the other files, apart from the texts and settings beside those."""
    named = [Path(path).expanduser() for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    files = expand([inner for path in named for inner in _project_files(path) or [path]])
    annotations = list(filter(is_brat, files))
    if not annotations:
        return [], files
    folders = {file.parent for file in annotations}
    texts = {file for file in files if file.parent in folders and _suffix(file) == _TEXT}
    others = [file for file in files if _suffix(file) not in (_ANNOTATIONS, *_ABOUT_A_PROJECT) and file not in texts]
    return annotations, others


def by_annotator(files: Sequence[Path]) -> dict[str, list[Path]]:
    """The first folder in which the paths differ is the annotator's. It may have folders of its own."""
    folders = [file.absolute().parent for file in files]
    shared = len(Path(os.path.commonpath(folders)).parts) if files else 0
    own: dict[str, list[Path]] = {}
    for file, folder in zip(files, folders, strict=True):
        own.setdefault(normal_name(folder.parts[: shared + 1][-1]), []).append(file)
    return own


def read_brat(files: Sequence[Path], columns: Columns) -> Table:
    """One annotator's spans. Each file is a document that they read, and each fragment of a span is a span."""
    documents = _by_document(files)
    spans, places, others, discontinuous = [], [], 0, 0
    for document, file in documents.items():
        for number, line in _lines(file, columns.encoding):
            if _OTHER_LINE.match(line):
                others += 1
                continue
            fragments = _fragments(line, f"{file}, line {number}")
            spans += [{"document": document, **fragment} for fragment in fragments]
            places += [f"{file.name}, line {number}"] * len(fragments)
            discontinuous += len(fragments) > 1

    table = table_of_spans(spans, places, list(documents), replace(columns, renamed={}), str(files[0].parent))
    if others:
        table = table.noting(f"ignored {counted(others, 'line')} of relations, attributes or notes.", Kind.SET_ASIDE)
    if discontinuous:
        note = f"took each fragment of {counted(discontinuous, 'discontinuous span')} as a span."
        table = table.noting(note, Kind.ASSUMED)
    return replace(table, path=files[0])


def _suffix(file: Path) -> str:
    return plain_name(file).suffix.lower()


def _project_files(path: Path) -> list[Path]:
    """If a folder is a brat project, the files at any depth of it, apart from the texts. Otherwise none."""
    own = [file for file in data_files(path, "*") if _suffix(file) not in _ABOUT_A_PROJECT]
    if own and not any(map(is_brat, own)):
        return []
    files = data_files(path, "**/*")
    return [file for file in files if _suffix(file) != _TEXT] if any(map(is_brat, files)) else []


def _by_document(files: Sequence[Path]) -> dict[str, Path]:
    documents: dict[str, Path] = {}
    for file in files:
        if (first := documents.setdefault(plain_stem(file), file)) != file:
            raise InputError(
                f"{first} and {file} would be one annotator's document {quoted(plain_stem(file))}. Rename one, or give "
                "each annotator a folder of their own."
            )
    return documents


def _lines(file: Path, encoding: str | None) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(read_text(file, encoding).split("\n"), 1) if line.strip())


def _fragments(line: str, place: str) -> list[dict[str, Any]]:
    if not (found := _SPAN_LINE.fullmatch(line)):
        raise InputError(
            f"{place}: {quoted(line)} is not an annotation of brat's. Write an id such as T1, a tab, and the label, "
            "the start and the end with spaces between them."
        )
    fragments, taken = [], 0
    for bounds in found["fragments"].split(";"):
        start, end = bounds.split()
        length = int(end) - int(start)
        text = (found["text"] or "")[taken : taken + length]
        fragments.append({"start": start, "end": end, "label": found["label"], "text": text})
        taken += length + 1  # A space joins the fragments' texts.
    return fragments
