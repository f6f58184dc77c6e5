"""Attention over a packed batch through FlexAttention, which can add ProtT5's bias."""

import torch
from torch import Tensor
from torch.nn.attention.flex_attention import BlockMask, flex_attention

from foldkin.encoders.attention import Scoring

TILE = 128
"""Tokens come in multiples of this. Tiles of scores that no window touches are skipped."""


class PackedAttention:
    """See `Attend`. It is built on the device alone, and its shapes depend only on the size."""

    def __init__(self, scoring: Scoring, positions: Tensor) -> None:
        self._scale, self._bias = scoring.scale, scoring.distance_bias
        self._rotations = None
        if scoring.rotations is not None:
            self._rotations = torch.view_as_real(scoring.rotations)[positions]
        windows = (positions == 0).cumsum(0, dtype=torch.int32)
        first, last = windows[::TILE], windows[TILE - 1 :: TILE]
        shared = ((first[:, None] <= last) & (first <= last[:, None])).int()[None, None]
        self._mask = BlockMask.from_kv_blocks(
            shared.sum(-1, dtype=torch.int32),
            shared.argsort(dim=-1, descending=True, stable=True).int(),
            BLOCK_SIZE=TILE,
            mask_mod=lambda batch, head, query, key: windows[query] == windows[key],
        )

    def __call__(self, qkv: Tensor) -> Tensor:
        q, k, v = qkv[None].permute(2, 0, 3, 1, 4)  # each (1, heads, tokens, head width)
        if self._rotations is not None:
            q, k = _rotate(q, self._rotations), _rotate(k, self._rotations)
            # Compiled for a CPU, torch 2.13 loses the offset of a lone view, and reads q for v.
            v = v.contiguous()
        bias = self._bias

        def add_bias(
            score: Tensor, batch: Tensor, head: Tensor, query: Tensor, key: Tensor
        ) -> Tensor:
            if bias is None:
                return score
            # Pairs from different windows are scored before they are masked, and can lie further.
            centre = bias.shape[1] // 2
            return score + bias[head, (key - query).clamp(-centre, centre) + centre]

        mixed = flex_attention(q, k, v, add_bias, self._mask, scale=self._scale)
        return mixed[0].transpose(0, 1)


def _rotate(x: Tensor, rotations: Tensor) -> Tensor:
    """A complex product, written out because the compiler cannot fuse complex numbers."""
    (a, b), (cos, sin) = x.unflatten(-1, (-1, 2)).unbind(-1), rotations.unbind(-1)
    return torch.stack([a * cos - b * sin, a * sin + b * cos], dim=-1).flatten(-2).to(x.dtype)
