"""Runs a network in a few fixed sizes, with the work between products fused by torch.compile."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from foldkin.encoders.devices import GPU_BUDGET
from foldkin.encoders.gpu.attention import PackedAttention
from foldkin.encoders.gpu.graphs import Recording
from foldkin.encoders.network import Block, Network, Projection, apply_block
from foldkin.encoders.tokens import Batch
from foldkin.encoders.transfers import send

# Each size is compiled on first use. The smallest holds the longest window.
_SIZES = (2048, GPU_BUDGET)


class CompiledForward:
    """See `Forward`. Blocks are alike, so one compiled block serves them all."""

    def __init__(self, network: Network, blocks: Sequence[Block[Projection]], graphs: bool) -> None:
        self._device = network.device
        compiled = torch.compile(apply_block, fullgraph=True, dynamic=False)
        # torch allows 8 versions of a function, and each size, precision and model takes one.
        apply = torch._dynamo.config.patch(recompile_limit=64)(compiled)
        self._run = partial(_run, network, blocks, apply)
        self._recordings: dict[int, Recording] | None = {} if graphs else None

    def __call__(self, batch: Batch) -> Iterator[Tensor]:
        count = sum(batch.lengths)
        size = next(size for size in _SIZES if size >= count)
        # Padding is at position 0, which makes each of its tokens a window of its own.
        padded = np.pad([batch.tokens, batch.positions], ((0, 0), (0, size - count)))
        inputs = send(padded, self._device)
        run: Callable[[Tensor], Iterator[Tensor]] = self._run
        if self._recordings is not None:
            if size not in self._recordings:
                self._recordings[size] = Recording(self._run, inputs)
            run = self._recordings[size]
        return (states[:count] for states in run(inputs))


def _run(
    network: Network,
    blocks: Sequence[Block[Projection]],
    apply: Callable[..., None],
    inputs: Tensor,
) -> Iterator[Tensor]:
    tokens, positions = inputs
    attend = PackedAttention(network.scoring, positions)
    # Being a generator puts the lines above into the first recorded step.
    yield from network.run(tokens, positions, blocks, attend, apply)
