"""JSON Lines with a cluster, or a document's clusters, on each line."""

import json
from pathlib import Path
from typing import Any

from sfvjax.errors import InputError
from sfvjax.io.clusters.memberships import Memberships
from sfvjax.io.text import read_bytes, read_text

_REMEDY = 'Write each line as ["a", "b"], {"id": "x", "items": ["a", "b"]} or {"document": "d", "clusters": [["a"]]}.'


def holds_clusters(path: Path) -> bool:
    """Whether a file is JSON other than a table, whose lines have `item`."""
    start = read_bytes(path, 256).translate(None, b"\0\xef\xbb\xbf\xfe\xff").lstrip()
    if not start.startswith((b"[", b"{")):
        return False
    first = _parse(read_text(path).lstrip().partition("\n")[0], f"{path}, first line")
    return not (isinstance(first, dict) and "item" in {name.strip().lower() for name in first})


def read_clusters(path: Path, found: Memberships) -> None:
    """Add a file's clusters to `found`."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        where = f"{path}, line {number}"
        record = _parse(line, where)
        if not isinstance(record, dict):
            record = {"items": record}
        document, clusters = _field(record, "document", "doc_key"), record.get("clusters")
        if clusters is None:
            named = [(_field(record, "id", "cluster"), _field(record, "items", "mentions"))]
        elif isinstance(clusters, dict):
            named = list(clusters.items())
        else:
            named = [(None, items) for items in _list(clusters, where)]
        for cluster, items in named:
            found.add(document, cluster, _list(items, where), where)


def _parse(line: str, where: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where}: this is not valid JSON ({getattr(error, 'msg', error)}). {_REMEDY}") from None


def _field(record: dict[str, Any], name: str, other: str) -> Any:
    return record[name] if name in record else record.get(other)


def _list(value: Any, where: str) -> list[Any]:
    if not isinstance(value, list):
        raise InputError(f"{where}: a list of items is missing. {_REMEDY}")
    return value
