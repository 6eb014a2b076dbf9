"""The two formats in XML.

ACE's APF files have entities and their mentions; their relations, events, values and times are left out. A WePS file
has the web pages found for one personal name, clustered by the person that they are about.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from sfvjax.data.spelling import normal_name
from sfvjax.errors import InputError
from sfvjax.io.clusters.clustering import MEMBERSHIP, MENTION_COLUMNS, Clustering
from sfvjax.io.xml import Element, read_xml

_SCHEMA = dict.fromkeys(MENTION_COLUMNS, pl.String)


@dataclass(frozen=True, slots=True)
class Mention:
    """A mention, located by its head: the characters from `start` up to, but without, `end`."""

    document: str
    start: int
    end: int
    text: str
    type: str
    role: str
    metonymic: bool = False


@dataclass(frozen=True, slots=True)
class Entity:
    """An entity with its mentions in all documents."""

    id: str
    type: str
    subtype: str
    entity_class: str
    mentions: list[Mention] = field(default_factory=list)


@dataclass(frozen=True)
class Corpus:
    """The entities of one side, and the names of its documents, including those without entities."""

    documents: list[str]
    entities: list[Entity]

    def memberships(self) -> pl.DataFrame:
        """The rows of a clustering in which an item is the exact span of a head, and a cluster is an entity's ID."""
        rows = [(m.document, f"{m.start}-{m.end - 1}", e.id, m.text or None) for e in self.entities for m in e.mentions]
        return pl.DataFrame(rows, schema=_SCHEMA, orient="row").unique(MEMBERSHIP, keep="first", maintain_order=True)


@dataclass(frozen=True)
class WepsFile:
    """A file, the name that it declares, and each page's rank with its entity."""

    path: Path
    declared: str
    memberships: list[tuple[str, str]]

    @property
    def stem(self) -> str:
        return re.sub(r"(\.clust)?(\.xml)?$", "", self.path.name, flags=re.IGNORECASE)


def read_apf(files: list[Path], encoding: str | None) -> Clustering:
    corpus = read_entities(files, encoding)
    return Clustering(corpus.memberships(), corpus.documents)


def read_entities(files: list[Path], encoding: str | None = None) -> Corpus:
    """The entities that have mentions. The same ID in several documents or files is one entity."""
    documents: dict[str, str] = {}
    entities: dict[str, Entity] = {}
    for path in files:
        found = list(read_xml(path, encoding).iter("document"))
        if not found:
            raise InputError(f"{path}: there is no document element. Give an ACE APF file.")
        for document in found:
            name = _required(path, document, "DOCID")
            if name in documents:
                raise _error(path, document, f"the document {name!r} is also at {documents[name]}. Give it once.")
            documents[name] = f"{path}, line {document.sourceline}"
            for element in document.findall("entity"):
                _add_entity(path, element, name, entities)
    return Corpus(list(documents), [entity for entity in entities.values() if entity.mentions])


def read_weps(paths: list[Path], encoding: str | None) -> Clustering:
    """A document is named, in lower case, by its file; or if that is the only one, by what it declares."""
    files = [read_weps_file(path, encoding) for path in paths]
    names = [folded_name(file.stem if files[1:] else file.declared) for file in files]
    return Clustering(weps_memberships(files, names), names)


def read_weps_file(path: Path, encoding: str | None) -> WepsFile:
    root = read_xml(path, encoding)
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
    return WepsFile(path, root.get("name", "").strip(), memberships)


def weps_memberships(files: list[WepsFile], names: list[str]) -> pl.DataFrame:
    """The rows of a clustering in which an item is a page's rank, and each file is the document of its name."""
    path_of: dict[str, Path] = {}
    rows = []
    for file, name in zip(files, names, strict=True):
        if name in path_of:
            raise InputError(f"{path_of[name]} and {file.path} both cluster the name {name!r}. Keep one of them.")
        path_of[name] = file.path
        rows += [(name, rank, cluster, f"page {rank}") for rank, cluster in dict.fromkeys(file.memberships)]
    return pl.DataFrame(rows, schema=_SCHEMA, orient="row")


def folded_name(name: str) -> str:
    """A personal name in the one spelling that a file's name and its `name` attribute share."""
    return " ".join(normal_name(name).replace("_", " ").casefold().split())


def _error(path: Path, element: Element, problem: str) -> InputError:
    return InputError(f"{path}, line {element.sourceline}: {problem}")


def _required(path: Path, element: Element, name: str) -> str:
    if value := element.get(name, "").strip():
        return value
    raise _error(path, element, f'this {element.tag} has no {name}. Add {name}="...".')


def _add_entity(path: Path, element: Element, document: str, entities: dict[str, Entity]) -> None:
    name = _required(path, element, "ID")
    subtype = element.get("SUBTYPE", "").strip()
    attributes = (_required(path, element, "TYPE"), subtype, _required(path, element, "CLASS"))
    entity = entities.setdefault(name, Entity(name, *attributes))
    earlier = (entity.type, entity.subtype, entity.entity_class)
    if attributes != earlier:
        problem = f"the entity {name!r} is {'/'.join(attributes)} here but {'/'.join(earlier)} earlier."
        raise _error(path, element, f"{problem} Make them agree, or give different entities different IDs.")
    entity.mentions.extend(_mention(path, m, document, entity.type) for m in element.findall("entity_mention"))


def _mention(path: Path, element: Element, document: str, entity_type: str) -> Mention:
    head = next((span for span in element.findall("head/*") if span.tag in ("charseq", "charspan")), None)
    if head is None:
        raise _error(path, element, 'this mention has no head. Add <head><charseq START="..." END="...">.')
    start = _offset(path, head, "START")
    end = _offset(path, head, "END") + (head.tag == "charseq")
    if end <= start:
        raise _error(path, head, "this head covers no characters. Check its START and END.")
    role = element.get("ROLE", "").strip() or entity_type
    metonymic = element.get("METONYMY_MENTION", "").strip().upper() == "TRUE"
    return Mention(document, start, end, head.text or "", _required(path, element, "TYPE"), role, metonymic)


def _offset(path: Path, head: Element, name: str) -> int:
    text = _required(path, head, name)
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise _error(path, head, f"{name} is {text[:40]!r}. Give a character offset, counted from 0.")
    return int(text)
