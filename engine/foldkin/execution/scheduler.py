"""Decides which worker gets which shard. It knows nothing of Ray."""

import time
from collections.abc import Callable
from typing import Any, Generic

from foldkin.errors import FoldkinError
from foldkin.execution.backlog import Backlog, Task
from foldkin.execution.committer import Committer
from foldkin.execution.crew import Crew, Job, Loss, Worker
from foldkin.execution.interface import Done, R, Stage, T
from foldkin.execution.pool import Pool

# Workers that take longer to start, perhaps behind another job, are treated as late joiners.
ROLL_CALL_SECONDS = 30


class Scheduler:
    """Runs calls and stages on a pool's workers, with the promises of `Executor`."""

    def __init__(
        self,
        pool: Pool,
        check: Callable[[], None],
        shard_timeout: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.crew = Crew(pool, check, clock)
        self._shard_timeout = shard_timeout
        self._clock = clock
        self._roll_call_ends = clock() + ROLL_CALL_SECONDS

    def call(self, function: Callable[[], T]) -> T:
        self._await_checks()
        results: list[T] = []
        job: Job | None = None
        try:
            while not results:
                if job is None or not self.crew.holds(job):
                    for worker in [w for w in self.crew.workers.values() if w.idle][:1]:
                        future = worker.process.call(function)
                        job = self.crew.set_up(worker, future, results.append)
                self.crew.step()
        finally:
            self.crew.abandon_work()
        return results[0]

    def run(
        self, stage: Stage[R], backlog: Backlog, on_done: Callable[[list[Done[R]]], None]
    ) -> None:
        self._await_checks()
        with Committer(on_done) as committer:
            run = _Run(self.crew, stage, backlog, committer, self._shard_timeout)
            try:
                while run.in_flight or not backlog.is_empty():
                    committer.raise_if_failed()
                    run.hand_out()
                    self.crew.step()
            finally:
                self.crew.collect_results()
                self.crew.abandon_work()

    def _await_checks(self) -> None:
        """Lets a worker that cannot reach the store fail the job before any other starts on it."""
        self.crew.restart_patience()
        while self._clock() < self._roll_call_ends:
            if all(worker.checked for worker in self.crew.workers.values()):
                self._roll_call_ends = self._clock()
            else:
                self.crew.step()


class _Run(Generic[R]):
    """The state of one stage's run."""

    def __init__(
        self,
        crew: Crew,
        stage: Stage[R],
        backlog: Backlog,
        committer: Committer[R],
        shard_timeout: float,
    ) -> None:
        self.in_flight: dict[Task, Worker] = {}
        self._crew = crew
        self._stage = stage
        self._backlog = backlog
        self._committer = committer
        self._shard_timeout = shard_timeout
        self._prepared: set[Worker] = set()

    def hand_out(self) -> None:
        workers = list(self._crew.workers.values())
        for worker in workers:
            if worker.idle and worker not in self._prepared:
                self._prepare(worker)
        ready = [worker for worker in workers if worker in self._prepared and not worker.retiring]
        for worker in ready:
            if worker.idle and (task := self._first_task(worker, others=len(ready) > 1)):
                self._submit(worker, task)
        # A second shard lets reads and writes overlap the compute. Suspects need a worker to
        # themselves, and the last shards go to whichever worker is free first.
        alone = {worker for task, worker in self.in_flight.items() if task.suspect}
        for worker in ready:
            has_room = len(worker.jobs) == 1 and worker not in alone
            if has_room and not self._backlog.suspects and self._backlog.has_fresh(len(workers)):
                self._submit(worker, self._backlog.take_fresh())

    def _first_task(self, worker: Worker, *, others: bool) -> Task | None:
        for task in self._backlog.suspects:
            # Rows are not convicted by one faulty GPU while there is another to ask.
            if task.failed_on != worker.slot or not others:
                self._backlog.suspects.remove(task)
                return task
        return self._backlog.take_fresh() if self._backlog.has_fresh() else None

    def _prepare(self, worker: Worker) -> None:
        def prepared(_: None) -> None:
            worker.setup_failures = 0
            self._prepared.add(worker)

        self._crew.set_up(worker, worker.process.prepare(self._stage), prepared)

    def _submit(self, worker: Worker, task: Task) -> None:
        def returned(reply: tuple[Any, float]) -> None:
            self._committer.add(Done(task.shard, *reply, str(worker.slot)))
            del self.in_flight[task]
            self._backlog.succeeded()

        def raised(error: BaseException) -> None:
            del self.in_flight[task]
            # After some errors, such as CUDA's, every later call in that process fails too.
            worker.retiring |= not isinstance(error, FoldkinError)
            self._backlog.raised(task, error, worker.slot)

        def lost(loss: Loss) -> None:
            del self.in_flight[task]
            if loss.what is None:
                self._backlog.lost_node(task)
            else:
                self._backlog.failed(task, loss.what, worker.slot, alone=loss.jobs == 1)

        self.in_flight[task] = worker
        future = worker.process.work(task.shard)
        self._crew.assign(worker, Job(future, self._shard_timeout, returned, raised, lost))
