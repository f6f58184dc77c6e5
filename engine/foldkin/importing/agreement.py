"""Whether imported vectors are those that the model gives, judged on a sample."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from foldkin.encoders import Precision
from foldkin.encoders.probes import GATE_PROBES

SAMPLE_SIZE = 24
LANDMARKS = GATE_PROBES[::3]
"""Varied proteins, whose mean vector stands for the part that all of a model's vectors share."""

# The fidelity gate's cosines, 0.997 and 0.998, as distances: unlike cosines, these see scale.
MAX_WORST = 0.077
MAX_CENTRED_MEDIAN = 0.063
# The store rounds every vector to fp16, which alone can move it by 2^-11.
_MAX_WORST_OF: dict[Precision, float] = {"fp32": 2**-11, "fp16": 0.005}

_KINDS = pl.Enum(["plain", "rare", "long"])


def kind_of(window: int) -> list[pl.Expr]:
    """`kind` and `rarity` of a `sequence`. Tools differ on rare residues and on long sequences."""
    length = pl.col("sequence").str.len_bytes()
    rarity = pl.col("sequence").str.count_matches("[BJOUZ]") / length
    kind = pl.when(length > window).then(pl.lit("long")).when(rarity > 0).then(pl.lit("rare"))
    return [
        kind.otherwise(pl.lit("plain")).cast(_KINDS).alias("kind"),
        rarity.cast(pl.Float32).alias("rarity"),
    ]


def choose_sample(candidates: pl.DataFrame, window: int) -> pl.DataFrame:
    """Rows from all over the file, and those where another rule would show most, by `position`."""
    plain = candidates.filter(kind="plain")
    spread = np.linspace(0, plain.height - 1, min(plain.height, SAMPLE_SIZE)).round().astype(int)
    long = candidates.filter(kind="long")
    # Of two windows or more if there is one, and no longer than need be, since it takes time.
    far = long.filter(pl.col("length") >= 2 * window)
    chosen = [
        plain[spread],
        plain.bottom_k(1, by=["length", "position"]),
        candidates.filter(kind="rare").top_k(2, by=["rarity", "position"]),
        far.bottom_k(1, by=["length", "position"]) if far.height else long.top_k(1, by="length"),
    ]
    return pl.concat(chosen).unique("position").sort("position")


@dataclass(frozen=True)
class Agreement:
    """Distances from the model's fp32 vectors, each for the layer where it is largest."""

    worst: float
    """Relative to the vector's length."""
    centred_median: float
    """Relative to its distance from the landmarks' mean."""
    worst_row: int

    @classmethod
    def between(cls, imported: np.ndarray, computed: np.ndarray, landmarks: np.ndarray) -> Self:
        """Each array is (sequences, layers, width)."""
        distances = np.linalg.norm(imported.astype(np.float64) - computed, axis=2)
        relative = distances / np.linalg.norm(computed, axis=2)
        centred = distances / np.linalg.norm(computed - landmarks.mean(axis=0), axis=2)
        return cls(
            float(relative.max()),
            float(np.median(centred, axis=0).max()),
            int(relative.max(axis=1).argmax()),
        )

    @property
    def passes(self) -> bool:
        return self.worst <= MAX_WORST and self.centred_median <= MAX_CENTRED_MEDIAN

    @property
    def precision(self) -> Precision:
        """The widest arithmetic whose results the vectors are as good as."""
        return next((name for name, most in _MAX_WORST_OF.items() if self.worst <= most), "int8")

    def __str__(self) -> str:
        return (
            f"off by up to {self.worst:.2%} ({MAX_WORST:.1%} allowed), and by a median of "
            f"{self.centred_median:.2%} once centred ({MAX_CENTRED_MEDIAN:.1%} allowed)"
        )
