"""Spreads independent work over a CPU's cores, one task a core, so that none waits for another."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

A = TypeVar("A")
B = TypeVar("B")


def map_over_cores(run: Callable[[A], B], tasks: Iterable[A]) -> list[B]:
    """Use as many cores as torch would. Within a task, torch keeps to one."""
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(threads, "foldkin-core", _use_one_core)
    try:
        return list(pool.map(run, tasks))
    finally:
        pool.shutdown(cancel_futures=True)
        # The workers' setting also became the default for threads yet to start.
        torch.set_num_threads(threads)


def on_one_core(run: Callable[[], B]) -> B:
    return map_over_cores(lambda task: task(), [run])[0]


def _use_one_core() -> None:
    # torch sets a thread up on its first query, which would undo an earlier setting.
    torch.get_num_threads()
    torch.set_num_threads(1)
