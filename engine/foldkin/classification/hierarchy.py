"""Dotted labels as a tree. For CATH the levels are class, architecture, topology, superfamily."""

from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np

OTHER = "other"
"""The label of domains that belong to none of the other labels. It is never accepted."""


def count_levels(labels: Iterable[str]) -> int:
    """The number of dotted parts, if every label but `other` has the same; otherwise 1."""
    counts = {label.count(".") + 1 for label in labels if label != OTHER}
    return counts.pop() if len(counts) == 1 else 1


class Hierarchy:
    """The nodes above each label. Sorted labels put each node's classes side by side."""

    def __init__(self, labels: Sequence[str], levels: int | None = None) -> None:
        self.labels = labels
        self.levels = levels or count_levels(labels)
        self.is_barred = np.array([label == OTHER for label in labels])
        self.nodes = [
            [".".join(label.split(".")[:level]) for label in labels]
            for level in range(1, self.levels)
        ]
        """For each level above the last, each class's node."""
        self._spans = [_spans(nodes) for nodes in self.nodes]

    def depth_right(self, called: int, truths: Iterable[str]) -> int:
        """How many levels of a call agree with the closest of a sequence's true labels."""
        label, truths = self.labels[called], list(truths)
        if label == OTHER:
            return 0
        if label in truths:
            return self.levels
        above = (f"{nodes[called]}." for nodes in self.nodes)
        return sum(any(truth.startswith(node) for truth in truths) for node in above)

    def log_odds(self, rivals: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """The softmax log odds (rows, levels) of each node above the called class, then its own.

        `rivals` (rows, classes) holds each class's odds against the called one, and 0 for that
        one. It is overwritten.
        """
        rows = np.arange(len(classes))
        sums = np.cumsum(rivals, axis=1, out=rivals)
        kin = [
            sums[rows, ends[classes] - 1] - sums[rows, starts[classes] - 1] * (starts[classes] > 0)
            for starts, ends in self._spans
        ]
        inside = np.column_stack([*kin, np.zeros(len(rows), np.float32)])
        total = sums[:, -1:]
        # Below this floor, the difference is rounding.
        outside = np.maximum(total - inside, 1e-5 * total + 1e-30)
        return np.log1p(inside) - np.log(outside)


def _spans(nodes: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """For each class, where the run of classes under its node starts and ends."""
    sizes = np.array([len(list(run)) for _, run in groupby(nodes)])
    ends = sizes.cumsum()
    return np.repeat(ends - sizes, sizes), np.repeat(ends, sizes)
