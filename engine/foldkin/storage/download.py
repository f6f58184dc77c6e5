"""A stream that outlives its connection."""

import io
from abc import abstractmethod
from typing import Any, BinaryIO

from foldkin.storage.retries import TransientError, retrying

_BUFFER_BYTES = 1 << 20


class Download(io.RawIOBase):
    """A remote file read from start to end, resumed where a connection broke.

    Retries are counted afresh after each read that brings bytes, so a file that takes hours
    survives any number of separate breaks. Subclasses raise `TransientError` for those.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self._position = 0
        self._size: int | None = None
        self._body: Any = None

    @abstractmethod
    def _request(self) -> Any:
        """Return a closable body that starts at `_position`, and set `_size` if it is known.

        It must be of the same version of the file as the bytes already read.
        """

    @abstractmethod
    def _receive(self, count: int) -> bytes:
        """Read at most `count` bytes of `_body`."""

    def start(self) -> BinaryIO:
        """Connect now, so that a missing file fails on opening, and return a buffered stream."""
        self._body = retrying(f"read {self.name}", self._request)
        return io.BufferedReader(self, _BUFFER_BYTES)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int:
        if self._position == self._size:
            return 0
        count = min(len(buffer), _BUFFER_BYTES)
        data = retrying(f"read {self.name}", lambda: self._read_once(count))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._disconnect()
        super().close()

    def _read_once(self, count: int) -> bytes:
        try:
            if self._body is None:
                self._body = self._request()
            data = self._receive(count)
            if not data and self._size is not None:
                raise TransientError(f"it ended after {self._position:,} of {self._size:,} bytes")
        except TransientError:
            self._disconnect()
            raise
        return data

    def _disconnect(self) -> None:
        if self._body is not None:
            self._body.close()
            self._body = None
