"""Read one clustering, whatever its format. `sfvjax.metrics.clusters.pairing` matches it with another."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sfvjax.errors import InputError
from sfvjax.io.clusters.clustering import Clustering, ClusterLayout
from sfvjax.io.clusters.conll import read_conll
from sfvjax.io.clusters.conllu import read_conllu
from sfvjax.io.clusters.plain import read_plain
from sfvjax.io.clusters.xml import read_apf, read_weps
from sfvjax.io.files import CORPUS_FORMATS, format_of
from sfvjax.io.paths import expand

_CORPUS_READERS = {"apf": read_apf, "weps": read_weps, "conll": read_conll, "conllu": read_conllu}


def read_side(source: Any, side: str, layout: ClusterLayout) -> Clustering:
    """A "key" or a "response" by itself, with items whose names hold in every file of that corpus."""
    return ClusterInput.of(source).read(side, layout, in_tokens=True)


def files_named(source: Any) -> frozenset[Path]:
    """The files that `read_side` reads for this source, with links resolved. Data in memory names none."""
    return frozenset(file.resolve() for file in expand(source)) if _names_files(source) else frozenset()


@dataclass(frozen=True, eq=False)
class ClusterInput:
    """A clustering whose format is known, before it is read.

    Attributes:
        format: One of `CORPUS_FORMATS`, or "plain" for JSON, tables and data in memory.
        source: The list of its files, or the data in memory.
    """

    format: str
    source: Any

    @classmethod
    def of(cls, source: Any) -> "ClusterInput":
        if not _names_files(source):
            return cls("plain", source)
        files = expand(source)
        examples: dict[str, Path] = {}
        for file in files:
            form = format_of(file)
            examples[form if form in CORPUS_FORMATS else "plain"] = file
        if len(examples) > 1:
            found = ", ".join(f"{file} is {form}" for form, file in examples.items())
            raise InputError(f"The files are in several formats: {found}. Name only one kind, as with a glob.")
        return cls(next(iter(examples)), files)

    @property
    def name(self) -> str:
        """What messages call it."""
        return str(self.source[0]) if _names_files(self.source) else "in memory"

    def read(self, side: str, layout: ClusterLayout, in_tokens: bool) -> Clustering:
        """The arguments are as for `read_plain`."""
        if self.format == "plain":
            clustering = read_plain(self.source, side, layout, in_tokens)
        else:
            clustering = _CORPUS_READERS[self.format](self.source, layout.encoding)
        return replace(clustering, files=files_named(self.source))


def _names_files(source: Any) -> bool:
    """A list of strings is a list of labels, unless its first names a file."""
    if isinstance(source, list | tuple) and source:
        return isinstance(source[0], os.PathLike) or (isinstance(source[0], str) and os.path.isfile(source[0]))
    return isinstance(source, str | os.PathLike)
