"""WePS files: the web pages found for one personal name, clustered by the person that they are about."""

import re
from dataclasses import dataclass
from pathlib import Path

from sfvjax.errors import InputError
from sfvjax.io.xml import read_xml


@dataclass(frozen=True)
class WepsFile:
    """A file, the name that it declares, and each page's rank with its entity."""

    path: Path
    declared: str
    memberships: list[tuple[str, str]]

    @property
    def stem(self) -> str:
        return re.sub(r"(\.clust)?(\.xml)?$", "", self.path.name, flags=re.IGNORECASE)


def read_weps(path: Path) -> WepsFile:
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
    return WepsFile(path, root.get("name", "").strip(), memberships)
