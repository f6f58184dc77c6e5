"""What can be measured about a call, and how that is weighed into a score for each level."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from foldkin.classification.head import Head
from foldkin.classification.hierarchy import Hierarchy
from foldkin.classification.members import Members

# Chosen by forward selection among some thirty, on cross-fitted calls of the CATH benchmark.
MEASURES = (
    "best logit",
    "second logit",
    "log distance from the origin",
    "log length",
    "closeness to the nearest member",
    "that member's own logit",
    "log ratio of the two lengths, unsigned",
    "the class's highest logit for an intruder",
)
"""They are followed by the log odds of each level."""

CLOSENESS = MEASURES.index("closeness to the nearest member")

# Enough rows for the matrix products to run at full speed, with their logits still in the cache.
_BLOCK_ROWS = 512


class Picks(NamedTuple):
    classes: np.ndarray
    measures: np.ndarray
    """(rows, MEASURES and levels). Those that need members are 0 without them."""
    nearest: np.ndarray | None = None
    """Rows of the members."""
    cosines: np.ndarray | None = None


def pick(
    head: Head,
    members: Members | None,
    hierarchy: Hierarchy,
    layers: Sequence[np.ndarray],
    lengths: np.ndarray,
) -> Picks:
    """Pick each row's best class. `layers` has a matrix (rows, width) for each layer."""
    classes = np.empty(len(lengths), np.intp)
    measures = np.zeros((len(lengths), len(MEASURES) + hierarchy.levels), np.float32)
    points = []
    for start in range(0, len(lengths), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        inputs = np.concatenate([layer[block] for layer in layers], axis=1, dtype=np.float32)
        logits, seen, sizes = head.read(inputs)
        classes[block] = logits.argmax(axis=1)
        called = np.arange(len(logits)), classes[block]
        best = logits[called]
        logits[called] = -np.inf
        measures[block, :3] = np.column_stack([best, logits.max(axis=1), np.log(sizes)])
        logits -= best[:, None]
        rivals = np.exp(logits, out=logits)
        measures[block, len(MEASURES) :] = hierarchy.log_odds(rivals, classes[block])
        if members:
            points.append(seen.copy())
    measures[:, 3] = np.log(lengths)
    if not (members and points):
        return Picks(classes, measures)
    nearest, cosines = members.nearest(np.concatenate(points), classes)
    ratios = np.abs(np.log(lengths / members.lengths[nearest]))
    # The last hundredths of a cosine, which close relatives reach, say the most.
    found = -np.log(1.02 - cosines), members.logits[nearest], ratios, members.intruders[classes]
    measures[:, CLOSENESS : len(MEASURES)] = np.column_stack(found)
    return Picks(classes, measures, nearest, cosines)


@dataclass(frozen=True)
class Confidence:
    """For each level, a weighted sum of the measures. Higher is surer."""

    weights: np.ndarray
    """(levels, measures) float32."""
    ceilings: np.ndarray
    """Like `weights`: the most that a term can add, so that no freak value buys confidence."""

    @classmethod
    def of_softmax(cls, levels: int) -> Self:
        """The head's own opinion: the log odds of its softmax."""
        weights = np.eye(levels, len(MEASURES) + levels, len(MEASURES), np.float32)
        return cls(weights, np.full_like(weights, np.inf))

    def score(self, measures: np.ndarray, is_barred: np.ndarray) -> np.ndarray:
        """Return float32 (rows, levels). A barred or meaningless call scores minus infinity."""
        scores = np.minimum(measures[:, None] * self.weights, self.ceilings).sum(axis=2)
        scores[is_barred | ~np.isfinite(measures).all(axis=1)] = -np.inf
        return scores
