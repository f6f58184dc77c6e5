"""Training vectors in a temporary file, so that memory does not grow with their number."""

from collections.abc import Iterable, Iterator
from itertools import count

import numpy as np

from foldkin.store.spool import Spool

_BLOCK_VALUES = 2**24
_MAX_BLOCK_ROWS = 2**14

Block = tuple[np.ndarray, np.ndarray]
"""Rising row numbers, and their float32 vectors."""


class Vectors:
    """Rows of float32, read back a block of at most 64 MB at a time."""

    def __init__(self, spool: Spool, batches: Iterable[np.ndarray]) -> None:
        self._spool = spool
        self._tickets: list[int] = []
        self.rows = self.width = self._block_rows = 0
        # Blocks are cut at fixed rows, so that sums do not depend on how the batches came.
        waiting = bytearray()
        for batch in batches:
            self.rows, self.width = self.rows + len(batch), batch.shape[1]
            self._block_rows = min(_MAX_BLOCK_ROWS, _BLOCK_VALUES // self.width)
            waiting += batch.astype(np.float32, copy=False).tobytes()
            while len(waiting) >= (size := 4 * self._block_rows * self.width):
                self._tickets.append(spool.add(bytes(waiting[:size])))
                del waiting[:size]
        if waiting:
            self._tickets.append(spool.add(bytes(waiting)))

    def blocks(
        self, rows: np.ndarray, random: np.random.Generator | None = None
    ) -> Iterator[Block]:
        """Yield the rising `rows` in blocks, which `random` shuffles. The arrays are copies."""
        numbers, firsts = np.unique(rows // self._block_rows, return_index=True)
        pieces = np.split(rows, firsts[1:])
        for at in random.permutation(len(numbers)) if random else range(len(numbers)):
            data = self._spool.read(self._tickets[numbers[at]])
            block = np.frombuffer(data, np.float32).reshape(-1, self.width)
            yield pieces[at], block[pieces[at] % self._block_rows]

    def epoch(self, rows: np.ndarray, size: int, random: np.random.Generator) -> Iterator[Block]:
        """Yield the rows once, shuffled, in batches of at most `size`.

        Shuffling stays within a block, so the rows' own order must be unrelated to their labels.
        """
        for numbers, block in self.blocks(rows, random):
            order = random.permutation(len(numbers))
            for batch in np.array_split(order, -(-len(order) // size)):
                yield numbers[batch], block[batch]

    def endless(self, rows: np.ndarray, size: int, random: np.random.Generator) -> Iterator[Block]:
        return (batch for _ in count() for batch in self.epoch(rows, size, random))

    def mean_and_spread(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = sum(block.sum(0, np.float64) for _, block in self.blocks(rows)) / np.array(len(rows))
        mean = mean.astype(np.float32)
        squares = sum(np.square(block - mean).sum(0, np.float64) for _, block in self.blocks(rows))
        spread = np.sqrt(squares / np.array(len(rows))).astype(np.float32)
        # A channel that barely varies holds rounding noise, which must not be blown up.
        return mean, np.maximum(spread, np.float32(1e-3 * np.median(spread) + 1e-12))
