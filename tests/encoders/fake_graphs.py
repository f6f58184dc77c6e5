"""CUDA graphs imitated on the CPU, as strictly as the real ones.

Capture notes each operator with the very tensors that it used, and leaves its results as garbage.
Replay runs no Python of the captured code, so it sees new inputs only in the captured memory.
"""

from contextlib import nullcontext
from types import SimpleNamespace

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class Graph(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        assert torch.Tag.data_dependent_output not in operator.tags, f"{operator} would wait"
        result = operator(*args, **(kwargs or {}))
        self.calls.append((operator, args, kwargs or {}, result))
        return result

    def __exit__(self, *failure):
        super().__exit__(*failure)
        for _, args, kwargs, result in self.calls:
            inputs = {t.untyped_storage().data_ptr() for t in _tensors([args, kwargs])}
            for tensor in _tensors(result):
                if tensor.is_floating_point() and tensor.untyped_storage().data_ptr() not in inputs:
                    tensor.fill_(torch.nan)

    def replay(self):
        for operator, args, kwargs, result in self.calls:
            fresh = _tensors(operator(*args, **kwargs))
            for old, new in zip(_tensors(result), fresh, strict=True):
                if old.data_ptr() != new.data_ptr():
                    old.copy_(new)


def _tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def install(monkeypatch):
    """Put the imitation in place of torch's, and return the list of the graphs that get made."""
    graphs, stream = [], SimpleNamespace(wait_stream=lambda other: None)
    fakes = {
        "device": lambda device: nullcontext(),
        "Stream": lambda: stream,
        "current_stream": lambda: stream,
        "stream": lambda stream: nullcontext(),
        "graph_pool_handle": object,
        "CUDAGraph": Graph,
        "graph": lambda graph, pool, stream, capture_error_mode: graphs.append(graph) or graph,
    }
    for name, fake in fakes.items():
        monkeypatch.setattr(torch.cuda, name, fake)
    return graphs
