"""Finding sequences in a table, and reading their rows back in any order."""

import io
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from foldkin.encoders import PRECISION_BITS, Precision
from foldkin.store.files import Files, read_ahead
from foldkin.store.manifests import Shard
from foldkin.store.spool import Spool
from foldkin.store.store import Store


def as_keys(digests: pl.Series) -> pl.Series:
    """Digests as 128-bit integers: half the memory, and quicker to join."""
    return digests.bin.reinterpret(dtype=pl.UInt128).alias("key")


@dataclass
class Locations:
    """Where each of some keys is stored: an index into `shards` (-1 if nowhere), and a row."""

    shards: list[Shard]
    shard: np.ndarray
    row: np.ndarray

    def __getitem__(self, keys: slice | np.ndarray) -> "Locations":
        return Locations(self.shards, self.shard[keys], self.row[keys])

    @property
    def found(self) -> np.ndarray:
        return self.shard >= 0

    def by_shard(self) -> Iterator[tuple[Shard, np.ndarray]]:
        """Yield each shard in use with the rising indices of its keys, by first use."""
        order = np.argsort(self.shard, kind="stable")
        bounds = np.searchsorted(self.shard[order], np.arange(len(self.shards) + 1))
        used = np.flatnonzero(np.diff(bounds))
        for index in used[np.argsort(order[bounds[used]])]:
            yield self.shards[index], order[bounds[index] : bounds[index + 1]]


def locate(
    store: Store, table: str, keys: pl.Series, at_least: Precision | None = None
) -> Locations:
    """Look `keys` up in a table. They may repeat or be null.

    Rows computed in fewer bits than `at_least` do not count. Of several rows for one key, the
    widest wins, and then the oldest.
    """
    bits = PRECISION_BITS[at_least] if at_least else 0
    shards = [shard for shard in store.shards(table) if PRECISION_BITS[shard.precision] >= bits]
    shards.sort(key=lambda shard: -PRECISION_BITS[shard.precision])
    starts = np.cumsum([0] + [shard.rows for shard in shards])
    position = np.full(len(keys), starts[-1])
    if shards and len(keys):
        stored = read_ahead(
            lambda shard: as_keys(store.files.read_frame(shard.digests)["digest"]), shards, depth=16
        )
        pairs = (
            keys.to_frame("key")
            .with_row_index("wanted")
            .lazy()
            .join(pl.concat(stored).to_frame().with_row_index("stored").lazy(), on="key")
            .select("wanted", "stored")
            .collect()
        )
        np.minimum.at(position, pairs["wanted"].to_numpy(), pairs["stored"].to_numpy().astype(int))
    shard = (np.searchsorted(starts, position, side="right") - 1).astype(np.int32)
    row = (position - starts[shard]).astype(np.int32)
    shard[shard == len(shards)] = -1
    return Locations(shards, shard, row)


def read_located(
    files: Files, locations: Locations, schema: pl.Schema, batch_rows: int
) -> Iterator[pl.DataFrame]:
    """Yield the located rows in the order of their keys, `batch_rows` at a time; nulls if absent.

    Each shard is read once, however the rows are scattered: those of later batches wait in a
    temporary file. Memory is that of a batch and a few shards.
    """
    uses = list(locations.by_shard())
    frames = read_ahead(lambda use: files.read_frame(use[0].data, schema.names()), uses, depth=3)
    waiting: defaultdict[int, list[int]] = defaultdict(list)
    total, next_use = len(locations.shard), 0
    with Spool() as spool:
        for batch, start in enumerate(range(0, total, batch_rows)):
            stop = min(start + batch_rows, total)
            pieces = [pl.read_ipc(spool.read(ticket)) for ticket in waiting.pop(batch, [])]
            while next_use < len(uses) and uses[next_use][1][0] < stop:
                indices = uses[next_use][1]
                next_use += 1
                frame = next(frames)
                for part in np.split(indices, np.flatnonzero(np.diff(indices // batch_rows)) + 1):
                    piece = frame[locations.row[part]].with_columns(index=part)
                    if part[0] < stop:
                        pieces.append(piece)
                    else:
                        piece.write_ipc(buffer := io.BytesIO())
                        waiting[int(part[0]) // batch_rows].append(spool.add(buffer.getvalue()))
            yield _arrange(pieces, schema, start, stop)


def _arrange(pieces: list[pl.DataFrame], schema: pl.Schema, start: int, stop: int) -> pl.DataFrame:
    if not pieces:
        return schema.to_frame().clear(stop - start)
    rows = pl.concat(pieces, how="vertical_relaxed", rechunk=True)
    source = pl.repeat(None, stop - start, dtype=pl.UInt32, eager=True)
    source.scatter(rows["index"] - start, np.arange(rows.height, dtype=np.uint32))
    return rows.drop("index").select(pl.all().gather(source)).cast(schema)
