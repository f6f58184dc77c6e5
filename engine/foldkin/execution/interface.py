"""What a stage must offer, and what every executor promises."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, Self, TypeVar

import polars as pl

T = TypeVar("T")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)


class Stage(Protocol[R_co]):
    """Work on one shard, in three steps. A stage is small and picklable.

    A worker runs one `compute` at a time, while other threads read and write other shards.
    Any step may be repeated after a fault, and on any slice of a shard's rows.
    """

    def prepare(self) -> None:
        """Runs once a worker and run, before its first shard. Failures never blame rows."""

    def read(self, shard: pl.DataFrame, /) -> Any: ...

    def compute(self, data: Any, /) -> Any: ...

    def write(self, output: Any, /) -> R_co:
        """Stores the output, and returns a small picklable receipt."""


@dataclass(frozen=True)
class Done(Generic[R]):
    """A finished shard, or slice of one. `seconds` is the time in `compute` alone."""

    shard: pl.DataFrame
    result: R
    seconds: float
    worker: str


@dataclass(frozen=True)
class Isolated:
    """One row that failed every time that it ran alone."""

    row: pl.DataFrame
    reason: str


class Executor(ABC):
    """Runs stages on workers. It starts nothing until first used, and keeps them until closed."""

    @property
    @abstractmethod
    def workers(self) -> int:
        """How many workers there are now: at least 1."""

    @abstractmethod
    def call(self, function: Callable[[], T]) -> T:
        """Runs a picklable function on one worker, with no time limit. It may be retried."""

    @abstractmethod
    def run(
        self,
        stage: Stage[R],
        shards: Iterable[pl.DataFrame],
        on_done: Callable[[list[Done[R]]], None],
        known_failures: int = 0,
    ) -> list[Isolated]:
        """Passes every row to `on_done` exactly once, or returns it as isolated.

        Shards are pulled in the calling thread as workers free up, and finish in any order.
        `on_done` runs in one background thread. If the run fails or is interrupted, what had
        finished still reaches `on_done` first, and the executor stays usable.
        `known_failures` rows were isolated before, so as many may be now without ending the run.
        """

    @abstractmethod
    def close(self) -> None:
        """Ends the workers, and whatever was started for them."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
