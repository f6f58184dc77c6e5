"""What a store needs from the place that holds its files."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from foldkin.errors import StorageError

# Ends the name of a file that is being written, or that a killed process left behind.
PARTIAL_SUFFIX = ".partial"


class FileInfo(NamedTuple):
    key: str
    size: int  # bytes
    modified: float  # seconds since the epoch, by the clock of the disk or server


class Folder(ABC):
    """Files under one root, named by relative, `/`-separated keys. Thread-safe and picklable."""

    uri: str
    """Absolute and free of credentials: `open_folder(uri)` reopens the folder in any process."""

    @abstractmethod
    def read(self, key: str) -> bytes:
        """Return a file's contents. Raises `FileNotFoundError` if it is absent."""

    @abstractmethod
    def write(self, key: str, data: bytes | memoryview) -> None:
        """Make or replace a file, atomically and durably."""

    @abstractmethod
    def create(self, key: str, data: bytes) -> bool:
        """Make a file only if it is absent, and say whether this call made it.

        Of callers that race for a key, exactly one wins. When a reply is lost the contents tell
        who did, so each caller's `data` must differ from the others'.
        """

    @abstractmethod
    def list(self, prefix: str = "", *, after: str = "") -> Iterator[FileInfo]:
        """Yield the files at any depth under a subfolder such as `log/`, sorted by key.

        Only keys greater than `after` are given. Temporary files are included.
        """

    @abstractmethod
    def delete(self, keys: Iterable[str]) -> None:
        """Remove files. Absent keys are ignored."""

    def _checked(self, key: str) -> str:
        # Keys are read from manifests, and a damaged one must not reach outside the store.
        if {"", ".", ".."} & set(key.split("/")):
            raise StorageError(f"{key!r} does not name a file inside {self.uri}")
        return key

    def _checked_prefix(self, prefix: str) -> str:
        return self._checked(prefix.removesuffix("/")) + "/" if prefix else ""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.uri!r})"
