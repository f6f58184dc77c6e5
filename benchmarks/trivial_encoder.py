"""An encoder that costs next to nothing. It stands in for GPUs in the scale benchmark alone."""

import zlib
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from foldkin.encoders import Pooling, Precision, Space
from foldkin.encoders.space import FINGERPRINT_PEPTIDES, pack_fingerprint

WIDTH = 1024
CLASSES = 1774


class TrivialEncoder:
    """A vector is a class's prototype plus some noise, both picked by the sequence's checksum."""

    def __call__(self) -> "TrivialEncoder":
        return TrivialEncoder()

    @staticmethod
    def prototypes() -> np.ndarray:
        return np.random.default_rng(0).standard_normal((CLASSES, WIDTH), np.float32)

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray]:
        random = np.random.default_rng(1)
        noise = random.standard_normal((2048, WIDTH), np.float32)
        return self.prototypes(), noise * random.random((2048, 1), np.float32)

    def space(self, pooling: Pooling) -> Space:
        probes = pack_fingerprint(self.embed(FINGERPRINT_PEPTIDES, layers=[1], pooling=pooling)[1])
        return Space("trivial", "trivial", WIDTH, 1, pooling, "", 1022, 0, probes)

    def tune(
        self,
        precision: Precision | Literal["auto"],
        *,
        layers: Sequence[int],
        pooling: Pooling,
        residues: int | None = None,
    ) -> Precision:
        return "fp32"

    def embed(
        self, sequences: Sequence[str], *, layers: Sequence[int], pooling: Pooling
    ) -> dict[int, np.ndarray]:
        checksums = np.array([zlib.crc32(sequence.encode()) for sequence in sequences])
        prototypes, noise = self._tables
        vectors = prototypes[checksums % CLASSES]
        vectors += noise[checksums // CLASSES % len(noise)]
        return {1: vectors}
