"""The first stage: sequences to shards of vectors."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from foldkin.encoders import Precision, Space
from foldkin.errors import InputError
from foldkin.pipeline.models import ModelHandle
from foldkin.store import Shard
from foldkin.store.files import MAX_SHARD_ROWS, MAX_SHARD_VALUES, Files

FIRST_SHARD_RESIDUES = 4_000
# A shard is what a kill loses, and also costs a commit, so it grows with the run within these.
SHARD_SECONDS = (3.0, 60.0)


@dataclass
class EmbeddingStage:
    """Embeds a shard of `digest` and `sequence`, with a column a table that marks its rows."""

    files: Files
    model: ModelHandle
    space: Space
    tables: dict[int, str]  # By layer.
    precision: Precision | Literal["auto"]
    residues: int
    _tuned: Precision = field(init=False, default="fp32")

    def prepare(self) -> None:
        found = self.model.space(self.space.pooling)
        if not found.matches(self.space):
            raise InputError(
                f"this job needs vectors of {self.space}, and the weights or rules of "
                f"{found.model} give other ones. Use --model to say where the right model is."
            )
        self._tuned = self.model.encoder().tune(
            self.precision,
            layers=list(self.tables),
            pooling=self.space.pooling,
            residues=self.residues,
        )

    def read(self, shard: pl.DataFrame) -> pl.DataFrame:
        return shard

    def compute(self, shard: pl.DataFrame) -> tuple[pl.DataFrame, dict[int, np.ndarray]]:
        vectors = self.model.encoder().embed(
            shard["sequence"].to_list(), layers=list(self.tables), pooling=self.space.pooling
        )
        return shard, vectors

    def write(self, output: tuple[pl.DataFrame, dict[int, np.ndarray]]) -> list[Shard]:
        return self.store(*output, self._tuned)

    def store(
        self, shard: pl.DataFrame, vectors: dict[int, np.ndarray], precision: Precision
    ) -> list[Shard]:
        return [
            self.files.write_shard(
                table,
                shard.select("digest", embedding=_stored(vectors[layer])).filter(shard[table]),
                precision,
            )
            for layer, table in self.tables.items()
            if shard[table].any()
        ]


def _stored(vectors: np.ndarray) -> pl.Series:
    """Vectors in fp16, unless they would overflow it, as T5's inner layers can."""
    largest = max(vectors.max(), -vectors.min())
    if not np.isfinite(largest):
        raise ArithmeticError("the model gave a vector that is not finite")
    values = pl.Series(vectors.ravel())
    if largest <= np.finfo(np.float16).max:
        values = values.cast(pl.Float16)
    return values.reshape(vectors.shape)


class ShardCutter:
    """Cuts sequences into shards of equal work, sized by the speed seen so far.

    Speeds run from a hundred residues a second on a laptop to a million on a GPU, so no fixed size
    suits all. Towards the end shards shrink, so that the workers finish together.
    """

    def __init__(self, residues: int, values_a_row: int, workers: Callable[[], int]) -> None:
        self.rate: float | None = None  # Residues a second of one worker.
        self._left = residues
        self._max_rows = max(1, min(MAX_SHARD_ROWS, MAX_SHARD_VALUES // values_a_row))
        self._workers = workers
        self._start = time.monotonic()

    def observe(self, residues: int, seconds: float) -> None:
        rate = residues / max(seconds, 1e-6)
        self.rate = rate if self.rate is None else 0.5 * (self.rate + rate)

    def cut(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Yield the rows of `frames`, which have a `length` column, in order."""
        frames = iter(frames)
        held = pl.DataFrame()
        while True:
            while held.height < self._max_rows and (more := next(frames, None)) is not None:
                held = pl.concat([held, more]) if held.height else more
            if not held.height:
                return
            ends = np.cumsum(held["length"].head(self._max_rows).to_numpy(), dtype=np.int64)
            rows = min(len(ends), int(np.searchsorted(ends, self._budget())) + 1)
            self._left -= int(ends[rows - 1])
            yield held.head(rows)
            held = held.slice(rows)

    def _budget(self) -> float:
        if self.rate is None:
            return FIRST_SHARD_RESIDUES
        seconds = float(np.clip((time.monotonic() - self._start) / 10, *SHARD_SECONDS))
        if (workers := self._workers()) > 1:
            seconds = min(seconds, max(1.0, self._left / self.rate / (3 * workers)))
        return max(self.rate * seconds, FIRST_SHARD_RESIDUES / 4)
