"""Reads ProtT5's encoder from transformers' checkpoints, with or without a decoder."""

import math
from typing import Any

import torch
from torch import Tensor

from foldkin.encoders.attention import Scoring
from foldkin.encoders.checkpoint import Checkpoint
from foldkin.encoders.network import Block, Linear, Network, Norm
from foldkin.encoders.tokens import WINDOW, Alphabet

_RESIDUES = {residue: token for token, residue in enumerate("ALGVSREDTIPKFQNYMHWCX", start=3)}
_VOCABULARY = 128


def is_prott5(config: dict[str, Any]) -> bool:
    return (
        config.get("model_type") == "t5"
        and config.get("vocab_size") == _VOCABULARY
        and config.get("feed_forward_proj", "relu") == "relu"
    )


def read_prott5(checkpoint: Checkpoint, device: torch.device) -> Network:
    width, heads = checkpoint.setting("d_model"), checkpoint.setting("num_heads")
    mixed, inner = heads * checkpoint.setting("d_kv"), checkpoint.setting("d_ff")

    def norm(name: str) -> Norm:
        epsilon = checkpoint.config.get("layer_norm_epsilon", 1e-6)
        return Norm(checkpoint.tensor(f"encoder.{name}.weight", width), None, epsilon)

    def dense(name: str, outputs: int, inputs: int) -> Tensor:
        return checkpoint.tensor(f"encoder.{name}.weight", outputs, inputs)

    def read_block(index: int) -> Block[Linear]:
        first, second = f"block.{index}.layer.0", f"block.{index}.layer.1"
        qkv = torch.cat([dense(f"{first}.SelfAttention.{name}", mixed, width) for name in "qkv"])
        up = dense(f"{second}.DenseReluDense.wi", inner, width)
        return Block(
            qkv=Linear(qkv, norm=norm(f"{first}.layer_norm")),
            out=Linear(dense(f"{first}.SelfAttention.o", width, mixed)),
            up=Linear(up, norm=norm(f"{second}.layer_norm"), activation="relu"),
            down=Linear(dense(f"{second}.DenseReluDense.wo", width, inner)),
        )

    # The two names are tied, and a safetensors file keeps only one of them.
    table = "shared" if "shared.weight" in checkpoint.tensors else "encoder.embed_tokens"
    token_vectors = checkpoint.tensor(f"{table}.weight", _VOCABULARY, width)
    count = checkpoint.config.get("relative_attention_num_buckets", 32)
    buckets = _distance_buckets(
        count, checkpoint.config.get("relative_attention_max_distance", 128)
    )
    bucket_bias = dense("block.0.layer.0.SelfAttention.relative_attention_bias", count, heads)
    distance_bias = bucket_bias[buckets].T.contiguous().to(device, torch.float32)
    return Network(
        architecture="prott5",
        alphabet=Alphabet(_RESIDUES, other=_RESIDUES["X"], start=[], end=[1], rule="BJOUZ>X"),
        depth=checkpoint.setting("num_layers"),
        scoring=Scoring(heads, scale=1.0, distance_bias=distance_bias),
        token_vectors=token_vectors.to(device, torch.float32),
        read_block=read_block,
        final_norm=norm("final_layer_norm").to(device),
    )


def _distance_buckets(count: int, reach: int) -> Tensor:
    """Give the bucket of each offset from query to key, from -WINDOW to WINDOW.

    Each direction has half the buckets: one for each near distance, then ever wider to `reach`.
    """
    offsets = torch.arange(-WINDOW, WINDOW + 1)
    distances, side, near = offsets.abs(), count // 2, count // 4
    growth = torch.log(distances.clamp(min=near) / near) / math.log(reach / near)
    far = (near + (growth * (side - near)).long()).clamp(max=side - 1)
    return torch.where(distances < near, distances, far) + side * (offsets > 0)
