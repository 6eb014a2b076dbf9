"""WePS files: the web pages found for one personal name, clustered by the person that they are about."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from sfvjax.errors import InputError
from sfvjax.io.clusters.pair import Pair, check_documents
from sfvjax.io.xml import read_xml


@dataclass(frozen=True)
class _File:
    path: Path
    declared: str
    memberships: list[tuple[str, str]]

    @property
    def stem(self) -> str:
        return re.sub(r"(\.clust)?(\.xml)?$", "", self.path.name, flags=re.IGNORECASE)


def sniff(start: str) -> bool:
    """Whether a file that starts so is WePS XML."""
    return start.lstrip("\ufeff \t\r\n").startswith("<") and re.search(r"<clustering[\s/>]", start) is not None


def read_pair(key_files: Sequence[Path], response_files: Sequence[Path]) -> Pair:
    """Read a file for each name, keeping only the pages that the key assigns to an entity.

    The document is the key's file name without `.clust.xml`, since many files lack the `name` attribute. A
    response is matched by its file name, or else by that attribute. One file on each side is a match unless they
    declare different names.
    """
    keys, responses = [_read(path) for path in key_files], [_read(path) for path in response_files]
    known = {_folded(file.declared): file.stem for file in keys if file.declared}
    known |= {_folded(file.stem): file.stem for file in keys}
    names = [known.get(_folded(file.stem)) or known.get(_folded(file.declared)) or file.stem for file in responses]
    if len(keys) == len(responses) == 1:
        declared = {_folded(file.declared) for file in (*keys, *responses) if file.declared}
        names = [keys[0].stem] if len(declared) < 2 else names
    key, response = _rows(keys, [file.stem for file in keys]), _rows(responses, names)
    if key.is_empty():
        raise InputError('The key assigns no page to an entity. List pages as <entity id="0"><doc rank="1"/></entity>.')
    check_documents([file.stem for file in keys], names)
    counted = response.join(key, on=["document", "item"], how="semi", maintain_order="left")
    if counted.is_empty():
        raise InputError("The response clusters none of the pages that the key assigns. Check its ranks.")
    return Pair(key, counted)


def _folded(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())


def _read(path: Path) -> _File:
    root = read_xml(path)
    if root.tag != "clustering":
        raise InputError(f"{path}: the root element is <{root.tag}>. A WePS file has <clustering>.")
    memberships = []
    for number, entity in enumerate(root.iter("entity"), 1):
        cluster = entity.get("id", "").strip() or f"#{number}"
        for page in entity.iter("doc"):
            rank = page.get("rank", "").strip()
            if not rank:
                raise InputError(f'{path}: a <doc> of the entity {cluster!r} has no rank. Write <doc rank="1"/>.')
            memberships.append((rank.lstrip("0") or "0", cluster))
    return _File(path, root.get("name", "").strip(), memberships)


def _rows(files: list[_File], names: list[str]) -> pl.DataFrame:
    seen: dict[str, Path] = {}
    rows = []
    for file, name in zip(files, names, strict=True):
        if name in seen:
            raise InputError(f"{seen[name]} and {file.path} both cluster the name {name!r}. Keep one of them.")
        seen[name] = file.path
        rows += [(name, rank, cluster, f"page {rank}") for rank, cluster in dict.fromkeys(file.memberships)]
    return pl.DataFrame(rows, schema=dict.fromkeys(("document", "item", "cluster", "text"), pl.String), orient="row")
