"""Records a run as CUDA graphs, so that a layer costs the host one launch."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor


class Recording:
    """Stands in for `run`, on inputs of one shape. It has a graph for each of the run's steps.

    The steps share their memory, as they do unrecorded, so each result lasts until the next step.
    """

    def __init__(self, run: Callable[[Tensor], Iterator[Tensor]], example: Tensor) -> None:
        self._inputs = example.clone()
        self._steps: list[tuple[torch.cuda.CUDAGraph, Tensor]] = []
        with torch.cuda.device(example.device):
            stream, memory = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
            # Compiling, and the libraries' set-up for a new stream, cannot be recorded.
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                count = sum(1 for _ in run(self._inputs))
            results = run(self._inputs)
            for _ in range(count):
                graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph, memory, stream, capture_error_mode="thread_local"):
                    self._steps.append((graph, next(results)))

    def __call__(self, inputs: Tensor) -> Iterator[Tensor]:
        self._inputs.copy_(inputs)
        for graph, result in self._steps:
            graph.replay()
            yield result
