"""The training domains that a classifier keeps, to name one as the evidence for each call."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from foldkin.classification.head import unit_rows


@dataclass(frozen=True)
class Members:
    """A row a domain, sorted by class. Every class has at least one."""

    id_bytes: np.ndarray
    """The ids in UTF-8, joined by newlines."""
    classes: np.ndarray
    points: np.ndarray
    """int8: where the head sees each one, of any length."""
    lengths: np.ndarray
    logits: np.ndarray
    """The head's logit for each one's own class: low for a domain at its class's edge."""
    intruders: np.ndarray
    """(classes,): each class's highest logit for a domain of another class."""
    keys: np.ndarray
    """uint64: the `sequence_keys` of all training domains, those without a row too."""

    @cached_property
    def ids(self) -> pl.Series:
        return pl.Series(self.id_bytes.tobytes().decode().split("\n"))

    def nearest(self, points: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each point, the row of the nearest member of its class, and their cosine."""
        rows, cosines = np.zeros(len(points), np.intp), np.zeros(len(points), np.float32)
        order = np.argsort(classes)
        directions = unit_rows(points[order])
        called, firsts = np.unique(classes[order], return_index=True)
        starts, ends = (np.searchsorted(self.classes, called, side) for side in ("left", "right"))
        lasts = [*firsts[1:].tolist(), len(order)]
        for first, last, start, end in zip(firsts, lasts, starts, ends, strict=False):
            products = directions[first:last] @ self._directions[start:end].T
            rows[order[first:last]] = start + products.argmax(axis=1)
        cosines[order] = np.einsum("ij,ij->i", directions, self._directions[rows[order]])
        return rows, cosines

    @cached_property
    def _directions(self) -> np.ndarray:
        return unit_rows(self.points)


def sequence_keys(digests: pl.Series) -> np.ndarray:
    """64 bits of each digest: enough to recognise a sequence that was trained on."""
    return digests.bin.head(8).bin.reinterpret(dtype=pl.UInt64).to_numpy()
