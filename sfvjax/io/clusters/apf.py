"""Read the entities of ACE's APF files. Relations, events, values and times are left out."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element

import polars as pl

from sfvjax.errors import InputError
from sfvjax.io.clusters.pair import Pair, check_documents
from sfvjax.io.xml import read_xml

_SCHEMA = dict.fromkeys(("document", "item", "cluster", "text"), pl.String)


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


def sniff(start: str) -> bool:
    """Whether the beginning of a file looks like APF."""
    return start.lstrip("\ufeff \t\r\n").startswith("<") and re.search(r"<source_file[\s>/]", start) is not None


def read_entities(files: list[Path]) -> Corpus:
    """The entities that have mentions. The same ID in several documents or files is one entity."""
    documents: dict[str, str] = {}
    entities: dict[str, Entity] = {}
    for path in files:
        file = _File(path)
        for document in file.documents():
            name = file.required(document, "DOCID")
            if name in documents:
                raise file.error(document, f"the document {name!r} is also at {documents[name]}. Give it once.")
            documents[name] = file.where(document)
            for element in document.findall("entity"):
                _add_entity(file, element, name, entities)
    return Corpus(list(documents), [entity for entity in entities.values() if entity.mentions])


def read_pair(key_files: list[Path], response_files: list[Path]) -> Pair:
    """Both sides for the partition metrics: an item is an exact head span, and a cluster is an entity ID."""
    key, response = read_entities(key_files), read_entities(response_files)
    check_documents(key.documents, response.documents)
    return Pair(_memberships(key), _memberships(response).filter(pl.col("document").is_in(list(key.documents))))


def _memberships(corpus: Corpus) -> pl.DataFrame:
    rows = [(m.document, f"{m.start}-{m.end - 1}", e.id, m.text or None) for e in corpus.entities for m in e.mentions]
    frame = pl.DataFrame(rows, schema=_SCHEMA, orient="row")
    return frame.unique(["document", "item", "cluster"], keep="first", maintain_order=True)


class _File:
    """A parsed file that can say where each of its elements is."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines: dict[Element, int] = {}
        self.root = read_xml(path, self.lines)

    def where(self, element: Element) -> str:
        return f"{self.path}, line {self.lines[element]}"

    def error(self, element: Element, problem: str) -> InputError:
        return InputError(f"{self.where(element)}: {problem}")

    def required(self, element: Element, name: str) -> str:
        if value := element.get(name, "").strip():
            return value
        raise self.error(element, f'this {element.tag} has no {name}. Add {name}="...".')

    def documents(self) -> list[Element]:
        if documents := list(self.root.iter("document")):
            return documents
        raise self.error(self.root, "there is no document element. Give an ACE APF file.")


def _add_entity(file: _File, element: Element, document: str, entities: dict[str, Entity]) -> None:
    name = file.required(element, "ID")
    attributes = (file.required(element, "TYPE"), element.get("SUBTYPE", "").strip(), file.required(element, "CLASS"))
    entity = entities.setdefault(name, Entity(name, *attributes))
    earlier = (entity.type, entity.subtype, entity.entity_class)
    if attributes != earlier:
        raise file.error(
            element,
            f"the entity {name!r} is {'/'.join(attributes)} here but {'/'.join(earlier)} earlier. "
            "Make them agree, or give different entities different IDs.",
        )
    entity.mentions.extend(_mention(file, m, document, entity.type) for m in element.findall("entity_mention"))


def _mention(file: _File, element: Element, document: str, entity_type: str) -> Mention:
    head = next((span for span in element.findall("head/*") if span.tag in ("charseq", "charspan")), None)
    if head is None:
        raise file.error(element, 'this mention has no head. Add <head><charseq START="..." END="...">.')
    start = _offset(file, head, "START")
    end = _offset(file, head, "END") + (head.tag == "charseq")
    if end <= start:
        raise file.error(head, "this head covers no characters. Check its START and END.")
    role = element.get("ROLE", "").strip() or entity_type
    metonymic = element.get("METONYMY_MENTION", "").strip().upper() == "TRUE"
    return Mention(document, start, end, head.text or "", file.required(element, "TYPE"), role, metonymic)


def _offset(file: _File, head: Element, name: str) -> int:
    text = file.required(head, name)
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise file.error(head, f"{name} is {text[:40]!r}. Give a character offset, counted from 0.")
    return int(text)
