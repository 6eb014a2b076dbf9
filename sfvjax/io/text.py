"""Read a file as bytes or as text."""

import codecs
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import chardet

from sfvjax._util.checks import check_encoding
from sfvjax._util.wording import setting
from sfvjax.errors import InputError, SfvjaxWarning
from sfvjax.io.compressed import unpacked
from sfvjax.io.paths import PathLike
from sfvjax.notes import Kind, add_note, are_collected

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# What Windows saves in Western Europe, Russia, Japan and China. With more to choose from, short files are misread.
_CODE_PAGES = ("cp1252", "cp1251", "cp932", "gb18030")
_files_read: ContextVar[set[Path]] = ContextVar("files_read")
_named_encoding: ContextVar[str | None] = ContextVar("named_encoding", default=None)


@contextmanager
def recording_reads() -> Iterator[set[Path]]:
    """A set that receives each file that a reader opens during the block, so that no output replaces one."""
    files: set[Path] = set()
    token = _files_read.set(files)
    try:
        yield files
    finally:
        _files_read.reset(token)


@contextmanager
def using_encoding(encoding: str | None) -> Iterator[None]:
    """Within the block, files that are not Unicode have this encoding. None changes nothing."""
    check_encoding(encoding)
    token = _named_encoding.set(codecs.lookup(encoding).name if encoding else _named_encoding.get())
    try:
        yield
    finally:
        _named_encoding.reset(token)


def named_encoding() -> str | None:
    return _named_encoding.get()


def read_bytes(path: PathLike, size: int = -1) -> bytes:
    """The first `size` bytes of a file, or all of them. A compressed file is unpacked."""
    path = Path(path).expanduser()
    _files_read.get(set()).add(path.absolute())
    try:
        with path.open("rb", buffering=0) as file:
            return unpacked(file, path, size)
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
    named = codecs.lookup(encoding).name if encoding else named_encoding() or ("utf-8-sig" if stray_bytes else None)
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


def _report_guess(path: PathLike, encoding: str) -> None:
    message = (
        f"{path}: this is not valid UTF-8, and was read as {encoding}. "
        f"If that is wrong, name its encoding in {setting('data.encoding')}."
    )
    add_note(message, Kind.ASSUMED)
    if not are_collected():
        warnings.warn(SfvjaxWarning(message, kind=Kind.ASSUMED), stacklevel=2)
