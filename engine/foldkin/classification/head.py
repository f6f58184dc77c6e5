"""Heads: from a domain's vectors, joined end to end, to a logit for each class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np

LOGIT_SCALE = 20.0
# The leading axes of a cosine head's space find a domain's nearest relative as well as all do.
NEIGHBOUR_WIDTH = 256


def row_lengths(matrix: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", matrix, matrix))[:, None] + np.float32(1e-12)


def unit_rows(matrix: np.ndarray) -> np.ndarray:
    """Scale each row to length 1, as float32. Rows of zeros stay so."""
    matrix = matrix.astype(np.float32, copy=False)
    return matrix / row_lengths(matrix)


def round_rows(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return int8 rows, and the step (rows, 1) of each. Rounding turns a row by under a degree."""
    steps = np.abs(matrix).max(axis=1, keepdims=True) / np.float32(127) + np.float32(1e-30)
    return np.rint(matrix / steps).astype(np.int8), steps


class Reading(NamedTuple):
    logits: np.ndarray
    """(rows, classes)."""
    points: np.ndarray
    """(rows, any width): where the head sees each domain, for finding its neighbours."""
    sizes: np.ndarray
    """(rows,): how far from the origin that is."""


@dataclass(frozen=True)
class CosineHead:
    """A domain gets the class whose prototype points most nearly its way."""

    kind: ClassVar[Literal["cosine"]] = "cosine"

    prototypes: np.ndarray
    """(classes, projected width), of any type and length."""
    mean: np.ndarray | None = None
    """(joined width,), subtracted from each input. It comes with the next two, or none is given."""
    projection: np.ndarray | None = None
    """(joined width, projected width) int8, with standardising and whitening folded in."""
    steps: np.ndarray | None = None
    """(joined width, 1): the scale of each row of `projection`."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(**arrays)

    def arrays(self) -> dict[str, np.ndarray | None]:
        return {name: getattr(self, name) for name in ("prototypes", "mean", "projection", "steps")}

    def read(self, inputs: np.ndarray) -> Reading:
        points = inputs if self.mean is None else (inputs - self.mean) @ self._projection
        sizes = row_lengths(points)
        logits = (points * (LOGIT_SCALE / sizes)) @ self._directions.T
        return Reading(logits, points[:, :NEIGHBOUR_WIDTH], sizes[:, 0])

    @cached_property
    def _directions(self) -> np.ndarray:
        return unit_rows(self.prototypes)

    @cached_property
    def _projection(self) -> np.ndarray:
        assert self.projection is not None and self.steps is not None
        return self.projection * self.steps


@dataclass(frozen=True)
class NetworkHead:
    """Dense layers with leaky ReLUs between them. One layer is logistic regression."""

    kind: ClassVar[Literal["network"]] = "network"

    weights: Sequence[np.ndarray]
    """Each (inputs, outputs), float32, with any batch norm folded in."""
    biases: Sequence[np.ndarray]
    slopes: np.ndarray
    """For each layer but the last, the factor of its negative outputs: 0 is ReLU, 1 is none."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        layers = range(len(arrays["slopes"]) + 1)
        weights, biases = ([arrays[f"{name}_{n}"] for n in layers] for name in ("weight", "bias"))
        return cls(weights, biases, arrays["slopes"])

    def arrays(self) -> dict[str, np.ndarray | None]:
        return {
            "slopes": self.slopes,
            **{f"weight_{n}": weight for n, weight in enumerate(self.weights)},
            **{f"bias_{n}": bias for n, bias in enumerate(self.biases)},
        }

    def read(self, inputs: np.ndarray) -> Reading:
        points = inputs
        for weight, bias, slope in zip(self.weights, self.biases, self.slopes, strict=False):
            points = points @ weight + bias
            points = np.where(points > 0, points, points * slope)
        logits = points @ self.weights[-1] + self.biases[-1]
        return Reading(logits, points, row_lengths(points)[:, 0])


Head = CosineHead | NetworkHead
HEADS: dict[str, type[CosineHead] | type[NetworkHead]] = {
    CosineHead.kind: CosineHead,
    NetworkHead.kind: NetworkHead,
}
