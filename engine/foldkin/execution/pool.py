"""What the scheduler needs of a set of worker processes."""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from typing import Any, Protocol

import polars as pl

from foldkin.execution.interface import Stage


class WorkerLostError(Exception):
    """A worker's process ended, or can no longer be reached."""


class Process(Protocol):
    """One worker process. No method blocks; futures raise what the work raised, or a loss."""

    def call(self, function: Callable[[], Any]) -> Future[Any]: ...

    def prepare(self, stage: Stage[Any]) -> Future[None]:
        """Prepares the stage, and keeps it for `work`."""

    def work(self, shard: pl.DataFrame) -> Future[tuple[Any, float]]:
        """Gives the stage's result, and the seconds that it computed."""

    def kill(self) -> None: ...


class Pool(Protocol):
    def slots(self) -> Sequence[Hashable]:
        """The places for workers on the nodes alive now. Their `str` names them for users."""

    def start(self, slot: Any) -> Process: ...
