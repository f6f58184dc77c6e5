"""Durable files and plain error messages on local disks, NFS and Lustre."""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from foldkin.errors import StorageError
from foldkin.storage.folder import PARTIAL_SUFFIX

_ADVICE = {
    errno.ENOSPC: "The disk is full: free some space, then run the same command again",
    errno.EDQUOT: "The disk quota is used up: free some space, then run the same command again",
}


@contextmanager
def reporting(action: str, name: object) -> Iterator[None]:
    """Turn the operating system's errors into `StorageError`s that name the file."""
    try:
        yield
    except OSError as error:
        message = f"cannot {action} {name}: {error.strerror or error}"
        if error.errno in _ADVICE:
            message += f". {_ADVICE[error.errno]}"
        raise StorageError(message) from error


@contextmanager
def partial_beside(target: Path) -> Iterator[Path]:
    """Name a hidden, unique neighbour of `target`, and remove it on leaving if it is there.

    `tempfile` is not used because its files ignore the umask, which would lock a team out.
    """
    # The name is cut so that it fits in 255 bytes, at up to four bytes a character.
    partial = target.with_name(f".{target.name[:50]}.{secrets.token_hex(8)}{PARTIAL_SUFFIX}")
    try:
        yield partial
    finally:
        with suppress(OSError):
            partial.unlink()


def sync_folder(folder: Path) -> None:
    """Make a folder's entries survive a power cut."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # Some network file systems cannot sync a folder, and a drop box cannot be opened.
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.EACCES):
            raise


def make_folder(folder: Path) -> None:
    """Make a folder and its missing parents durably."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)
