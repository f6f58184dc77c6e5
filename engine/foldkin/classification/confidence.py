"""One score a call, by which calls are ranked from surest to least sure."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Confidence:
    """A weighted sum of the head's cosines, plus an offset for the class that was picked."""

    weights: np.ndarray
    """(2,) float32, for the best and the second-best cosine."""
    offsets: np.ndarray
    """(classes,) float32. Minus infinity bars a class from ever being accepted."""

    def score(self, classes: np.ndarray, cosines: np.ndarray) -> np.ndarray:
        """Score the results of the head's `pick`, as float32."""
        return (cosines * self.weights).sum(axis=1) + self.offsets[classes]
