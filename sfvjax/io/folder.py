"""Write an output folder so that no file of the user's is lost, and a run that fails leaves no mixture.

A run writes into a hidden scratch folder, and its files move into place together, under a lock. A manifest in the
output folder records the files that sfvjax wrote there, and no other file is ever replaced or removed.
"""

import json
import os
import re
import shutil
import signal
import stat
import threading
import uuid
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout

from sfvjax.errors import SettingError

MANIFEST = ".sfvjax.json"
_LOCK = ".sfvjax.lock"
_SCRATCH_NAME = re.compile(r"\.partial-[0-9a-f]{12}")
_LINE_ENDS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
_UNKNOWN = f"is not from an earlier run that {MANIFEST} records"
_READ, _READ_AND_WRITE = 0o444, 0o666
_CHUNK_BYTES = 2**20


class _Entry(msgspec.Struct, frozen=True):
    """One file: the command that wrote it, and its checksum then."""

    writer: str
    checksum: str


_Manifest = dict[str, _Entry]


def check_out(out: Path, names: Iterable[str], inputs: Collection[Path] = ()) -> None:
    """Refuse now a folder in which `staged` would refuse these files, so that a long run fails before it starts."""
    _check_is_folder(out)
    if out.exists():
        with _reporting_failure(out), _locked(out / _LOCK):
            _check_replaceable([out / name for name in names], _read_manifest(out), inputs)


@contextmanager
def staged(
    out: Path, inputs: Collection[Path] = (), *, writer: str = "run", sheets: Collection[str] = ()
) -> Iterator[Path]:
    """A scratch folder whose files all move into `out` once the block has succeeded, or else none does.

    They replace only files that the folder's manifest vouches for. Concurrent writers take turns, and the last one's
    files stay.

    Args:
        inputs: The files that were read, which are never replaced or removed.
        writer: The command. Its other files from an earlier time go too, unless they have been changed.
        sheets: The files that are meant to be filled in. If one has been, the new one gets the `free_name`.
    """
    _check_is_folder(out)
    with _reporting_failure(out), scratch_folder(out if out.is_dir() else out.parent) as scratch:
        _remove_abandoned(out.parent)
        new, old = scratch / "new", scratch / "old"
        new.mkdir()
        old.mkdir()
        yield new
        written = _entries_of(new.iterdir(), writer)
        _write_manifest(new, written)
        if _became(new, out):
            return
        with _locked(out / _LOCK):
            earlier = _read_manifest(out)
            _check_replaceable([out / name for name in written if name not in sheets], earlier, inputs)
            for name in sheets:
                renamed = (new / name).rename(new / free_name(out, name))
                written[renamed.name] = written.pop(name)
            others = {name: entry for name, entry in earlier.items() if name not in written}
            stale = _stale(out, others, writer, inputs)
            kept = {name: entry for name, entry in others.items() if out / name not in stale}
            _write_manifest(new, kept | written)
            _swap(new, out, old, stale)


def adopt(out: Path, names: Iterable[str], writer: str) -> None:
    """Vouch for files that a library has written straight into `out`, after `check_out` allowed them."""
    with _reporting_failure(out), _locked(out / _LOCK):
        _write_manifest(out, _read_manifest(out) | _entries_of([out / name for name in names], writer))


def free_name(out: Path, name: str) -> str:
    """`NAME.csv`, or `NAME-2.csv` and so on where that would replace someone's work in `out`."""
    first, manifest = out / name, _read_manifest(out)
    paths = chain([first], (first.with_stem(f"{first.stem}-{number}") for number in count(2)))
    return next(path.name for path in paths if not os.path.lexists(path) or _is_as_written(path, manifest))


def replace_text(path: Path, text: str) -> None:
    """Write one file in one step, so that a reader never finds it missing or half written."""
    with _reporting_failure(path), scratch_folder(path.parent) as scratch:
        new = scratch / path.name
        new.write_text(text, encoding="utf-8")
        _keep_mode(path, new)
        new.replace(path)


def write_json(path: Path, content: Any) -> None:
    text = json.dumps(content, indent=1, ensure_ascii=False, default=lambda array: array.tolist())
    path.write_text(text + "\n", encoding="utf-8")


def write_json_lines(path: Path, records: Iterable[Any]) -> None:
    """Characters that some readers take for the end of a line are escaped."""
    text = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    path.write_text(text.translate(_LINE_ENDS), encoding="utf-8")


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A new hidden folder in `parent`, which is removed afterwards if it is still there."""
    parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(parent)
    folder = parent / f".partial-{uuid.uuid4().hex[:12]}"
    with _locked(folder.with_suffix(".lock")):
        try:
            folder.mkdir()
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _check_is_folder(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise SettingError(f"out={out} is a file. Name a folder.")


def _check_replaceable(paths: Iterable[Path], manifest: _Manifest, inputs: Collection[Path]) -> None:
    present, protected = sorted(filter(os.path.lexists, paths)), _with_folders(inputs)
    for path in present:
        if path.resolve() in protected:
            raise SettingError(
                f"{path} is an input of this run, and the results would replace it. Choose another `out`."
            )
    if at_risk := [path for path in present if not _is_as_written(path, manifest)]:
        first, *others = at_risk
        cause = "has changed since it was written" if first.name in manifest else _UNKNOWN
        also = f", as well as {', '.join(path.name for path in others)}" if others else ""
        raise SettingError(
            f"{first} {cause}, and the results would replace it{also}. "
            f"Move {'them' if others else 'it'} away, or choose another `out`."
        )


def _stale(out: Path, manifest: _Manifest, writer: str, inputs: Collection[Path]) -> list[Path]:
    """This writer's files that are as it left them, and were not read."""
    own = [out / name for name, entry in manifest.items() if entry.writer == writer]
    protected = _with_folders(inputs)
    return [path for path in own if _is_as_written(path, manifest) and path.resolve() not in protected]


def _with_folders(inputs: Iterable[Path]) -> set[Path]:
    """The inputs and the folders that hold them, with links resolved."""
    read = {path.resolve() for path in inputs}
    return read | {folder for path in read for folder in path.parents}


def _became(new: Path, out: Path) -> bool:
    """Make `new` the folder `out` in one step, unless there is one already."""
    if out.is_dir():
        return False
    try:
        new.rename(out)
    except OSError:
        if out.is_dir():  # Another run has just made it.
            return False
        raise
    return True


def _swap(new: Path, out: Path, old: Path, stale: Iterable[Path]) -> None:
    """Move the files of `new` into `out`, and those that they replace and the `stale` ones into `old`."""
    arriving = list(new.iterdir())
    replaced = [out / file.name for file in arriving if (out / file.name).exists()]
    for path in replaced:
        _keep_mode(path, new / path.name)
    moves = [(path, old / path.name) for path in (*replaced, *stale)]
    with _uninterrupted():
        _move_all_or_none(moves + [(file, out / file.name) for file in arriving])


def _keep_mode(old: Path, new: Path) -> None:
    """Give `new` the permissions of `old`, if there is one. Dask writes a folder where a local run writes a file."""
    if not old.exists():
        return
    if old.is_dir() == new.is_dir():
        for part in new.glob("*"):
            _keep_mode(old / part.name, part)
        shutil.copymode(old, new)
    else:
        mode = stat.S_IMODE(old.stat().st_mode) & _READ_AND_WRITE
        readers_may_enter = (mode & _READ) >> 2
        new.chmod(mode | readers_may_enter if new.is_dir() else mode)


def _move_all_or_none(moves: Iterable[tuple[Path, Path]]) -> None:
    with ExitStack() as undo:
        for source, target in moves:
            source.replace(target)
            undo.callback(target.replace, source)
        undo.pop_all()


@contextmanager
def _reporting_failure(out: Path) -> Iterator[None]:
    from polars.exceptions import ComputeError  # `--help` imports this module, and does not need Polars.

    try:
        yield
    except (OSError, ComputeError) as error:
        raise SettingError(f"Cannot write the results to {out} ({error}). Choose another `out`.") from None


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C and termination until the block ends."""
    held: list[int] = []
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda number, _: held.append(number)) for number in signals}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        for caught in held:
            signal.raise_signal(caught)


def _entries_of(paths: Iterable[Path], writer: str) -> _Manifest:
    return {path.name: _Entry(writer, _checksum(path)) for path in paths}


def _read_manifest(folder: Path) -> _Manifest:
    """The entries of the files that are still there. A record that is missing or damaged vouches for no file."""
    with suppress(FileNotFoundError, msgspec.DecodeError):
        entries = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=_Manifest)
        return {name: entries[name] for name in os.listdir(folder) if name in entries}
    return {}


def _write_manifest(folder: Path, manifest: _Manifest) -> None:
    (folder / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest, order="sorted")) + b"\n")


def _is_as_written(path: Path, manifest: _Manifest) -> bool:
    return path.name in manifest and manifest[path.name].checksum == _checksum(path)


def _checksum(path: Path) -> str:
    """The size and the CRC-32 of a file, or of a folder's names and files.

    It has to notice an edit, and not a forgery. A cryptographic hash would take longer than writing the file.
    """
    if path.is_symlink():
        return "link"
    if path.is_dir():
        return _checksum_of_chunks(os.fsencode(f"{part.name} {_checksum(part)}\n") for part in sorted(path.iterdir()))
    with path.open("rb") as file:
        return _checksum_of_chunks(iter(partial(file.read, _CHUNK_BYTES), b""))


def _checksum_of_chunks(chunks: Iterable[bytes]) -> str:
    size = crc = 0
    for chunk in chunks:
        size += len(chunk)
        crc = zlib.crc32(chunk, crc)
    return f"{size}:{crc:08x}"


@contextmanager
def _locked(path: Path, wait: bool = True) -> Iterator[None]:
    """Hold a lock file, which is gone afterwards. Without `wait`, raise `Timeout` if another holds it."""
    with FileLock(path, blocking=wait):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows refuses, and removes the file when the lock is released.
                path.unlink()


def _remove_abandoned(parent: Path) -> None:
    """Remove the scratch folders that killed runs left in `parent`.

    The operating system releases a lock when its process dies. That tells a killed run's folder from one in use.
    """
    for name in {path.name.removesuffix(".lock") for path in parent.glob(".partial-*")}:
        if _SCRATCH_NAME.fullmatch(name):
            with suppress(Timeout, OSError), _locked(parent / f"{name}.lock", wait=False):
                shutil.rmtree(parent / name, ignore_errors=True)
