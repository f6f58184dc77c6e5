"""Self-attention over a batch of windows that lie end to end."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from foldkin.encoders.tokens import Batch
from foldkin.encoders.transfers import send

Attend = Callable[[Tensor], Tensor]
"""Maps one batch's (tokens, 3, heads, head width) to (tokens, heads, head width)."""


@dataclass(frozen=True)
class Scoring:
    """How a model scores a query against a key. The tables live on the device."""

    heads: int
    scale: float
    rotations: Tensor | None = None
    """Complex, (positions, head width / 2): they turn neighbouring pairs of query and key."""
    distance_bias: Tensor | None = None
    """(heads, offsets): the score added for each offset from query to key, with 0 in the middle."""


def plain_attention(scoring: Scoring, batch: Batch, like: Tensor) -> Attend:
    """Attention that needs no compiler, for inputs of the type and on the device of `like`."""
    lengths, bias = batch.lengths, None
    if scoring.distance_bias is not None:
        longest, centre = max(lengths), scoring.distance_bias.shape[1] // 2
        near = scoring.distance_bias[:, centre - longest + 1 : centre + longest].to(like.dtype)
        bias = near.unfold(1, longest, 1).flip(1)  # [head, query, key]
    attend: Attend = (
        ExactAttention(lengths, scoring.scale, bias)
        if like.is_cpu
        else PaddedAttention(lengths, scoring.scale, bias, like)
    )
    if scoring.rotations is None:
        return attend
    rotations = scoring.rotations[send(batch.positions, like.device), None, None]
    return lambda qkv: attend(_rotate(qkv, rotations))


def _rotate(qkv: Tensor, rotations: Tensor) -> Tensor:
    qk = qkv[:, :2]
    wide = qk.float()
    torch.view_as_complex(wide.unflatten(-1, (-1, 2))).mul_(rotations)
    if wide is not qk:
        qk.copy_(wide)
    return qkv


class ExactAttention:
    """One call for each run of equally long windows: no padding, which suits a CPU.

    `bias` is (heads, longest, longest), and is added to the scores.
    """

    def __init__(self, lengths: list[int], scale: float, bias: Tensor | None) -> None:
        self._runs = [(length, len(list(run))) for length, run in groupby(lengths)]
        self._scale = scale
        self._bias = bias

    def __call__(self, qkv: Tensor) -> Tensor:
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
        self._sources = send(sources[:, :longest].contiguous(), like.device)
        self._real = send(real[:, :longest].flatten().nonzero()[:, 0], like.device)
        mask = send(torch.where(real, 0.0, -torch.inf).to(like.dtype), like.device)[:, None, None]
        if bias is not None:
            mask = mask + torch.nn.functional.pad(bias, (0, len(places) - longest))
        self._mask = mask[..., :longest]
        self._scale = scale

    def __call__(self, qkv: Tensor) -> Tensor:
        # Left to choose, torch may take cuDNN, which plans anew for each shape of batch.
        with sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
            return _attend(qkv[self._sources], self._mask, self._scale)[self._real]


def _attend(qkv: Tensor, mask: Tensor | None, scale: float) -> Tensor:
    q, k, v = qkv.permute(2, 0, 3, 1, 4)  # each (windows, heads, length, head width)
    mixed = scaled_dot_product_attention(q, k, v, attn_mask=mask, scale=scale)
    return mixed.transpose(1, 2).flatten(0, 1)
