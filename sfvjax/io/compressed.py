"""Unpack gzip, bzip2, xz and zip files, within a limit on their size."""

import bz2
import gzip
import lzma
import os
import re
import zipfile
import zlib
from pathlib import Path
from typing import IO, cast

from sfvjax.errors import InputError
from sfvjax.io.paths import PathLike

ALWAYS_UNPACKED = 256 << 20
LARGEST_RATIO = 200
LARGEST_UNPACKED = 8 << 30

ZIP_MARK = b"PK\x03\x04"
_MARKS = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bzip2>BZh\d(?:1AY&SY|\x17rE8P))|(?P<xz>\xfd7zXZ)|(?P<zip>PK(?:\x03\x04|\x05\x06))"
)
# zipfile raises RuntimeError for a password or an unknown method, and ValueError for a damaged index.
FAULTS = (OSError, EOFError, RuntimeError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_BLOCK = 1 << 22


def compression(start: bytes) -> str | None:
    """The format of a file that begins so, if it is compressed."""
    match = _MARKS.match(start)
    return match.lastgroup if match else None


def plain_name(path: Path) -> Path:
    """A path without the extension that compression added."""
    return path.with_name(path.stem) if path.suffix.lower() in (".gz", ".bz2", ".xz", ".zip") else path


def unpack(file: IO[bytes], form: str, path: PathLike, size: int = -1) -> bytes:
    """The first `size` bytes of a compressed file's content, or all. A workbook, though a zip file, stays packed."""
    limit = min(LARGEST_UNPACKED, max(ALWAYS_UNPACKED, LARGEST_RATIO * file.seek(0, os.SEEK_END)))
    file.seek(0)
    try:
        with _opened(file, form, path, limit) as stream:
            if size >= 0:
                return stream.read(size)
            blocks, total = [], 0
            while block := stream.read(_BLOCK):
                blocks.append(block)
                if (total := total + len(block)) > limit:
                    raise _too_large(path, limit)
            return b"".join(blocks)
    except InputError:
        raise
    except FAULTS as error:
        raise InputError(f"{path}: cannot be unpacked as {form} ({error}). Copy it again, or unpack it.") from error


def _opened(file: IO[bytes], form: str, path: PathLike, limit: int) -> IO[bytes]:
    if form == "gzip":
        return cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb"))
    if form != "zip":
        return bz2.BZ2File(file) if form == "bzip2" else lzma.LZMAFile(file)
    archive = zipfile.ZipFile(file)
    if sum(member.file_size for member in archive.infolist()) > limit:
        raise _too_large(path, limit)
    if {"[Content_Types].xml", "mimetype"}.intersection(archive.namelist()):
        file.seek(0)
        return file
    names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/|(^|/)\.[^/]*$", name)]
    if len(names) != 1:
        raise InputError(f"{path}: this archive holds {len(names):,} files, not one. Unpack it, and name the files.")
    return archive.open(names[0])


def _too_large(path: PathLike, limit: int) -> InputError:
    return InputError(
        f"{path}: unpacks to more than {limit >> 20:,} MiB, the limit for a file of its size. "
        "If that is as it should be, unpack it yourself or save it as Parquet."
    )
