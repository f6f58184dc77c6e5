"""The models and sequences that the encoder benchmarks run on."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
import transformers

from foldkin.encoders.tokens import STANDARD_RESIDUES, WINDOW

ESM2_650M_SHAPE = transformers.EsmConfig(
    vocab_size=33,
    pad_token_id=1,
    mask_token_id=32,
    hidden_size=1280,
    intermediate_size=5120,
    num_hidden_layers=33,
    num_attention_heads=20,
    position_embedding_type="rotary",
    token_dropout=True,
)
PROTT5_SHAPE = transformers.T5Config(
    vocab_size=128, d_model=1024, d_kv=128, d_ff=16384, num_layers=24, num_heads=32
)


def write_random_weights(config: Any, folder: Path, device: torch.device) -> Path:
    """Fill `folder` with a checkpoint in fp16, unless an earlier run has."""
    if not (folder / "model.safetensors").exists():
        torch.manual_seed(0)
        with device:
            module = (
                transformers.AutoModelForTextEncoding
                if config.model_type == "t5"
                else transformers.AutoModel
            )
            module.from_config(config, dtype=torch.float32).half().save_pretrained(folder)
    return folder


def read_sequences(paths: Iterable[Path]) -> list[str]:
    """Read the distinct sequences that fit one window and have no rare residues."""
    records = (record for path in paths for record in path.read_text().split("\n>"))
    sequences = ("".join(record.splitlines()[1:]).upper().rstrip("*") for record in records)
    letters = set(STANDARD_RESIDUES)
    return [s for s in dict.fromkeys(sequences) if 0 < len(s) <= WINDOW and set(s) <= letters]
