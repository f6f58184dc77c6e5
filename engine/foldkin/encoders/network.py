"""The pre-norm transformer that ESM-1b, ESM-2 and ProtT5 all are.

A block is four projections around attention. Each projection includes the norm before it and the
activation or residual sum after it, so that a faster arithmetic can fuse them by replacing the
projection alone.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Generic, Literal, NamedTuple, Protocol, TypeVar

import torch
from torch import Tensor
from torch.nn import functional

from foldkin.encoders.attention import ExactAttention, PaddedAttention
from foldkin.encoders.tokens import Alphabet, Batch

Activation = Literal["gelu", "relu"]


@dataclass(frozen=True)
class Norm:
    """Layer norm, or RMS norm if there is no bias. Always in fp32."""

    weight: Tensor
    bias: Tensor | None
    epsilon: float

    def __call__(self, x: Tensor) -> Tensor:
        if self.bias is None:
            return functional.rms_norm(x, self.weight.shape, self.weight, self.epsilon)
        return functional.layer_norm(x, self.weight.shape, self.weight, self.bias, self.epsilon)

    def to(self, device: torch.device) -> "Norm":
        bias = None if self.bias is None else self.bias.to(device, torch.float32)
        return Norm(self.weight.to(device, torch.float32), bias, self.epsilon)


class Projection(Protocol):
    def __call__(self, x: Tensor, add_to: Tensor | None = None) -> Tensor:
        """Map (tokens, inputs) to (tokens, outputs), which is summed into `add_to` if given."""


@dataclass(frozen=True)
class Linear:
    """The floating-point projection: activation(norm(x) @ weight.T + bias)."""

    weight: Tensor
    bias: Tensor | None = None
    norm: Norm | None = None
    activation: Activation | None = None

    def __call__(self, x: Tensor, add_to: Tensor | None = None) -> Tensor:
        if self.norm:
            x = self.norm(x)
        y = functional.linear(x.to(self.weight.dtype), self.weight, self.bias)
        if self.activation:
            y = torch.ops.aten.gelu_(y) if self.activation == "gelu" else y.relu_()
        return y if add_to is None else add_to.add_(y)

    def to(self, device: torch.device, dtype: torch.dtype) -> "Linear":
        return replace(
            self,
            weight=self.weight.to(device, dtype),
            bias=None if self.bias is None else self.bias.to(device, dtype),
            norm=self.norm and self.norm.to(device),
        )


P = TypeVar("P", bound=Projection, covariant=True)


class Block(NamedTuple, Generic[P]):
    qkv: P
    out: P
    up: P
    down: P


@dataclass(frozen=True)
class Network:
    """Everything but the blocks lives on the device, in fp32."""

    architecture: str
    alphabet: Alphabet
    depth: int
    heads: int
    attention_scale: float
    token_vectors: Tensor
    read_block: Callable[[int], Block[Linear]]
    """Gives a block, counted from 0, on the CPU and in the checkpoint's own type."""
    final_norm: Norm
    position_vectors: Tensor | None = None
    first_norm: Norm | None = None
    rotations: Tensor | None = None
    """Complex, (positions, head width / 2): they turn neighbouring pairs of query and key."""
    distance_bias: Tensor | None = None
    """(heads, offsets): the score added for each offset from query to key, with 0 in the middle."""

    def block(self, index: int, dtype: torch.dtype = torch.float32) -> Block[Linear]:
        """Load a block, counted from 0, onto the device."""
        device = self.token_vectors.device
        return Block(*(linear.to(device, dtype) for linear in self.read_block(index)))

    def states(
        self,
        batch: Batch,
        blocks: Iterable[Block[Projection]],
        dtype: torch.dtype = torch.float32,
        fused: Callable[..., Callable[[Tensor], Tensor]] | None = None,
    ) -> Iterator[Tensor]:
        """Yield each layer's fp32 states (tokens, width). The next step overwrites them.

        `dtype` is the type that the blocks' projections give.
        """
        device = self.token_vectors.device
        positions = torch.from_numpy(batch.positions).to(device)
        x = self.token_vectors[torch.from_numpy(batch.tokens).to(device)]
        if self.position_vectors is not None:
            x += self.position_vectors[positions]
        if self.first_norm:
            x = self.first_norm(x)
        if fused:
            rotations = None
            attend = fused(batch.lengths, self.attention_scale, self.rotations, self.distance_bias)
        else:
            rotations = None if self.rotations is None else self.rotations[positions, None, None]
            attend = self._attention(batch.lengths, dtype)

        for layer, block in enumerate(blocks, start=1):
            qkv = block.qkv(x).view(len(x), 3, self.heads, -1)
            if rotations is not None:
                _rotate(qkv[:, :2], rotations)
            block.out(attend(qkv).flatten(1), add_to=x)
            block.down(block.up(x), add_to=x)
            yield self.final_norm(x) if layer == self.depth else x

    def _attention(self, lengths: list[int], dtype: torch.dtype) -> Callable[[Tensor], Tensor]:
        bias = None
        if self.distance_bias is not None:
            longest, centre = max(lengths), self.distance_bias.shape[1] // 2
            near = self.distance_bias[:, centre - longest + 1 : centre + longest].to(dtype)
            bias = near.unfold(1, longest, 1).flip(1)  # [head, query, key]
        if self.token_vectors.is_cpu:
            return ExactAttention(lengths, self.attention_scale, bias)
        like = self.token_vectors.new_empty(0, dtype=dtype)
        return PaddedAttention(lengths, self.attention_scale, bias, like)


def _rotate(qk: Tensor, rotations: Tensor) -> None:
    wide = qk.float()
    torch.view_as_complex(wide.unflatten(-1, (-1, 2))).mul_(rotations)
    if wide is not qk:
        qk.copy_(wide)
