"""The second stage: stored vectors to shards of calls.

A call is stored with its scores. What they mean depends on the input's share of unknown
superfamilies, which is known only once all are in, so they are judged as the rows are read back.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from foldkin.classification import Classifier
from foldkin.encoders import PRECISION_BITS, Precision
from foldkin.store import Locations, Shard
from foldkin.store.files import MAX_SHARD_ROWS, MAX_SHARD_VALUES, Files
from foldkin.store.manifests import CallSettings


@dataclass
class StoredVectors:
    digests: pl.Series
    lengths: np.ndarray
    vectors: dict[int, np.ndarray]
    precision: Precision


@dataclass
class ClassifyingStage:
    """Classifies a shard that says, for each layer, which row of which source holds the vector."""

    files: Files
    classifier: Classifier
    settings: CallSettings
    sources: dict[int, list[Shard]]  # By layer.

    def prepare(self) -> None:
        """Nothing to load: the classifier comes with the stage."""

    def read(self, shard: pl.DataFrame) -> StoredVectors:
        vectors: dict[int, np.ndarray] = {}
        precisions: set[Precision] = set()
        for layer, sources in self.sources.items():
            rows = shard.select(source=f"source_{layer}", row=f"row_{layer}").with_row_index()
            pieces = []
            for (index,), wanted in rows.group_by("source", maintain_order=True):
                precisions.add(sources[index].precision)
                stored = self.files.read_frame(sources[index].data)
                pieces.append(stored[wanted["row"]].with_columns(wanted["index"]))
            found = pl.concat(pieces, how="vertical_relaxed")
            if not found["index"].is_sorted():
                found = found.sort("index")
            vectors[layer] = found["embedding"].to_numpy()
        narrowest = min(precisions, key=PRECISION_BITS.__getitem__)
        return StoredVectors(found["digest"], shard["length"].to_numpy(), vectors, narrowest)

    def compute(self, data: StoredVectors) -> tuple[pl.DataFrame, Precision]:
        calls = self.classifier.score(data.vectors, data.lengths)
        return calls.insert_column(0, data.digests), data.precision

    def write(self, output: tuple[pl.DataFrame, Precision]) -> list[Shard]:
        return [self.files.write_shard(self.settings.table, *output)]


def cut_by_source(
    records: pl.DataFrame, locations: dict[int, Locations], width: int, workers: int
) -> Iterator[pl.DataFrame]:
    """Cut the work where the stored shards end, so that each of them is read once."""
    rows = records.with_columns(
        **{f"source_{layer}": found.shard for layer, found in locations.items()},
        **{f"row_{layer}": found.row for layer, found in locations.items()},
    )
    sources: Sequence[str] = [f"source_{layer}" for layer in locations]
    rows = rows.sort(sources, maintain_order=True)
    limit = max(1, min(MAX_SHARD_ROWS, MAX_SHARD_VALUES // (width * len(locations))))
    enough = min(limit // 2, rows.height // workers)
    start = 0
    for end in rows[sources[0]].rle().struct.field("len").cum_sum():
        if end - start >= enough or end == rows.height:
            yield from rows[start:end].iter_slices(2 * limit)
            start = end
