"""Read a text file, whatever program saved it."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from sfvjax.errors import InputError
from sfvjax.io.compressed import compression, unpack
from sfvjax.io.paths import PathLike

# UTF-32 comes first because its little-endian mark begins with that of UTF-16.
_WIDE_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32",
    codecs.BOM_UTF32_BE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
}
# Windows-1252 is Latin-1 but for these bytes. The five that it leaves undefined keep their Latin-1 meaning.
_LATIN_TO_WINDOWS = {b: bytes([b]).decode("cp1252", "ignore") or chr(b) for b in range(0x80, 0xA0)}
_BLOCK = 1 << 20
_files_read: ContextVar[set[Path]] = ContextVar("files_read")


@contextmanager
def recording_reads() -> Iterator[set[Path]]:
    """A set that receives each file that a reader opens during the block, so that no output replaces one."""
    files: set[Path] = set()
    token = _files_read.set(files)
    try:
        yield files
    finally:
        _files_read.reset(token)


def read_text(path: PathLike) -> str:
    """The text of a file, without a byte order mark and with `\\n` for every line end.

    A byte order mark selects UTF-16 or UTF-32. Otherwise each line is read as UTF-8 or, if it is not valid
    UTF-8, as Windows-1252, so that one stray byte does not garble the other lines. A compressed file is unpacked.

    Raises:
        InputError: The file cannot be opened, or does not hold text.
    """
    return read_utf8(path).decode()


def read_utf8(path: PathLike) -> bytes:
    """`read_text`, encoded as UTF-8. A file that is in this form already is not copied."""
    data = _without_mark(read_bytes(path), path)
    if b"\0" in data:
        raise InputError(f"{path}: this is not a text file, as it holds zero bytes. Save it as UTF-8 text.")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if _is_utf8(data):
        return data
    return b"\n".join(_line_as_utf8(line) for line in data.split(b"\n"))


def read_bytes(path: PathLike, size: int = -1) -> bytes:
    """The first `size` bytes of a file, or all of them. A compressed file is unpacked."""
    path = Path(path).expanduser()
    _files_read.get(set()).add(path.absolute())
    try:
        with path.open("rb") as file:
            form = compression(file.peek(16))
            return unpack(file, form, path, size) if form else file.read(size)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path and its permissions.") from error


def is_compressed(path: Path) -> bool:
    with path.open("rb") as file:
        return compression(file.read(16)) is not None


def _without_mark(data: bytes, path: PathLike) -> bytes:
    for mark, encoding in _WIDE_MARKS.items():
        if data.startswith(mark):
            try:
                return data.decode(encoding).encode()
            except UnicodeDecodeError as error:
                raise InputError(
                    f"{path}: begins as {encoding} text, but is damaged at byte {error.start}. "
                    "Save it again, as UTF-8 text."
                ) from error
    return data.removeprefix(codecs.BOM_UTF8)


def _is_utf8(data: bytes) -> bool:
    if data.isascii():
        return True
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for start in range(0, len(data), _BLOCK):
            decoder.decode(data[start : start + _BLOCK])
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False
    return True


def _line_as_utf8(line: bytes) -> bytes:
    try:
        line.decode()
    except UnicodeDecodeError:
        return line.decode("latin-1").translate(_LATIN_TO_WINDOWS).encode()
    return line
