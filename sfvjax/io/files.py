"""Read a file as bytes or as text, unpacked and decoded, and tell its format from how it begins."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import warnings
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

import chardet

from sfvjax._util.checks import check_encoding
from sfvjax._util.wording import setting
from sfvjax.errors import InputError, SfvjaxWarning
from sfvjax.io.paths import PathLike
from sfvjax.notes import Kind, add_note, are_collected

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# What Windows saves in Western Europe, Russia, Japan and China. With more to choose from, short files are misread.
_CODE_PAGES = ("cp1252", "cp1251", "cp932", "gb18030")

CORPUS_FORMATS = ("apf", "weps", "conll", "conllu")
ZIP_MARK = b"PK\x03\x04"
INSPECT_SUFFIX = ".eval"
_BYTES_SEARCHED = 1 << 16
_BINARY_MARKS = {"workbook": (ZIP_MARK, b"\xd0\xcf\x11\xe0"), "parquet": (b"PAR1\x15",)}
_TEXT_SIGNS = {
    "json": r'\A\s*(\{\s*["}]|\[\s*(["\[\]{]|-?[0-9.]+\s*(,|\]\s*$)))',
    "kbp": r"\A\s*[^\t\n]*\t *([^\t\n]+:)?(per|org|gpe):\w+ *\t",  # No header, and a slot in the second column.
    "apf": r"\A\s*(?=<)(?s:.*)<source_file[\s/>]",
    "weps": r"\A\s*(?=<)(?s:.*)<clustering[\s/>]",
    "conll": r"^[ \t]*#[ \t]*begin document\b",
    "conllu": r"\A(#.*\n|\n)*?(#\s*(newdoc\b|global\.Entity\b|sent_id\s*=)|[0-9]+([-.][0-9]+)?(\t[^\t\n]*){9}$)",
    "xml": r"\A\s*<",
    "empty": r"\A\s*\Z",
}
_SUFFIXES = {".parquet": "parquet", ".json": "json", ".jsonl": "json", ".ndjson": "json"}

# A small file can unpack to more than the memory holds. Beyond the first size, a file may grow only by the ratio.
ALWAYS_UNPACKED = 256 << 20
LARGEST_RATIO = 200
LARGEST_UNPACKED = 8 << 30
# zipfile raises RuntimeError for a password or an unknown method, and ValueError for a damaged index.
UNPACKING_ERRORS = (OSError, EOFError, RuntimeError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_CODECS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma, ZIP_MARK: zipfile}
_XZ_PADDING = re.compile(rb"YZ(?:\0{4})+(?=\xfd7zXZ\0|\Z)")
_LAST_STREAM = b"\0the end of the file\0"
_BLOCK = 1 << 22


def read_bytes(path: PathLike, size: int = -1) -> bytes:
    """The first `size` bytes of a file, or all of them. A compressed file is unpacked."""
    path = Path(path).expanduser()
    try:
        with path.open("rb", buffering=0) as file:
            return _unpacked(file, path, size)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path and its permissions.") from error


def encoding_of(data: bytes, named: str | None = None) -> str:
    """The form of Unicode that the bytes are in; or else the `named` encoding, or with none the likeliest code page."""
    offered = _UNICODE if named else _UNICODE + _CODE_PAGES
    found = chardet.detect(
        data, max_bytes=len(data) or 1, include_encodings=offered, no_match_encoding=None, compat_names=False
    )
    return found["encoding"] or named or "utf-8"  # It names none for ASCII that is rich in control characters.


def read_text(path: PathLike, encoding: str | None = None, stray_bytes: bool = False) -> str:
    """The text of a file, with `\\n` for every line end.

    Args:
        encoding: The file's, unless it is Unicode. By default it is detected.
        stray_bytes: Whether the format is UTF-8 with the odd bad byte, which is then replaced and not refused.
    """
    check_encoding(encoding)
    by_default = "utf-8-sig" if stray_bytes else None
    named = codecs.lookup(encoding).name if encoding else by_default
    data = read_bytes(path)
    encoding = encoding_of(data, named)
    remedy = f"Save it as UTF-8 text, or name its encoding in {setting('data.encoding')}."
    try:
        text = data.decode(encoding, errors="replace" if stray_bytes else "strict")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not text in {encoding}. {remedy}") from None
    if "\0" in text:
        raise InputError(f"{path}: this is not a text file, as it holds zero bytes. Save it as UTF-8 text.")
    if stray_bytes and "\ufffd" in text:
        add_note(f"{path}: bytes that are not text were replaced. {remedy}", Kind.ASSUMED)
    if encoding in _CODE_PAGES and not named:
        _report_guess(path, encoding)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def format_of(path: Path) -> str:
    """A key of `_BINARY_MARKS` or `_TEXT_SIGNS`, "inspect" for its logs, or "delimited" for anything else."""
    start = read_bytes(path, _BYTES_SEARCHED)
    if start.startswith(ZIP_MARK) and path.suffix.lower() == INSPECT_SUFFIX:
        return "inspect"
    if binary := next((name for name, marks in _BINARY_MARKS.items() if start.startswith(marks)), None):
        return binary
    text = start.decode(encoding_of(start), errors="replace").replace("\r", "\n")
    by_suffix = _SUFFIXES.get(plain_name(path).suffix.lower(), "delimited")
    return next((name for name, sign in _TEXT_SIGNS.items() if re.search(sign, text, re.MULTILINE)), by_suffix)


def plain_name(path: Path) -> Path:
    """A path without the extension that compression added."""
    return path.with_name(path.stem) if path.suffix.lower() in (".gz", ".bz2", ".xz", ".zip") else path


def _report_guess(path: PathLike, encoding: str) -> None:
    message = (
        f"{path}: this is not valid UTF-8, and was read as {encoding}. "
        f"If that is wrong, name its encoding in {setting('data.encoding')}."
    )
    add_note(message, Kind.ASSUMED)
    if not are_collected():
        warnings.warn(SfvjaxWarning(message, kind=Kind.ASSUMED), stacklevel=2)


def _unpacked(file: IO[bytes], path: Path, size: int) -> bytes:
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
    except UNPACKING_ERRORS as error:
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
