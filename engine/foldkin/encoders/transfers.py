"""Copies to and from a device, arranged so that a GPU never waits for the host."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

import numpy as np
import torch
from torch import Tensor


def send(values: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """Queue a copy. From memory that is not pinned, it would wait for all the work before it."""
    tensor = torch.as_tensor(values)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def receive(results: Iterable[Tensor]) -> Iterator[np.ndarray]:
    """Yield each result only once the work for the next has been queued."""
    for started, _ in pairwise(chain(map(_start_copy, results), [None])):
        if started is not None:
            copy, done = started
            if done is not None:
                done.synchronize()
            yield copy.numpy()


def _start_copy(result: Tensor) -> tuple[Tensor, torch.cuda.Event | None]:
    if result.is_cpu:
        return result, None
    # torch pins the target of such a copy.
    copy = result.to("cpu", non_blocking=True)
    return copy, torch.cuda.current_stream(result.device).record_event()
