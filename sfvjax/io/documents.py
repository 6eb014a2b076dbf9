"""The JSON files that sfvjax saves in order to load them again. Each names its kind and its version."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sfvjax.errors import InputError, SettingError
from sfvjax.io.files import read_text
from sfvjax.io.folder import replace_text
from sfvjax.io.paths import PathLike

_LIST_OF_NUMBERS = re.compile(r"\[\n[-+.,0-9e\s]+\]")  # Each goes on one line, which makes a model a third the size.


@dataclass(frozen=True)
class Document:
    """One kind of file, such as a "model", in its latest version."""

    noun: str
    version: int

    @property
    def header(self) -> dict[str, Any]:
        """What its content begins with."""
        return {"format": f"sfvjax {self.noun}", "version": self.version}

    def dumps(self, content: dict[str, Any]) -> str:
        text = json.dumps(content, indent=1, ensure_ascii=False)
        return _LIST_OF_NUMBERS.sub(lambda found: "".join(found[0].split()), text) + "\n"

    def save(self, content: dict[str, Any], path: Path) -> None:
        """Write in the place of nothing, of an empty file or of another of this kind."""
        if path.exists() and path.stat().st_size:
            try:
                self._check_kind(self.read(path), path)
            except InputError:
                message = f"{path} is not a {self.noun}, and saving would replace it. Choose another path."
                raise SettingError(message) from None
        replace_text(path, self.dumps(content))

    def read(self, path: PathLike) -> Any:
        """The content, which is still to be checked."""
        text = read_text(path)
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: this is not JSON ({error}). {self._remedy}") from None

    def check(self, content: Any, path: PathLike) -> None:
        """Refuse another kind of content, or a later version."""
        self._check_kind(content, path)
        if content.get("version") not in range(1, self.version + 1):
            raise InputError(
                f"{path}: the {self.noun} has format version {content.get('version')}, and this sfvjax reads versions "
                f"up to {self.version}. Upgrade sfvjax."
            )

    @contextmanager
    def reporting_damage(self, path: PathLike) -> Iterator[None]:
        """For a block that builds objects from the content."""
        try:
            yield
        except KeyError as error:
            raise InputError(f"{path}: the {self.noun} is damaged: it has no {error}. {self._remedy}") from None
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(f"{path}: the {self.noun} is damaged. {str(error).rstrip('.')}. {self._remedy}") from None

    def _check_kind(self, content: Any, path: PathLike) -> None:
        if not isinstance(content, dict) or content.get("format") != self.header["format"]:
            raise InputError(f"{path}: this is not an sfvjax {self.noun}. {self._remedy}")

    @property
    def _remedy(self) -> str:
        return f"Give the {self.noun}.json that a run wrote."
