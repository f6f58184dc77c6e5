"""Real actors. The tests share one private Ray, which the executors borrow as a caller's own."""

import os
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pytest

from foldkin.errors import DamagedFileError, InputError
from foldkin.execution import hardware, open_executor
from foldkin.execution.ray_session import ray_session
from tests.execution.stages import (
    Echo,
    HangsOnce,
    isolated_rows,
    no_check,
    rows_of,
    shards,
)


@pytest.fixture(scope="module", autouse=True)
def two_logical_gpus():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hardware, "count_gpus", lambda: 2)
        patch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        with ray_session("local", workers=2):
            yield


def executor(workers=None, shard_timeout=60, check=no_check):
    return open_executor(workers=workers, ray="auto", shard_timeout=shard_timeout, check=check)


@dataclass
class WaitsForTheRest(Echo):
    """The shard of row 0 lasts until `others` more have been written, however slow the machine."""

    folder: Path = Path()
    others: int = 0

    def compute(self, rows):
        while 0 in rows and len(list(self.folder.iterdir())) < self.others:
            Echo(seconds_a_row=0.01).compute([0])
        return rows

    def write(self, rows):
        (self.folder / str(rows[0])).touch()
        return os.environ["CUDA_VISIBLE_DEVICES"], os.getpid()


def test_two_gpus_give_two_lasting_actors_that_share_uneven_shards(tmp_path):
    finished = []
    with executor() as pool:
        assert pool.workers == 2
        stage = WaitsForTheRest(folder=tmp_path, others=18)
        assert pool.run(stage, shards(20, 1), finished.extend) == []
        places = Counter(done.result for done in finished)
        assert sorted(device for device, _ in places) == ["0", "1"]
        # The slow shard's worker holds it and one more, and may have slipped in a few before.
        assert max(places.values()) >= 15
        assert pool.call(os.getpid) in {pid for _, pid in places}


def test_more_workers_than_gpus_are_refused():
    with pytest.raises(InputError, match="3 workers need a GPU each, but Ray has 2"):
        executor(workers=3).call(os.getpid)


def test_a_row_that_kills_its_worker_is_isolated(capfd):
    finished = []
    with executor() as pool:
        isolated = pool.run(Echo({5: "crash"}), shards(24, 4), finished.extend)
    assert isolated_rows(isolated) == {5: "crashed its worker 3 times"}
    assert rows_of(finished) == [row for row in range(24) if row != 5]
    assert capfd.readouterr().out == ""


def test_a_hung_worker_is_killed_and_its_shards_are_retried(tmp_path):
    finished = []
    stage = HangsOnce(marker=tmp_path / "hung")
    with executor(workers=1, shard_timeout=3) as pool:
        assert pool.run(stage, shards(12, 4), finished.extend) == []
        assert not Path("/proc", stage.marker.read_text()).exists()
    assert rows_of(finished) == list(range(12))


def test_known_errors_keep_their_type_and_leave_the_executor_usable():
    finished = []
    with executor() as pool:
        with pytest.raises(DamagedFileError) as caught:
            pool.run(Echo({3: DamagedFileError("vectors/7")}), shards(40, 2), lambda _: None)
        assert type(caught.value) is DamagedFileError
        assert caught.value.key == "vectors/7"
        assert pool.run(Echo(), shards(9, 2), finished.extend) == []
    assert rows_of(finished) == list(range(9))


def test_a_worker_that_fails_its_check_fails_the_job():
    def check():
        if os.environ["CUDA_VISIBLE_DEVICES"] == "1":
            raise InputError("cannot reach the store")

    with executor(check=check) as pool, pytest.raises(InputError, match="cannot reach the store"):
        pool.run(Echo(), [pl.DataFrame({"row": [0]})], pytest.fail)


@pytest.mark.parametrize("token", ["wrong", None])
def test_the_private_cluster_refuses_whoever_lacks_its_token(tmp_path, token):
    import ray

    program = f"""
from foldkin.execution import open_executor
address = {ray.get_runtime_context().gcs_address!r}
open_executor(workers=1, ray=address, shard_timeout=1, check=int).call(int)
"""
    environment = os.environ | {"HOME": str(tmp_path)}
    environment |= {"RAY_AUTH_TOKEN": token} if token else {"RAY_AUTH_MODE": "disabled"}
    stranger = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True, timeout=90
    )
    assert "InputError: Ray at 127.0.0.1" in stranger.stderr
    assert "do not share a token" in stranger.stderr
    assert stranger.stdout == ""
