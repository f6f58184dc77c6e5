import numpy as np
import polars as pl

from foldkin.pipeline.embedding import SHARD_SECONDS, ShardCutter


def cut(lengths, rate, workers):
    rows = pl.DataFrame({"length": lengths}).with_row_index()
    cutter = ShardCutter(int(sum(lengths)), 1024, lambda: workers)
    shards = []
    for shard in cutter.cut(rows.iter_slices(777)):
        cutter.observe(shard["length"].sum(), shard["length"].sum() / rate)
        shards.append(shard)
    assert pl.concat(shards).equals(rows)
    return shards


def test_shards_hold_equal_work_however_long_the_sequences():
    shards = cut([50] * 5000 + [1000] * 500, rate=10_000, workers=1)
    residues = [shard["length"].sum() for shard in shards[1:-1]]
    np.testing.assert_allclose(residues, 10_000 * SHARD_SECONDS[0], atol=1000)  # One sequence.


def test_shards_shrink_towards_the_end_when_workers_share_them():
    residues = [shard["length"].sum() for shard in cut([100] * 10_000, rate=10_000, workers=4)]
    assert residues[-2] < residues[1] / 2


def test_a_fast_encoder_still_gets_shards_of_bounded_size():
    assert max(shard.height for shard in cut([30] * 100_000, rate=1e9, workers=1)) == 16_384
