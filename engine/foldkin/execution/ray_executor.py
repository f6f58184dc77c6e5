"""The executor for several workers: a scheduler on a pool of Ray actors."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack

import polars as pl

from foldkin.execution.backlog import Backlog
from foldkin.execution.environment import environment_kept
from foldkin.execution.interface import Done, Executor, Isolated, R, Stage, T
from foldkin.execution.scheduler import Scheduler


class RayExecutor(Executor):
    """Imports and starts Ray at first use. The same actors serve every call and run."""

    def __init__(
        self,
        *,
        workers: int | None,
        address: str | None,
        shard_timeout: float,
        check: Callable[[], None],
    ) -> None:
        self._workers = workers
        self._address = address
        self._shard_timeout = shard_timeout
        self._check = check
        self._scheduler: Scheduler | None = None
        self._cleanup = ExitStack()

    @property
    def workers(self) -> int:
        if self._scheduler is None and self._workers is not None:
            return self._workers
        return max(1, len(self._started().crew.workers))

    def call(self, function: Callable[[], T]) -> T:
        return self._started().call(function)

    def run(
        self,
        stage: Stage[R],
        shards: Iterable[pl.DataFrame],
        on_done: Callable[[list[Done[R]]], None],
        known_failures: int = 0,
    ) -> list[Isolated]:
        backlog = Backlog(shards, known_failures)
        if backlog.is_empty():
            return []
        self._started().run(stage, backlog, on_done)
        return backlog.isolated

    def close(self) -> None:
        self._scheduler = None
        self._cleanup.close()

    def _started(self) -> Scheduler:
        if self._scheduler is None:
            with environment_kept({}):
                from foldkin.execution.ray_pool import RayPool
                from foldkin.execution.ray_session import ray_session

            with ExitStack() as cleanup:
                borrowed = cleanup.enter_context(ray_session(self._address, self._workers))
                scheduler = Scheduler(RayPool(self._workers), self._check, self._shard_timeout)
                if borrowed:
                    # Otherwise the actors end with the session, which is quicker.
                    cleanup.callback(scheduler.crew.close)
                self._scheduler, self._cleanup = scheduler, cleanup.pop_all()
        return self._scheduler
