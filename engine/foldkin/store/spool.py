"""Blocks of bytes set aside on the local disk."""

import os
import tempfile
from typing import Self

from foldkin.errors import StorageError


class Spool:
    """A nameless temporary file, so that not even a killed run leaves it behind."""

    def __enter__(self) -> Self:
        self._file = tempfile.TemporaryFile(buffering=0)
        self._offsets = [0]
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    @property
    def size(self) -> int:
        return self._offsets[-1]

    def add(self, data: bytes) -> int:
        """Keep `data`, and return the ticket that reads it back."""
        try:
            rest = memoryview(data)
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            raise StorageError(
                f"cannot write a temporary file in {tempfile.gettempdir()}: {error.strerror}. "
                "Free some space there, or set TMPDIR to a larger disk."
            ) from error
        self._offsets.append(self.size + len(data))
        return len(self._offsets) - 2

    def read(self, ticket: int) -> bytes:
        start, stop = self._offsets[ticket : ticket + 2]
        return os.pread(self._file.fileno(), stop - start, start)
