"""Methods that give each query the label of one training domain."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from foldkin.homology import blast_best_hits
from foldkin.store.spool import Spool

_BLOCK_VALUES = 2**24


def blast_labels(queries: pl.Series, training: pl.DataFrame) -> pl.Series:
    """The label of each sequence's best BLAST hit, however weak; null if it has none."""
    hits = blast_best_hits(queries.to_list(), training["sequence"].to_list())
    return training["label"].gather(hits["target"])


def random_labels(count: int, labels: pl.Series, *, seed: int) -> pl.Series:
    """Labels drawn as often as the training set has them."""
    # Not the bootstrap's stream, whose draws these would then be tied to.
    return labels.gather(np.random.default_rng([seed, 1]).integers(len(labels), size=count))


def nearest_labels(
    queries: np.ndarray, training: Iterable[np.ndarray], labels: pl.Series
) -> pl.Series:
    """The label of the nearest training vector, by the cosine of standardised vectors.

    `training` yields batches (rows, width) in the order of `labels`. They wait in a temporary file
    until their mean and spread are known, so memory is that of the queries and one batch.
    """
    width = queries.shape[1]
    best, nearest = np.full(len(queries), -np.inf), np.zeros(len(queries), np.intp)
    with Spool() as spool:
        tickets, sums, squares = [], np.zeros(width), np.zeros(width)
        for batch in filter(len, training):
            tickets.append(spool.add(batch.astype(np.float32).tobytes()))
            sums += batch.sum(axis=0, dtype=np.float64)
            squares += np.square(batch, dtype=np.float64).sum(axis=0)
        mean = sums / len(labels)
        spread = np.sqrt(np.maximum(squares / len(labels) - mean**2, 1e-12))

        def directions(vectors: np.ndarray) -> np.ndarray:
            standard = (vectors - mean.astype(np.float32)) / spread.astype(np.float32)
            return standard / (np.linalg.norm(standard, axis=1, keepdims=True) + 1e-12)

        queries, offset = directions(queries), 0
        for ticket in tickets:
            targets = directions(np.frombuffer(spool.read(ticket), np.float32).reshape(-1, width))
            rows = max(1, _BLOCK_VALUES // len(targets))
            for start in range(0, len(queries), rows):
                block = slice(start, start + rows)
                cosines = queries[block] @ targets.T
                top = cosines.max(axis=1)
                found = offset + cosines.argmax(axis=1)
                nearest[block] = np.where(top > best[block], found, nearest[block])
                best[block] = np.maximum(top, best[block])
            offset += len(targets)
    return labels.gather(nearest)
