"""Rewriting tables so that they hold few, full shards, and only rows that a release needs."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
import polars as pl

from foldkin.store.files import MAX_SHARD_ROWS, Files, read_ahead
from foldkin.store.locations import locate
from foldkin.store.manifests import Shard
from foldkin.store.releases import read_keys
from foldkin.store.store import Store

FULL_SHARD_BYTES = 32 * 2**20
# Rewriting a full shard to free less than this share of it costs more than it saves.
WASTE_TOLERATED = 0.1


@dataclass
class Rewrite:
    """Shards of one table and precision, and the rows of each that go into their replacement."""

    shards: list[Shard] = field(default_factory=list)
    rows: list[np.ndarray] = field(default_factory=list)

    @property
    def kept_rows(self) -> int:
        return sum(map(len, self.rows))

    @property
    def kept_bytes(self) -> int:
        pairs = zip(self.shards, self.rows, strict=True)
        return sum(shard.size * len(rows) // shard.rows for shard, rows in pairs)

    def write(self, files: Files) -> list[Shard]:
        if not self.kept_rows:
            return []
        kept = [pair for pair in zip(self.shards, self.rows, strict=True) if len(pair[1])]
        frames = read_ahead(lambda pair: files.read_frame(pair[0].data)[pair[1]], kept, depth=8)
        merged = pl.concat(frames, how="vertical_relaxed", rechunk=True)
        return [files.write_shard(self.shards[0].table, merged, self.shards[0].precision)]


def needed_keys(store: Store, releases: Collection[str]) -> pl.Series:
    keys = pl.Series("key", [], pl.UInt128)
    for name in releases:
        keys = pl.concat([keys, read_keys(store.files, store.release(name)).keys]).unique()
    return keys


def plan_rewrites(store: Store, table: str, needed: pl.Series) -> Iterator[Rewrite]:
    """Group the table's small or wasteful shards. A row that a better one hides is waste too."""
    located = locate(store, table, needed)
    live = {shard.data.key: np.sort(located.row[keys]) for shard, keys in located.by_shard()}
    # Of equal width, bf16 and fp16 interleave; the order within each stays that of the input.
    shards = sorted(located.shards, key=lambda shard: shard.precision)
    for _, alike in groupby(shards, key=lambda shard: shard.precision):
        rewrites = [Rewrite()]
        for shard in alike:
            rows = live.get(shard.data.key, np.empty(0, np.int32))
            if _fullness(shard.rows, shard.size) >= 0.5 and not _wasteful(shard, rows):
                continue
            if _fullness(rewrites[-1].kept_rows, rewrites[-1].kept_bytes) >= 0.75:
                rewrites.append(Rewrite())
            rewrites[-1].shards.append(shard)
            rewrites[-1].rows.append(rows)
        for rewrite in rewrites:
            if len(rewrite.shards) > 1 or any(map(_wasteful, rewrite.shards, rewrite.rows)):
                yield rewrite


def _fullness(rows: int, size: int) -> float:
    return max(rows / MAX_SHARD_ROWS, size / FULL_SHARD_BYTES)


def _wasteful(shard: Shard, live_rows: np.ndarray) -> bool:
    return len(live_rows) < (1 - WASTE_TOLERATED) * shard.rows
