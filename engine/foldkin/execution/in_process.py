"""The executor for one worker: the calling process."""

import itertools
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import polars as pl

from foldkin.execution.backlog import Backlog, Task, check_setup_failure
from foldkin.execution.committer import Committer
from foldkin.execution.interface import Done, Executor, Isolated, R, Stage, T

WORKER_NAME = "this process"


class InProcessExecutor(Executor):
    """Computes in the calling thread, where Ctrl-C acts at once. Threads read and write meanwhile.

    It holds at most four shards. It isolates rows that raise, but nothing protects it from rows
    that crash or hang the process.
    """

    @property
    def workers(self) -> int:
        return 1

    def call(self, function: Callable[[], T]) -> T:
        for failures in itertools.count(1):
            try:
                return function()
            except Exception as error:
                check_setup_failure(error, failures)
        raise AssertionError("unreachable")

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
        self.call(stage.prepare)
        reads: deque[tuple[Task, Future[Any]]] = deque()
        writes: deque[tuple[Task, Future[None]]] = deque()

        def write(task: Task, output: Any, seconds: float) -> None:
            committer.add(Done(task.shard, stage.write(output), seconds, WORKER_NAME))

        def compute(task: Task, read: Future[Any]) -> None:
            try:
                data = read.result()
                start = time.perf_counter()
                output = stage.compute(data)
            except Exception as error:
                backlog.raised(task, error)
            else:
                seconds = time.perf_counter() - start
                writes.append((task, threads.submit(write, task, output, seconds)))

        def await_write(task: Task, written: Future[None]) -> None:
            if error := written.exception():
                backlog.raised(task, error)
            else:
                backlog.succeeded()

        # The threads end first, so a write under way at Ctrl-C is still committed.
        with Committer(on_done) as committer, ThreadPoolExecutor(3, "foldkin-io") as threads:
            while reads or writes or not backlog.is_empty():
                committer.raise_if_failed()
                while len(reads) < 2 and not backlog.is_empty():
                    task = backlog.suspects.popleft() if backlog.suspects else backlog.take_fresh()
                    reads.append((task, threads.submit(stage.read, task.shard)))
                if reads:
                    compute(*reads.popleft())
                while writes and (len(writes) > 1 or not reads or writes[0][1].done()):
                    await_write(*writes.popleft())
        return backlog.isolated

    def close(self) -> None:
        pass
