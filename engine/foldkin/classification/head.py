"""The cosine head: a domain gets the label whose prototype points most nearly its way."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

MEASURES = ("cosine", "margin")

_BLOCK_ROWS = 1024


@dataclass(frozen=True)
class CosineHead:
    mean: np.ndarray
    scale: np.ndarray
    prototypes: np.ndarray

    @cached_property
    def _directions(self) -> np.ndarray:
        prototypes = self.prototypes.astype(np.float32)
        return prototypes / np.linalg.norm(prototypes, axis=1, keepdims=True)

    def pick(self, layers: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        rows = len(layers[0])
        best, measures = np.empty(rows, np.intp), np.empty((rows, len(MEASURES)), np.float32)
        for start in range(0, rows, _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            x = np.concatenate([layer[block] for layer in layers], axis=1, dtype=np.float32)
            x -= self.mean
            x /= self.scale
            cosines = x @ self._directions.T
            index = np.arange(len(x))
            best[block] = cosines.argmax(axis=1)
            top = cosines[index, best[block]]
            cosines[index, best[block]] = -np.inf
            norms = np.sqrt(np.einsum("ij,ij->i", x, x)) + 1e-12
            measures[block] = np.stack([top, top - cosines.max(axis=1)], axis=1) / norms[:, None]
        return best, measures
