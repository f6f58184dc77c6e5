"""The shards still to do, and the policy for those that fail. Both executors use it."""

import logging
from collections import deque
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import polars as pl

from foldkin.errors import FoldkinError, RunError, StorageError
from foldkin.execution.interface import Isolated

logger = logging.getLogger(__name__)

ATTEMPTS = 3
# Each failure may cost a model load or a timeout, so wide splits beat bisection.
SPLIT_WAYS = 8
# So many rows isolated with no success between them point at the workers, not at the rows.
ISOLATED_BEFORE_ANY_SUCCESS = 10
ISOLATED_IN_A_ROW = 50
# Losing the node is nobody's fault, unless it happens to the same shard again and again.
NODE_LOSSES = 20


@dataclass(eq=False)
class Task:
    """A shard or a slice of one, with its history."""

    shard: pl.DataFrame
    suspect: bool = False  # it, or the shard that it was cut from, has failed
    failed_on: Hashable = None
    failures_alone: int = 0
    storage_failures: int = 0
    node_losses: int = 0


def describe(error: BaseException) -> str:
    """An exception on one short line, fit for a table's status column."""
    first_line = str(error).strip().partition("\n")[0][:200]
    return f"{type(error).__name__}: {first_line}" if first_line else type(error).__name__


def ends_run(error: BaseException) -> bool:
    """Whether the error has a known cause that another attempt would not remove."""
    return isinstance(error, FoldkinError) and not isinstance(error, StorageError)


def check_setup_failure(error: BaseException, failures: int) -> None:
    """Raises unless a set-up step that has failed this many times in a row deserves a retry."""
    if ends_run(error) or (failures >= ATTEMPTS and isinstance(error, StorageError)):
        raise error
    if failures >= ATTEMPTS:
        raise RunError(f"a worker's set-up failed {failures} times: {describe(error)}") from error
    logger.warning("A worker's set-up failed and will be retried: %s", describe(error))


class Backlog:
    """Hands out tasks, and takes back those that did not finish. For one thread only."""

    def __init__(self, shards: Iterable[pl.DataFrame], known_failures: int = 0) -> None:
        self.isolated: list[Isolated] = []
        self.suspects: deque[Task] = deque()
        self._shards = (shard for shard in shards if shard.height)
        self._fresh: deque[Task] = deque()
        self._known_failures = known_failures
        self._isolated_in_a_row = 0
        self._patience = ISOLATED_BEFORE_ANY_SUCCESS

    def has_fresh(self, count: int = 1) -> bool:
        """Whether this many unsuspected tasks wait. Pulls no more shards than it takes to know."""
        while len(self._fresh) < count and (shard := next(self._shards, None)) is not None:
            self._fresh.append(Task(shard))
        return len(self._fresh) >= count

    def take_fresh(self) -> Task:
        return self._fresh.popleft()

    def is_empty(self) -> bool:
        return not self.suspects and not self.has_fresh()

    def succeeded(self) -> None:
        self._isolated_in_a_row = 0
        self._patience = ISOLATED_IN_A_ROW

    def raised(self, task: Task, error: BaseException, worker: Hashable = None) -> None:
        """One of the task's own steps raised an exception."""
        if ends_run(error):
            raise error
        if not isinstance(error, StorageError):
            logger.debug("A shard raised an exception", exc_info=error)
            self.failed(task, f"raised {describe(error)}", worker, alone=True)
            return
        task.storage_failures += 1
        if task.storage_failures >= ATTEMPTS:
            raise error
        logger.warning("A shard will be retried: %s", error)
        self._put_back(task)

    def lost_node(self, task: Task) -> None:
        task.node_losses += 1
        if task.node_losses >= NODE_LOSSES:
            raise RunError(
                f"one shard lost its node {NODE_LOSSES} times; "
                "look for the cause in the cluster's logs, then run the same command to resume"
            )
        self._put_back(task)

    def failed(self, task: Task, what: str, worker: Hashable, *, alone: bool) -> None:
        """The task `what` ("crashed its worker"). Unless `alone`, another may be to blame."""
        rows = task.shard.height
        logger.warning("A shard of %d rows %s%s", rows, "" if alone else "may have ", what)
        task.failures_alone += alone
        task.failed_on = worker
        if alone and task.suspect and rows > 1:
            slices = task.shard.iter_slices(-(-rows // SPLIT_WAYS))
            parts = [Task(part, suspect=True, failed_on=worker) for part in slices]
            # Depth first, so that a fault common to all rows shows after few failures.
            self.suspects.extendleft(reversed(parts))
        elif task.failures_alone >= ATTEMPTS:
            self._isolate(task, what)
        else:
            task.suspect = True
            self._put_back(task)

    def _put_back(self, task: Task) -> None:
        (self.suspects if task.suspect else self._fresh).appendleft(task)

    def _isolate(self, task: Task, what: str) -> None:
        event, colon, detail = what.partition(": ")
        self.isolated.append(Isolated(task.shard, f"{event} {ATTEMPTS} times{colon}{detail}"))
        self._isolated_in_a_row += 1
        if self._isolated_in_a_row >= self._patience + self._known_failures:
            raise RunError(
                f"{self._isolated_in_a_row} sequences in a row failed alone, so the fault is "
                f"unlikely to be theirs; the last one {what}"
            )
