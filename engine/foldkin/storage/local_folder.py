"""A folder on a local disk, NFS or Lustre."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from foldkin.errors import InputError
from foldkin.storage.disk import make_folder, partial_beside, reporting, sync_folder
from foldkin.storage.folder import FileInfo, Folder

# On NFS, a file that another machine has just deleted is stale rather than missing.
_ABSENT = (errno.ENOENT, errno.ESTALE)


class LocalFolder(Folder):
    """Each file is written under a temporary name, synced, and then given its own."""

    def __init__(self, root: Path) -> None:
        # Symbolic links are kept: the name that the user gave may be the only one on other nodes.
        self._root = root.absolute()
        self.uri = str(self._root)
        with reporting("open", self.uri):
            nearest = next(path for path in (self._root, *self._root.parents) if path.exists())
            if not nearest.is_dir():
                raise InputError(f"{nearest}: expected a folder, found a file")

    def read(self, key: str) -> bytes:
        path = self._path(key)
        with reporting("read", path), _unless_absent():
            return path.read_bytes()
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))

    def write(self, key: str, data: bytes | memoryview) -> None:
        path = self._path(key)
        with _staged(path, data) as partial:
            partial.replace(path)

    def create(self, key: str, data: bytes) -> bool:
        path = self._path(key)
        with _staged(path, data) as partial:
            try:
                os.link(partial, path)
            except FileExistsError:
                # NFS repeats a request whose reply was lost, and may then find our own link.
                return partial.stat().st_nlink > 1
            except OSError as error:
                if error.errno in (errno.EPERM, errno.ENOTSUP, errno.ENOSYS):
                    raise InputError(
                        f"{self.uri} is on a file system without hard links, which safe commits "
                        "need. Use a local disk, NFS or Lustre, or name a bucket as s3://"
                    ) from error
                raise
            return True

    def list(self, prefix: str = "", *, after: str = "") -> Iterator[FileInfo]:
        prefix = self._checked_prefix(prefix)
        with reporting("list", self._root / prefix):
            yield from self._walk(prefix, after)

    def delete(self, keys: Iterable[str]) -> None:
        # Emptied subfolders stay, because another process may be about to write into them.
        for key in keys:
            path = self._path(key)
            with reporting("delete", path), _unless_absent():
                path.unlink()

    def _path(self, key: str) -> Path:
        return self._root / self._checked(key)

    def _walk(self, prefix: str, after: str) -> Iterator[FileInfo]:
        entries = {}
        with (
            _unless_absent(),
            suppress(NotADirectoryError),
            os.scandir(self._root / prefix) as scan,
        ):
            # With its slash, a subfolder sorts among the files exactly as its keys do.
            entries = {prefix + item.name + ("/" if item.is_dir() else ""): item for item in scan}
        for key in sorted(entries):
            if key.endswith("/"):
                if key > after or after.startswith(key):
                    yield from self._walk(key, after)
            elif key > after:
                with _unless_absent():
                    status = entries[key].stat()
                    yield FileInfo(key, status.st_size, status.st_mtime)


@contextmanager
def _staged(path: Path, data: bytes | memoryview) -> Iterator[Path]:
    """Put `data` on disk beside `path`, for the caller to name, and make that name durable."""
    with reporting("write", path):
        make_folder(path.parent)
        with partial_beside(path) as partial:
            with partial.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            yield partial
        sync_folder(path.parent)


@contextmanager
def _unless_absent() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _ABSENT:
            raise
