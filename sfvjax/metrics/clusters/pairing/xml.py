"""Match the mentions of ACE APF files, and the names and pages of WePS files."""

from pathlib import Path

import polars as pl

from sfvjax.data.spelling import normal_name
from sfvjax.errors import InputError
from sfvjax.io.clusters.apf import Corpus, read_entities
from sfvjax.io.clusters.clustering import Clustering
from sfvjax.io.clusters.weps import WepsFile, read_weps
from sfvjax.metrics.clusters.pairing.pair import Pair, check_documents, no_mentions

_SCHEMA = dict.fromkeys(("document", "item", "cluster", "text"), pl.String)


def read_apf_pair(key_files: list[Path], response_files: list[Path]) -> Pair:
    """Both sides for the partition metrics: an item is an exact head span, and a cluster is an entity ID."""
    key, response = read_entities(key_files), read_entities(response_files)
    check_documents(key.documents, response.documents)
    return Pair(_mentions(key), _mentions(response).filter(pl.col("document").is_in(key.documents)))


def apf_side(files: list[Path]) -> Clustering:
    corpus = read_entities(files)
    return Clustering(_mentions(corpus), corpus.documents)


def _mentions(corpus: Corpus) -> pl.DataFrame:
    rows = [(m.document, f"{m.start}-{m.end - 1}", e.id, m.text or None) for e in corpus.entities for m in e.mentions]
    frame = pl.DataFrame(rows, schema=_SCHEMA, orient="row")
    return frame.unique(["document", "item", "cluster"], keep="first", maintain_order=True)


def read_weps_pair(key_files: list[Path], response_files: list[Path]) -> Pair:
    """Read a file for each name, keeping only the pages that the key assigns to an entity.

    The document is the key's file name without `.clust.xml`, since many files lack the `name` attribute. A
    response is matched by its file name, or else by that attribute. One file on each side is a match unless they
    declare different names.
    """
    keys, responses = [read_weps(path) for path in key_files], [read_weps(path) for path in response_files]
    known = {_folded(file.declared): file.stem for file in keys if file.declared}
    known |= {_folded(file.stem): file.stem for file in keys}
    names = [known.get(_folded(file.stem)) or known.get(_folded(file.declared)) or file.stem for file in responses]
    if len(keys) == len(responses) == 1:
        declared = {_folded(file.declared) for file in (*keys, *responses) if file.declared}
        names = [keys[0].stem] if len(declared) < 2 else names
    key, response = _pages(keys, [file.stem for file in keys]), _pages(responses, names)
    if key.is_empty():
        raise no_mentions(key_files[0], 'List pages as <entity id="0"><doc rank="1"/></entity>.')
    check_documents([file.stem for file in keys], names)
    counted = response.join(key, on=["document", "item"], how="semi", maintain_order="left")
    if counted.is_empty() and not response.is_empty():
        raise InputError("The response clusters none of the pages that the key assigns. Check its ranks.")
    return Pair(key, counted)


def weps_side(paths: list[Path]) -> Clustering:
    """A document is named, in lower case, by its file; or if that is the only one, by what it declares."""
    files = [read_weps(path) for path in paths]
    names = [_folded(file.stem if files[1:] else file.declared) for file in files]
    return Clustering(_pages(files, names), names)


def _folded(name: str) -> str:
    return " ".join(normal_name(name).replace("_", " ").casefold().split())


def _pages(files: list[WepsFile], names: list[str]) -> pl.DataFrame:
    seen: dict[str, Path] = {}
    rows = []
    for file, name in zip(files, names, strict=True):
        if name in seen:
            raise InputError(f"{seen[name]} and {file.path} both cluster the name {name!r}. Keep one of them.")
        seen[name] = file.path
        rows += [(name, rank, cluster, f"page {rank}") for rank, cluster in dict.fromkeys(file.memberships)]
    return pl.DataFrame(rows, schema=_SCHEMA, orient="row")
