"""The record, in an output folder, of the files that sfvjax wrote there. No other file is ever replaced or removed."""

import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

MANIFEST = ".sfvjax.json"
_CHUNK_BYTES = 2**20


class Entry(msgspec.Struct, frozen=True):
    """One file: the command that wrote it, and its `checksum` then."""

    writer: str
    checksum: str


Manifest = dict[str, Entry]


def describe(paths: Iterable[Path], writer: str) -> Manifest:
    return {path.name: Entry(writer, checksum(path)) for path in paths}


def read_manifest(folder: Path) -> Manifest:
    """The entries of the files that are still there. A record that is missing or damaged vouches for no file."""
    with suppress(FileNotFoundError, msgspec.DecodeError):
        entries = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
        return {name: entries[name] for name in os.listdir(folder) if name in entries}
    return {}


def write_manifest(folder: Path, manifest: Manifest) -> None:
    (folder / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest, order="sorted")) + b"\n")


def is_as_written(path: Path, manifest: Manifest) -> bool:
    return path.name in manifest and manifest[path.name].checksum == checksum(path)


def checksum(path: Path) -> str:
    """The size and the CRC-32 of a file, or of a folder's names and files.

    It has to notice an edit, and not a forgery. A cryptographic hash would take longer than writing the file.
    """
    if path.is_symlink():
        return "link"
    if path.is_dir():
        return _of_chunks(os.fsencode(f"{part.name} {checksum(part)}\n") for part in sorted(path.iterdir()))
    with path.open("rb") as file:
        return _of_chunks(iter(partial(file.read, _CHUNK_BYTES), b""))


def _of_chunks(chunks: Iterable[bytes]) -> str:
    size = crc = 0
    for chunk in chunks:
        size += len(chunk)
        crc = zlib.crc32(chunk, crc)
    return f"{size}:{crc:08x}"
