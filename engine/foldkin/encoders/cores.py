"""Spreads independent tasks over a CPU's cores, so that no core waits for another."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

A = TypeVar("A")
B = TypeVar("B")


def map_over_cores(run: Callable[[A], B], tasks: Sequence[A], cores: int) -> list[B]:
    """Give each task one core, or an equal share of the cores if tasks are fewer."""
    workers, default = max(1, min(cores, len(tasks))), torch.get_num_threads()
    pool = ThreadPoolExecutor(workers, "foldkin-core", _use_cores, (cores // workers,))
    try:
        return list(pool.map(run, tasks))
    finally:
        pool.shutdown(cancel_futures=True)
        # The workers' setting also became the default for threads yet to start.
        torch.set_num_threads(default)


def _use_cores(cores: int) -> None:
    # torch sets a thread up on its first query, which would undo an earlier setting.
    torch.get_num_threads()
    torch.set_num_threads(cores)
