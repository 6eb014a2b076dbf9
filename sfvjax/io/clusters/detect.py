"""Tell the format of a clustering, and read it with its key."""

import os
from pathlib import Path
from typing import Any

from sfvjax.errors import InputError, SettingError
from sfvjax.io.clusters import apf, conll, conllu, plain, weps
from sfvjax.io.clusters.pair import Pair
from sfvjax.io.paths import expand
from sfvjax.io.text import read_bytes

_READERS: dict[str, Any] = {"apf": apf, "weps": weps, "conll": conll, "conllu": conllu}


def read_pair(key: Any, response: Any, match: str, singletons: bool) -> tuple[str, Pair]:
    """The format's name, and the pair. `singletons` matters only to head matching, which must drop them first."""
    (form, key), (other, response) = _detected(key), _detected(response)
    if form != other:
        names = [side[0] if isinstance(side, list) and isinstance(side[0], Path) else "one" for side in (key, response)]
        raise InputError(
            f"The key ({names[0]}) is {form} but the response ({names[1]}) is {other}. Give both in one format."
        )
    if match not in ("exact", "head") or (match == "head" and form != "conllu"):
        raise SettingError(f"match is {match!r}. Give 'exact' or, for CoNLL-U files, 'head'.")
    if form == "conllu":
        return form, conllu.read_pair(key, response, match=match, singletons=singletons)
    return form, _READERS.get(form, plain).read_pair(key, response)


def _detected(source: Any) -> tuple[str, Any]:
    """A list of strings is a list of labels, unless its first names a file."""
    first = source[0] if isinstance(source, list | tuple) and source else None
    if not (
        isinstance(source, str | Path) or isinstance(first, Path) or (isinstance(first, str) and os.path.isfile(first))
    ):
        return "plain", source
    files = expand(source)
    forms = {_format(file): file for file in files}
    if len(forms) > 1:
        found = ", ".join(f"{file} is {form}" for form, file in forms.items())
        raise InputError(f"The files are in several formats: {found}. Name only one kind, as with a glob.")
    return next(iter(forms)), files


def _format(file: Path) -> str:
    start = read_bytes(file, 2**16)
    text = start.decode("utf-16" if start[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")
    return next((name for name, reader in _READERS.items() if reader.sniff(text)), "plain")
