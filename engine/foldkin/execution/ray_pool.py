"""Worker processes as Ray Core actors, each pinned to its slot's node."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import polars as pl
import ray
from ray.exceptions import ActorUnschedulableError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from foldkin.errors import FoldkinError
from foldkin.execution.interface import Stage
from foldkin.execution.layout import Layout, Node, Slot
from foldkin.execution.pool import WorkerLostError

THREAD_VARIABLES = (
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "POLARS_MAX_THREADS",
)


class FoldkinWorker:
    """The actor. Ray calls it from two threads, so one shard's I/O overlaps another's compute."""

    _stage: Stage[Any]

    def __init__(self) -> None:
        # One thread rather than a lock: torch keeps its OpenMP team and CUDA state by thread.
        self._computer = ThreadPoolExecutor(1, "foldkin-compute")

    def call(self, function: Callable[[], Any]) -> Any:
        return self._computer.submit(function).result()

    def prepare(self, stage: Stage[Any]) -> None:
        self._stage = stage
        self.call(stage.prepare)

    def work(self, shard: pl.DataFrame) -> tuple[Any, float]:
        output, seconds = self._computer.submit(self._compute, self._stage.read(shard)).result()
        return self._stage.write(output), seconds

    def _compute(self, data: Any) -> tuple[Any, float]:
        start = time.perf_counter()
        return self._stage.compute(data), time.perf_counter() - start


class RayPool:
    """The nodes of the Ray cluster that this process is connected to."""

    def __init__(self, workers: int | None) -> None:
        self._layout = Layout(workers, _live_nodes())
        self._actor_class: Any = ray.remote(FoldkinWorker)

    def slots(self) -> list[Slot]:
        return self._layout.slots(_live_nodes())

    def start(self, slot: Slot) -> "RayProcess":
        # Nothing of the driver's environment is sent: Ray shows runtime_env in logs and APIs.
        actor = self._actor_class.options(
            num_gpus=1 if slot.node.gpus else 0,
            num_cpus=0 if slot.node.gpus else 1,
            max_concurrency=2,
            scheduling_strategy=NodeAffinitySchedulingStrategy(slot.node.id, soft=False),
            runtime_env={"env_vars": dict.fromkeys(THREAD_VARIABLES, str(slot.threads))},
            enable_task_events=False,
        ).remote()
        return RayProcess(actor)


class RayProcess:
    """The driver's handle on one actor.

    It gives plain futures, so that the driver waits in Python: inside `ray.wait`, the exception
    of a signal handler would be replaced by one of Ray's.
    """

    def __init__(self, actor: Any) -> None:
        self._actor = actor

    def call(self, function: Callable[[], Any]) -> Future[Any]:
        return _future(self._actor.call.remote(function))

    def prepare(self, stage: Stage[Any]) -> Future[None]:
        return _future(self._actor.prepare.remote(stage))

    def work(self, shard: pl.DataFrame) -> Future[tuple[Any, float]]:
        return _future(self._actor.work.remote(shard))

    def kill(self) -> None:
        ray.kill(self._actor)


def _live_nodes() -> list[Node]:
    return [
        Node(
            id=node["NodeID"],
            address=node["NodeManagerAddress"],
            cores=int(node["Resources"].get("CPU", 0)),
            gpus=int(node["Resources"].get("GPU", 0)),
        )
        for node in ray.nodes()
        if node["Alive"]
    ]


def _future(reference: Any) -> Future[Any]:
    """The reference's outcome, with the worker's own exception in place of Ray's wrapper."""
    outcome: Future[Any] = Future()

    def settle(reply: Future[Any]) -> None:
        error = reply.exception()
        if error is None:
            outcome.set_result(reply.result())
        elif isinstance(error, RayTaskError):
            if not isinstance(error.cause, FoldkinError):
                error.cause.add_note(error.traceback_str)
            outcome.set_exception(error.cause)
        elif not isinstance(error, ActorUnschedulableError):
            outcome.set_exception(WorkerLostError(str(error)))
        # An actor is unschedulable when its node is leaving. The next survey drops the slot.

    reference.future().add_done_callback(settle)
    return outcome
