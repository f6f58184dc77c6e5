"""Self-attention over a batch of windows that lie end to end."""

from itertools import groupby

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention


class ExactAttention:
    """One call for each run of equally long windows: no padding, which suits a CPU.

    `bias` is (heads, longest, longest), and is added to the scores.
    """

    def __init__(self, lengths: list[int], scale: float, bias: Tensor | None) -> None:
        self._runs = [(length, len(list(run))) for length, run in groupby(lengths)]
        self._scale = scale
        self._bias = bias

    def __call__(self, qkv: Tensor) -> Tensor:
        """Map (tokens, 3, heads, head width) to (tokens, heads, head width)."""
        mixed = []
        runs = qkv.split([length * count for length, count in self._runs])
        for run, (length, count) in zip(runs, self._runs, strict=True):
            bias = None if self._bias is None else self._bias[None, :, :length, :length]
            mixed.append(_attend(run.unflatten(0, (count, length)), bias, self._scale))
        return torch.cat(mixed) if len(mixed) > 1 else mixed[0]


class PaddedAttention:
    """One call for the whole batch, which suits a GPU. Sorted batches need little padding."""

    def __init__(self, lengths: list[int], scale: float, bias: Tensor | None, like: Tensor) -> None:
        sizes = torch.tensor(lengths)
        # The fused kernels want rows of the mask to start at multiples of 8 elements.
        longest = max(lengths)
        places = torch.arange(-(-longest // 8) * 8)
        real = places < sizes[:, None]  # (windows, places)
        # Padding repeats a window's own first token, so a neighbour's overflow cannot leak in.
        sources = (sizes.cumsum(0) - sizes)[:, None] + places * real
        self._sources = sources[:, :longest].to(like.device)
        self._real = real[:, :longest].flatten().nonzero()[:, 0].to(like.device)
        mask = torch.where(real, 0.0, -torch.inf)[:, None, None, :].to(like)
        if bias is not None:
            mask = mask + torch.nn.functional.pad(bias, (0, len(places) - longest))
        self._mask = mask[..., :longest]
        self._scale = scale

    def __call__(self, qkv: Tensor) -> Tensor:
        """Map (tokens, 3, heads, head width) to (tokens, heads, head width)."""
        # Left to choose, torch may take cuDNN, which plans anew for each shape of batch.
        with sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
            return _attend(qkv[self._sources], self._mask, self._scale)[self._real]


def _attend(qkv: Tensor, mask: Tensor | None, scale: float) -> Tensor:
    q, k, v = qkv.permute(2, 0, 3, 1, 4)  # each (windows, heads, length, head width)
    mixed = scaled_dot_product_attention(q, k, v, attn_mask=mask, scale=scale)
    return mixed.transpose(1, 2).flatten(0, 1)
