"""Reads ESM-2 (rotary positions) and ESM-1b (learned positions) from transformers' checkpoints."""

from typing import Any

import torch
from torch import Tensor

from foldkin.encoders.attention import Scoring
from foldkin.encoders.checkpoint import Checkpoint
from foldkin.encoders.network import Block, Linear, Network, Norm
from foldkin.encoders.tokens import WINDOW, Alphabet

_RESIDUES = {residue: token for token, residue in enumerate("LAGVSERTIDPKQNFYMHWCXBUZO", start=4)}
_VOCABULARY = 33
# Training zeroed the vectors of 15% x 80% of the tokens; inference makes up for their presence.
_TOKEN_DROPOUT_SCALE = 1 - 0.15 * 0.8
# Learned positions are numbered from just after the padding token.
_FIRST_POSITION = 2


def is_esm(config: dict[str, Any]) -> bool:
    return (
        config.get("model_type") == "esm"
        and config.get("vocab_size") == _VOCABULARY
        and config.get("position_embedding_type", "absolute") in ("absolute", "rotary")
    )


def read_esm(checkpoint: Checkpoint, device: torch.device) -> Network:
    config = checkpoint.config
    width, heads = checkpoint.setting("hidden_size"), checkpoint.setting("num_attention_heads")
    inner = checkpoint.setting("intermediate_size")
    rotary = config.get("position_embedding_type") == "rotary"
    prefix = "esm." if any(name.startswith("esm.") for name in checkpoint.tensors) else ""

    def norm(name: str) -> Norm:
        # transformers saves some norms under TensorFlow's names.
        old_names = f"{prefix}{name}.gamma" in checkpoint.tensors
        weight, bias = (
            checkpoint.tensor(f"{prefix}{name}.{part}", width)
            for part in (("gamma", "beta") if old_names else ("weight", "bias"))
        )
        return Norm(weight, bias, config.get("layer_norm_eps", 1e-12))

    def dense(name: str, outputs: int, inputs: int) -> tuple[Tensor, Tensor]:
        weight = checkpoint.tensor(f"{prefix}{name}.weight", outputs, inputs)
        return weight, checkpoint.tensor(f"{prefix}{name}.bias", outputs)

    def fuse(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        if rotary:
            query, key = _pair_halves(query, heads), _pair_halves(key, heads)
        return torch.cat([query, key, value])

    def read_block(index: int) -> Block[Linear]:
        at = f"encoder.layer.{index}"
        q, k, v = (
            dense(f"{at}.attention.self.{n}", width, width) for n in ("query", "key", "value")
        )
        weight, bias = map(fuse, q, k, v)
        return Block(
            qkv=Linear(weight, bias, norm(f"{at}.attention.LayerNorm")),
            out=Linear(*dense(f"{at}.attention.output.dense", width, width)),
            up=Linear(
                *dense(f"{at}.intermediate.dense", inner, width), norm(f"{at}.LayerNorm"), "gelu"
            ),
            down=Linear(*dense(f"{at}.output.dense", width, inner)),
        )

    def table(name: str, rows: int) -> Tensor:
        vectors = checkpoint.tensor(f"{prefix}embeddings.{name}.weight", rows, width)
        return vectors.to(device, torch.float32)

    window, position_vectors = WINDOW, None
    if not rotary:
        rows = checkpoint.setting("max_position_embeddings")
        position_vectors = table("position_embeddings", rows)[_FIRST_POSITION:]
        window = min(window, len(position_vectors) - 2)
    token_scale = _TOKEN_DROPOUT_SCALE if config.get("token_dropout") else 1.0
    has_first_norm = config.get("emb_layer_norm_before")
    rotations = _rotations(checkpoint, width // heads).to(device) if rotary else None
    return Network(
        architecture="esm2" if rotary else "esm1b",
        alphabet=Alphabet(_RESIDUES, other=3, start=[0], end=[2], rule="J><unk>", window=window),
        depth=checkpoint.setting("num_hidden_layers"),
        scoring=Scoring(heads, (width // heads) ** -0.5, rotations=rotations),
        token_vectors=table("word_embeddings", _VOCABULARY) * token_scale,
        read_block=read_block,
        final_norm=norm("encoder.emb_layer_norm_after").to(device),
        position_vectors=position_vectors,
        first_norm=norm("embeddings.layer_norm").to(device) if has_first_norm else None,
    )


def _pair_halves(rows: Tensor, heads: int) -> Tensor:
    """Put side by side the channels that turn together, making rotation one complex product."""
    return rows.unflatten(0, (heads, 2, -1)).transpose(1, 2).flatten(0, 2)


def _rotations(checkpoint: Checkpoint, head_width: int) -> Tensor:
    # The published frequencies were rounded to fp16 in training, so stored ones come first.
    stored = [tensor for name, tensor in checkpoint.tensors.items() if name.endswith("inv_freq")]
    exact = checkpoint.config.get("rope_theta", 1e4) ** -(
        torch.arange(0, head_width, 2) / head_width
    )
    angles = torch.outer(torch.arange(WINDOW + 2.0), stored[0].float() if stored else exact)
    return torch.complex(angles.cos(), angles.sin())
