"""Read a file as bytes or as text."""

import codecs
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from charset_normalizer import from_bytes

from sfvjax._util.checks import check_encoding
from sfvjax._util.wording import setting
from sfvjax.errors import InputError, SfvjaxWarning
from sfvjax.io.compressed import unpacked
from sfvjax.io.paths import PathLike
from sfvjax.notes import Kind, add_note, are_collected

_GUESS = "cp1252"
_WIDE = ["utf_16", "utf_32"]  # The only text that has zero bytes.
_SAMPLE = 16  # The library checks all the bytes. It rates so many as language, which decides nothing here.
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


def read_bytes(path: PathLike, size: int = -1) -> bytes:
    """The first `size` bytes of a file, or all of them. A compressed file is unpacked."""
    path = Path(path).expanduser()
    _files_read.get(set()).add(path.absolute())
    try:
        with path.open("rb", buffering=0) as file:
            return unpacked(file, path, size)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path and its permissions.") from error


def as_utf8(data: bytes, default: str = _GUESS) -> tuple[bytes, str]:
    """The text and its encoding: Unicode if it is that, or else the one that the user named, or else `default`.

    The library is not offered Windows-1252, because it prefers that for some valid UTF-8.
    """
    data, offered = data.removeprefix(codecs.BOM_UTF8), _WIDE if b"\0" in data else ["utf_8", *_WIDE]
    match = from_bytes(data, cp_isolation=offered, steps=1, chunk_size=_SAMPLE, preemptive_behaviour=False).best()
    encoding = match.encoding if match else _named_encoding.get() or default
    return data if match and encoding == "utf_8" else data.decode(encoding, errors="replace").encode(), encoding


def read_utf8(path: PathLike, default: str = _GUESS) -> bytes:
    """The text of a file in UTF-8, with `\\n` for every line end, and with a note if it was in another encoding."""
    text, encoding = as_utf8(read_bytes(path), default)
    if b"\0" in text:
        raise InputError(f"{path}: this is not a text file, as it holds zero bytes. Save it as UTF-8 text.")
    if encoding != "utf_8":
        replaced = ", with the bytes that do not fit replaced" if "\ufffd".encode() in text else ""
        message = f"{path}: this is not valid UTF-8, and was read as {encoding}{replaced}."
        add_note(f"{message} If that is wrong, name its encoding in {setting('data.encoding')}.", Kind.ASSUMED)
        if encoding == _GUESS and _named_encoding.get() != _GUESS and not are_collected():
            warnings.warn(SfvjaxWarning(f"{message} Check its encoding.", kind=Kind.ASSUMED), stacklevel=2)
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def read_text(path: PathLike, default: str = _GUESS) -> str:
    return read_utf8(path, default).decode()
