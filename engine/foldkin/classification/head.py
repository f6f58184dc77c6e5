"""The cosine head: a domain gets the class whose prototype points most nearly its way."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

# Enough rows for the matrix products to run at full speed, with under 20 MB of intermediates.
_BLOCK_ROWS = 1024


def unit_rows(matrix: np.ndarray) -> np.ndarray:
    """Scale each row to length 1. Rows of zeros stay so."""
    return matrix / _lengths(matrix)


def _lengths(matrix: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", matrix, matrix))[:, None] + np.float32(1e-12)


@dataclass(frozen=True)
class CosineHead:
    """Its inputs are a domain's vectors of several layers, joined end to end."""

    prototypes: np.ndarray
    """(classes, projected width), float16 or float32, of any length."""
    mean: np.ndarray | None = None
    """(joined width,) float32, subtracted from each input."""
    projection: np.ndarray | None = None
    """(joined width, projected width) float32. Standardising and whitening are folded into it."""

    @cached_property
    def directions(self) -> np.ndarray:
        """The prototypes as float32 rows of length 1."""
        return unit_rows(self.prototypes.astype(np.float32))

    def project(self, layers: Sequence[np.ndarray]) -> np.ndarray:
        """Map inputs, given as one matrix a layer, to the prototypes' space."""
        points = np.concatenate(layers, axis=1, dtype=np.float32)
        if self.mean is not None:
            points -= self.mean
        return points if self.projection is None else points @ self.projection

    def pick(self, layers: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's best class, and the cosines (rows, 2) of the best and second best."""
        rows = len(layers[0])
        classes, cosines = np.empty(rows, np.intp), np.empty((rows, 2), np.float32)
        for start in range(0, rows, _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            points = self.project([layer[block] for layer in layers])
            products = points @ self.directions.T
            classes[block] = products.argmax(axis=1)
            best = np.arange(len(points)), classes[block]
            cosines[block, 0] = products[best]
            products[best] = -np.inf
            cosines[block, 1] = products.max(axis=1)
            cosines[block] /= _lengths(points)
        return classes, cosines
