"""transformers, as a careful user runs it: sorted batches, and no tokenizer in the way."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor

PROTTRANS_BUDGET = 4000
"""The ProtTrans recipe takes the longest sequences first, and this many residues a batch."""


class Peer:
    """Batches and pools around `states`, which maps tokens and their mask to the last layer."""

    def __init__(
        self, states: Callable[[Tensor, Tensor], Tensor], folder: Path, device: torch.device
    ) -> None:
        self._states, self._device = states, device
        if transformers.AutoConfig.from_pretrained(folder).model_type == "t5":
            letters, self._first, self._padding, self._ends = (
                "ALGVSREDTIPKFQNYMHWC",
                3,
                0,
                ([], [1]),
            )
        else:
            letters, self._first, self._padding, self._ends = (
                "LAGVSERTIDPKQNFYMHWC",
                4,
                1,
                ([0], [2]),
            )
        self._table = np.zeros(256, np.int64)
        self._table[list(letters.encode())] = self._first + np.arange(len(letters))

    @torch.inference_mode()
    def embed(self, sequences: list[str], budget: int) -> np.ndarray:
        """Mean-pool the last layer, in batches of at most `budget` padded residues."""
        order = sorted(range(len(sequences)), key=lambda index: -len(sequences[index]))
        left, vectors = [sequences[index] for index in order], []
        while left:
            count = max(1, budget // len(left[0]))
            vectors.append(self._embed_batch(left[:count]))
            del left[:count]
        return torch.cat(vectors).cpu().numpy()[np.argsort(order)]

    def _embed_batch(self, sequences: list[str]) -> Tensor:
        start, end = self._ends
        tokens = np.full((len(sequences), len(start) + len(sequences[0]) + 1), self._padding)
        for row, sequence in zip(tokens, sequences, strict=True):
            residues = self._table[np.frombuffer(sequence.encode(), np.uint8)]
            row[: len(start) + len(residues) + 1] = np.concatenate([start, residues, end])
        ids = torch.from_numpy(tokens).to(self._device)
        pooled = (ids >= self._first)[..., None]
        states = self._states(ids, (ids != self._padding).long())
        return (states.float() * pooled).sum(1) / pooled.sum(1)


class LastLayer(torch.nn.Module):
    """transformers' model, wholly in `dtype`. Left to itself, it keeps part of T5 in fp32."""

    def __init__(self, folder: Path, dtype: torch.dtype, device: torch.device) -> None:
        super().__init__()
        is_t5 = transformers.AutoConfig.from_pretrained(folder).model_type == "t5"
        kind: Any = transformers.T5EncoderModel if is_t5 else transformers.EsmModel
        options = {} if is_t5 else {"add_pooling_layer": False}
        self.model = kind.from_pretrained(folder, dtype=dtype, **options).to(device, dtype)
        self.eval()

    @property
    def blocks(self) -> torch.nn.ModuleList:
        encoder = self.model.encoder
        return encoder.block if hasattr(encoder, "block") else encoder.layer

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        options = {}
        if torch.compiler.is_exporting() and self.model.config.model_type == "esm":
            # ONNX's rotary operator wants positions for each sequence, not one row for all.
            options["position_ids"] = torch.arange(tokens.shape[1]).expand_as(tokens)
        return self.model(tokens, attention_mask=mask, **options).last_hidden_state
