"""Inputs and outputs that are local files, pipes or devices."""

import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

from foldkin.errors import InputError, StorageError
from foldkin.storage.disk import partial_beside, reporting, sync_folder

_MOST_LINKS = 40  # Linux's limit on a chain of symbolic links


class ReaderLeftError(StorageError):
    """The program that was reading an output closed the pipe, as `head` does."""


class _File(io.FileIO):
    """Reports its own failures, so that errors of the code around it are never blamed on it."""

    def __init__(self, file: Path | int, mode: str, shown_as: object) -> None:
        super().__init__(file, mode)
        self._shown_as = shown_as

    def readinto(self, buffer: Any, /) -> int | None:
        with reporting("read", self._shown_as):
            return super().readinto(buffer)

    def readall(self) -> bytes:
        with reporting("read", self._shown_as):
            return super().readall()

    def write(self, data: Any, /) -> int:
        with reporting("write", self._shown_as):
            try:
                return super().write(data)
            except BrokenPipeError:
                raise ReaderLeftError(f"cannot write {self._shown_as}: its reader left") from None


def expand_input(path: Path) -> list[str]:
    """List the files at any depth under a folder. Anything else stands for itself."""
    # Nothing is opened here: a pipe can be read only once.
    with _blaming_user("read", path):
        if not stat.S_ISDIR(path.stat().st_mode):
            return [str(path)]
        files: list[str] = []
        for folder, subfolders, names in os.walk(path, onerror=_raise, followlinks=True):
            subfolders[:] = [name for name in subfolders if not name.startswith(".")]
            files += (f"{folder}/{name}" for name in names if not name.startswith("."))
    if not files:
        raise InputError(f"the folder {path} holds no files")
    return sorted(files)


def open_input(path: Path) -> BinaryIO:
    with _blaming_user("read", path):
        return io.BufferedReader(_File(path, "r", path))


def is_stream(path: Path) -> bool:
    """Say whether a path is a pipe, a device or an open descriptor such as /dev/stdout."""
    with _blaming_user("write", path):
        if _descriptor_of(path) is not None:
            return True
        return path.exists() and not path.is_file() and not path.is_dir()


def check_output(path: Path) -> None:
    stream = is_stream(path)
    with _blaming_user("write", path):
        if stream:
            path.stat()  # Opening and closing a named pipe would end its reader's input.
            return
        target = _target_of(path)
        with partial_beside(target) as partial:
            partial.touch(exist_ok=False)


@contextmanager
def open_output(path: Path) -> Iterator[BinaryIO]:
    """Write a stream in place. Write a file beside its place, and move it there on success."""
    if is_stream(path):
        with _open_stream(path) as stream:
            yield stream
        return
    with _blaming_user("write", path):
        target = _target_of(path)
    with partial_beside(target) as partial:
        with reporting("write", path):
            raw = _File(partial, "x+", path)
        file = io.BufferedRandom(raw)
        try:
            with suppress(OSError):  # There may be no old file, or no modes on this disk.
                partial.chmod(stat.S_IMODE(target.stat().st_mode))
            yield file
            with reporting("write", path):
                file.flush()
                os.fsync(file.fileno())
                file.close()
                partial.replace(target)
                sync_folder(target.parent)
        finally:
            # Closing beneath the buffer drops it: a second failed write would hide the first.
            with suppress(OSError):
                raw.close()


def open_standard_output() -> AbstractContextManager[BinaryIO]:
    """Write past Python's own buffer, which would complain of a closed pipe again at exit."""
    try:
        descriptor = sys.stdout.fileno()
    except io.UnsupportedOperation:  # A test runner is capturing it in memory.
        return nullcontext(sys.stdout.buffer)
    return _open_descriptor(descriptor, "standard output")


def _open_descriptor(descriptor: int, shown_as: object) -> BinaryIO:
    with reporting("write", shown_as):
        sys.stdout.flush()
        return io.BufferedWriter(_File(os.dup(descriptor), "w", shown_as))


def _open_stream(path: Path) -> BinaryIO:
    descriptor = _descriptor_of(path)
    if descriptor is not None:
        # Opening it by name would truncate a file that the shell opened with >>.
        return _open_descriptor(descriptor, path)
    with _blaming_user("write", path):
        return io.BufferedWriter(_File(path, "w", path))


def _target_of(path: Path) -> Path:
    """Find the file that writing to `path` replaces, which leaves symbolic links in place."""
    target = path.resolve()
    if target.is_dir():
        raise InputError(f"cannot write {path}: expected a file's name, found a folder")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {target.parent} does not exist")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"cannot write {path}: the file is read-only")
    return target


def _descriptor_of(path: Path) -> int | None:
    descriptors = Path("/dev/fd").resolve()
    link = path
    for _ in range(_MOST_LINKS):
        if link.name.isdecimal() and link.parent.resolve() == descriptors:
            return int(link.name)
        if not link.is_symlink():
            return None
        link = link.parent / link.readlink()
    raise InputError(f"cannot write {path}: its symbolic links form a loop")


@contextmanager
def _blaming_user(action: str, path: Path) -> Iterator[None]:
    """Report a wrong name or a missing permission as bad input, and the rest as failed I/O."""
    with reporting(action, path):
        try:
            yield
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError) as error:
            name = error.filename if action == "read" else path
            raise InputError(f"cannot {action} {name}: {error.strerror}") from error


def _raise(error: OSError) -> NoReturn:
    raise error
