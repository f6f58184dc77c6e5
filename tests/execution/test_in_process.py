import subprocess
import sys
import threading

import pytest

from foldkin.errors import InputError, RunError, StorageError
from foldkin.execution import hardware, open_executor
from foldkin.execution.in_process import InProcessExecutor
from tests.execution.stages import Echo, isolated_rows, no_check, rows_of, shards


@pytest.mark.parametrize(
    ("workers", "gpus", "ray", "in_process"),
    [
        (None, 0, None, True),
        (None, 1, None, True),
        (1, 8, None, True),
        (None, 2, None, False),
        (2, 0, None, False),
        (1, 0, "local", False),
    ],
)
def test_choice_of_executor(monkeypatch, workers, gpus, ray, in_process):
    monkeypatch.setattr(hardware, "count_gpus", lambda: gpus)
    with open_executor(workers=workers, ray=ray, shard_timeout=1, check=no_check) as executor:
        assert isinstance(executor, InProcessExecutor) == in_process


def test_zero_workers_are_refused():
    with pytest.raises(InputError, match="at least 1"):
        open_executor(workers=0, ray=None, shard_timeout=1, check=no_check)


def test_an_executor_without_work_loads_neither_ray_nor_torch():
    program = """
import sys
from foldkin.execution import hardware, open_executor
hardware.GPU_DRIVER_FILES = ()
for workers in None, 2:
    with open_executor(workers=workers, ray=None, shard_timeout=1, check=None) as executor:
        assert executor.run(None, [], None) == []
assert not {"ray", "torch"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_reads_writes_and_commits_overlap_the_compute():
    """The second shard's compute ends only once the first is committed and the third is read."""
    committed, read_ahead = threading.Event(), threading.Event()
    computing = threading.Event()

    class Overlapping(Echo):
        def read(self, shard):
            if shard["row"][0] == 2:
                read_ahead.set()
            return super().read(shard)

        def compute(self, rows):
            assert threading.current_thread() is threading.main_thread()
            if rows == [1]:
                computing.set()
                assert committed.wait(10) and read_ahead.wait(10)
            return rows

        def write(self, rows):
            assert computing.wait(10)
            return rows

    assert InProcessExecutor().run(Overlapping(), shards(3, 1), lambda _: committed.set()) == []


def test_a_row_that_raises_is_isolated():
    finished = []
    isolated = InProcessExecutor().run(Echo({13: MemoryError()}), shards(99, 30), finished.extend)
    assert isolated_rows(isolated) == {13: "raised MemoryError 3 times"}
    assert rows_of(finished) == [row for row in range(99) if row != 13]


@pytest.mark.parametrize("error", [KeyboardInterrupt(), InputError("bad"), StorageError("full")])
def test_finished_shards_are_committed_when_the_run_ends_early(error):
    finished = []
    with pytest.raises(type(error)):
        InProcessExecutor().run(Echo({25: error}), shards(30, 10), finished.extend)
    assert rows_of(finished) == list(range(20))


def test_a_failed_commit_fails_the_run():
    def commit(_):
        raise StorageError("disk full")

    with pytest.raises(StorageError, match="disk full"):
        InProcessExecutor().run(Echo(), shards(1, 1), commit)


def test_a_failed_set_up_blames_no_row():
    class Unprepared(Echo):
        def prepare(self):
            raise OSError("no driver")

    with pytest.raises(RunError, match="set-up failed 3 times: OSError: no driver"):
        InProcessExecutor().run(Unprepared(), shards(1, 1), print)
