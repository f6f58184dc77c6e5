import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldkin.errors import InputError
from foldkin.store import Change, Store, locate
from foldkin.store.locations import as_keys, read_located


def digests(numbers):
    # They differ only in their last bytes, which a 64-bit key would miss.
    return pl.Series("digest", [None if n is None else n.to_bytes(16) for n in numbers], pl.Binary)


def commit_rows(store, numbers):
    frame = pl.DataFrame({"digest": digests(numbers), "value": numbers})
    store.commit(Change(shards=[store.files.write_shard("calls/t", frame, "fp32")]))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    shards=st.lists(st.lists(st.integers(0, 30), min_size=1, unique=True), max_size=5),
    wanted=st.lists(st.none() | st.integers(0, 30), min_size=1, max_size=40),
    batch_rows=st.integers(1, 20),
)
def test_rows_come_back_in_any_order_asked(tmp_path_factory, shards, wanted, batch_rows):
    store = Store(tmp_path_factory.mktemp("store"))
    for numbers in shards:
        commit_rows(store, numbers)
    locations = locate(store, "calls/t", as_keys(digests(wanted)))
    batches = list(read_located(store.files, locations, pl.Schema({"value": pl.Int64}), batch_rows))
    stored = {number for numbers in shards for number in numbers}
    assert pl.concat(batches)["value"].to_list() == [n if n in stored else None for n in wanted]
    assert all(batch.height == batch_rows for batch in batches[:-1])


def test_scattered_rows_read_each_shard_once(tmp_path, monkeypatch):
    store = Store(tmp_path)
    for start in range(0, 100, 10):
        commit_rows(store, list(range(start, start + 10)))
    wanted = np.random.default_rng(0).permutation(100).tolist()
    locations = locate(store, "calls/t", as_keys(digests(wanted)))
    reads, read = [], store.files.read
    monkeypatch.setattr(store.files, "read", lambda file: reads.append(file) or read(file))
    assert len(list(read_located(store.files, locations, pl.Schema({"value": pl.Int64}), 5))) == 20
    assert len(reads) == 10


def test_racing_commits_all_land(tmp_path):
    def write(writer):
        store = Store(tmp_path)
        for step in range(10):
            commit_rows(store, [10 * writer + step])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    assert len(Store(tmp_path).catalog.shards) == Store(tmp_path).catalog.number == 40


def test_snapshots_give_the_same_catalog_as_the_manifests(tmp_path, monkeypatch):
    monkeypatch.setattr("foldkin.store.store.SNAPSHOT_INTERVAL", 4)
    store = Store(tmp_path)
    for number in range(10):
        commit_rows(store, [number])
    assert store.log.snapshot().number == 8
    assert Store(tmp_path).catalog == store.catalog
    for path in tmp_path.glob("snapshots/*"):
        path.write_text("{")
    assert Store(tmp_path).catalog == store.catalog


def test_a_store_of_a_later_format_is_refused(tmp_path):
    commit_rows(Store(tmp_path), [1])
    (tmp_path / "manifests/000000000002.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        Store(tmp_path)
