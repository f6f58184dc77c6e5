"""Hands finished shards to the caller in a thread, so that a slow commit never idles a worker."""

import threading
from collections.abc import Callable
from typing import Generic, Self

from foldkin.execution.interface import Done, R


class Committer(Generic[R]):
    """Shards that finish during one `on_done` go together to the next. Leaving waits for all."""

    def __init__(self, on_done: Callable[[list[Done[R]]], None]) -> None:
        self._on_done = on_done
        self._waiting: list[Done[R]] = []
        self._closing = False
        self._error: BaseException | None = None
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._serve, name="foldkin-commit", daemon=True)

    def add(self, done: Done[R]) -> None:
        with self._changed:
            self._waiting.append(done)
            self._changed.notify()

    def raise_if_failed(self) -> None:
        if self._error is not None:
            raise self._error

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closing)
                batch, self._waiting = self._waiting, []
            if not batch:
                return
            try:
                self._on_done(batch)
            except BaseException as error:
                self._error = error
                return

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join()
        if kind is None:
            self.raise_if_failed()
