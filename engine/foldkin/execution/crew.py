"""Keeps a checked worker process in every slot of a pool, and replaces those that fail."""

import logging
import queue
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from foldkin.errors import RunError
from foldkin.execution.backlog import check_setup_failure
from foldkin.execution.pool import Pool, Process, WorkerLostError

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.5
# Long enough for a cloud to replace preempted nodes.
NO_WORKER_SECONDS = 900
# Long enough to download the largest model over a slow link.
SETUP_SECONDS = 4 * 3600
# A cluster takes up to a minute to notice that a node is gone.
VERDICT_SECONDS = 90


@dataclass(frozen=True)
class Loss:
    """Why a worker was lost. `what` is None if its node went, and else reads "hung its worker"."""

    what: str | None
    jobs: int  # how many it held


@dataclass(eq=False)
class Job:
    """One call in flight. Exactly one of its three callbacks is called, unless it is abandoned."""

    future: Future[Any]
    limit: float  # seconds, counted from when it is its worker's oldest
    returned: Callable[[Any], None]
    raised: Callable[[BaseException], None]
    lost: Callable[[Loss], None]
    abandoned: bool = False


@dataclass(eq=False)
class Worker:
    slot: Hashable
    process: Process
    checked: bool = False
    retiring: bool = False  # gets no more work, and is replaced once it holds none
    setup_failures: int = 0
    jobs: list[Job] = field(default_factory=list)
    oldest_since: float = 0.0
    # Jobs of this slot's previous process. If the node is still there to start this one, they
    # caused the loss; if not, they are innocent. The error itself does not tell which.
    orphans: list[tuple[Job, Loss]] = field(default_factory=list)
    started: float = 0.0

    @property
    def idle(self) -> bool:
        return self.checked and not self.retiring and not self.jobs

    def all_jobs(self) -> list[Job]:
        return self.jobs + [job for job, _ in self.orphans]


class Crew:
    """The workers of a pool. All callbacks run inside `step`, in the calling thread."""

    def __init__(self, pool: Pool, check: Callable[[], None], clock: Callable[[], float]) -> None:
        self.workers: dict[Hashable, Worker] = {}
        self._pool = pool
        self._check = check
        self._clock = clock
        self._finished: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._surveyed = self._last_staffed = clock()
        self._survey()

    def assign(self, worker: Worker, job: Job) -> None:
        if not worker.jobs:
            worker.oldest_since = self._clock()
        worker.jobs.append(job)
        job.future.add_done_callback(lambda _: self._finished.put(None))

    def set_up(self, worker: Worker, future: Future[Any], then: Callable[[Any], None]) -> Job:
        """Assigns a job whose failure counts against the worker, never against rows."""

        def raised(error: BaseException) -> None:
            successor = self.workers[worker.slot]
            successor.retiring = successor is worker
            successor.setup_failures += 1
            check_setup_failure(error, successor.setup_failures)

        def lost(loss: Loss) -> None:
            if loss.what:
                raised(WorkerLostError(f"it {loss.what} on {worker.slot}"))

        job = Job(future, SETUP_SECONDS, then, raised, lost)
        self.assign(worker, job)
        return job

    def step(self) -> None:
        """Waits briefly for news, and acts on all of it."""
        try:
            self._finished.get(timeout=POLL_SECONDS)
            while True:
                self._finished.get_nowait()
        except queue.Empty:
            pass
        self.collect_results()
        failed = any(job.future.done() for worker in self.workers.values() for job in worker.jobs)
        if failed or self._clock() - self._surveyed >= POLL_SECONDS:
            self._survey()
        for worker in list(self.workers.values()):
            self._tend(worker)
        if any(worker.checked for worker in self.workers.values()):
            self.restart_patience()
        elif self._clock() - self._last_staffed > NO_WORKER_SECONDS:
            raise RunError(
                f"no worker could start for {NO_WORKER_SECONDS // 60} minutes: the cluster has "
                "lost its nodes, or other jobs hold them; run the same command again to resume"
            )

    def restart_patience(self) -> None:
        self._last_staffed = self._clock()

    def collect_results(self) -> None:
        """Reports the jobs that have returned. Unlike `step`, it neither waits nor raises."""
        for worker in self.workers.values():
            for job in list(worker.jobs):
                if job.future.done() and job.future.exception() is None:
                    self._remove(worker, job)
                    if not job.abandoned:
                        job.returned(job.future.result())

    def holds(self, job: Job) -> bool:
        return any(job in worker.all_jobs() for worker in self.workers.values())

    def abandon_work(self) -> None:
        """Lets the jobs in flight run out unheard. Checks go on: they belong to no one run."""
        for worker in self.workers.values():
            for job in worker.all_jobs():
                job.abandoned = worker.checked or job not in worker.jobs

    def close(self) -> None:
        while self.workers:
            self.workers.popitem()[1].process.kill()

    def _remove(self, worker: Worker, job: Job) -> None:
        if job is worker.jobs[0]:
            worker.oldest_since = self._clock()
        worker.jobs.remove(job)

    def _survey(self) -> None:
        slots = self._pool.slots()
        self._surveyed = self._clock()
        for slot in self.workers.keys() - set(slots):
            logger.warning("Worker %s has left the cluster", slot)
            worker = self.workers.pop(slot)
            worker.process.kill()
            for job in worker.all_jobs():
                if not job.abandoned:
                    job.lost(Loss(None, len(worker.jobs)))
        for slot in slots:
            if slot not in self.workers:
                self._start(slot)

    def _start(self, slot: Hashable) -> Worker:
        worker = Worker(slot, self._pool.start(slot), started=self._clock())
        self.workers[slot] = worker
        self.set_up(worker, worker.process.call(self._check), lambda _: _admit(worker))
        return worker

    def _tend(self, worker: Worker) -> None:
        if worker.checked or self._clock() - worker.started > VERDICT_SECONDS:
            _blame_orphans(worker)
        failed = [(job, job.future.exception()) for job in worker.jobs if job.future.done()]
        for job, error in failed:
            if error and not isinstance(error, WorkerLostError):
                self._remove(worker, job)
                if not job.abandoned:
                    job.raised(error)
        if losses := [error for _, error in failed if isinstance(error, WorkerLostError)]:
            logger.debug("Worker %s was lost: %s", worker.slot, losses[0])
            self._replace(worker, "crashed its worker")
        elif worker.jobs and self._clock() - worker.oldest_since > worker.jobs[0].limit:
            self._replace(worker, "hung its worker")
        elif worker.retiring and not worker.jobs:
            self._replace(worker, None)

    def _replace(self, worker: Worker, what: str | None) -> None:
        worker.process.kill()
        successor = self._start(worker.slot)
        successor.setup_failures = worker.setup_failures
        loss = Loss(what, len(worker.jobs))
        successor.orphans = worker.orphans + [(job, loss) for job in worker.jobs]
        if not worker.checked:
            # A process that cannot even start gives no verdict, so waiting would never end.
            _blame_orphans(successor)


def _admit(worker: Worker) -> None:
    worker.checked = True


def _blame_orphans(worker: Worker) -> None:
    while worker.orphans:
        job, loss = worker.orphans.pop()
        if not job.abandoned:
            job.lost(loss)
