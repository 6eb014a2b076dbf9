"""Read the entities of ACE's APF files. Relations, events, values and times are left out."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from sfvjax.errors import InputError
from sfvjax.io.xml import Element, read_xml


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


def read_entities(files: list[Path]) -> Corpus:
    """The entities that have mentions. The same ID in several documents or files is one entity."""
    documents: dict[str, str] = {}
    entities: dict[str, Entity] = {}
    for path in files:
        found = list(read_xml(path).iter("document"))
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
