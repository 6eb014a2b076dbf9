"""Unpack gzip, bzip2, xz and zip files with the standard library, within a limit on their size."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

from sfvjax.errors import InputError

ALWAYS_UNPACKED = 256 << 20
LARGEST_RATIO = 200
LARGEST_UNPACKED = 8 << 30

ZIP_MARK = b"PK\x03\x04"
INSPECT_SUFFIX = ".eval"
# zipfile raises RuntimeError for a password or an unknown method, and ValueError for a damaged index.
FAULTS = (OSError, EOFError, RuntimeError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_CODECS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma, ZIP_MARK: zipfile}
_XZ_PADDING = re.compile(rb"YZ(?:\0{4})+(?=\xfd7zXZ\0|\Z)")
_LAST_STREAM = b"\0the end of the file\0"
_BLOCK = 1 << 22


def plain_name(path: Path) -> Path:
    """A path without the extension that compression added."""
    return path.with_name(path.stem) if path.suffix.lower() in (".gz", ".bz2", ".xz", ".zip") else path


def unpacked(file: IO[bytes], path: Path, size: int) -> bytes:
    """The first `size` bytes of a file's content, or all for -1. A workbook or an Inspect log stays packed."""
    start = file.read(max(map(len, _CODECS)))
    file.seek(0)
    codec = next((codec for mark, codec in _CODECS.items() if start.startswith(mark)), None)
    if codec is None:
        return file.read(size)
    limit = min(LARGEST_UNPACKED, max(ALWAYS_UNPACKED, LARGEST_RATIO * path.stat().st_size))
    try:
        if codec is zipfile:
            return _only_member(file, path, limit).read(size)
        return codec.open(file).read(size) if size >= 0 else _all_streams(codec, file.read(), path, limit)
    except InputError:
        raise
    except FAULTS as error:
        raise InputError(f"{path}: cannot be unpacked ({error}). Copy it again, or unpack it.") from error


def _all_streams(codec: Any, packed: bytes, path: Path, limit: int) -> bytes:
    """`bz2` and `lzma` stop in silence at a later stream that they cannot read, so we add one that must arrive."""
    if codec is lzma:
        packed = _XZ_PADDING.sub(b"YZ", packed)
    stream, content = codec.open(io.BytesIO(packed + codec.compress(_LAST_STREAM))), bytearray()
    while block := stream.read(_BLOCK):
        content += block
        _check_size(len(content), path, limit)
    if not content.endswith(_LAST_STREAM):
        raise EOFError("a later part of it is damaged")
    return bytes(memoryview(content)[: -len(_LAST_STREAM)])


def _only_member(file: IO[bytes], path: Path, limit: int) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    _check_size(sum(member.file_size for member in archive.infolist()), path, limit)
    if path.suffix.lower() == INSPECT_SUFFIX or {"[Content_Types].xml", "mimetype"}.intersection(archive.namelist()):
        file.seek(0)
        return file
    names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/|(^|/)\.[^/]*$", name)]
    if len(names) != 1:
        raise InputError(f"{path}: this archive holds {len(names):,} files, not one. Unpack it, and name the files.")
    return archive.open(names[0])


def _check_size(size: int, path: Path, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"{path}: unpacks to more than {limit >> 20:,} MiB, the limit for a file of its size. "
            "If that is as it should be, unpack it yourself or save it as Parquet."
        )
