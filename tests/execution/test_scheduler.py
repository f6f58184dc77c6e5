"""The fault policy and the sharing of work, on simulated workers. All times are simulated."""

import random
from collections import Counter

import polars as pl
import pytest

from foldkin.errors import DamagedFileError, InputError, RunError, StorageError
from foldkin.execution import crew
from foldkin.execution.backlog import Backlog
from foldkin.execution.scheduler import Scheduler
from tests.execution.simulation import SimulatedPool
from tests.execution.stages import Echo, isolated_rows, no_check, rows_of, shards


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(crew, "POLL_SECONDS", 0)


def schedule(pool, check=no_check, shard_timeout=100):
    return Scheduler(pool, check, shard_timeout, clock=lambda: pool.now)


def run(scheduler, stage, frames, finished=None):
    finished = [] if finished is None else finished
    backlog = Backlog(frames)
    scheduler.run(stage, backlog, finished.extend)
    return finished, isolated_rows(backlog.isolated)


def failing(error, times):
    errors = [error] * times

    def step(*rows):
        if errors:
            raise errors.pop()
        return rows[0] if rows else "fine"

    return step


def test_uneven_shards_end_close_together():
    sizes = [40] + [5] * 16
    frames = (pl.DataFrame({"row": range(size)}) for size in sizes)
    pool = SimulatedPool("a", "b")
    finished, _ = run(schedule(pool), Echo(), frames)
    rows = Counter()
    for done in finished:
        rows[done.worker] += done.shard.height
    assert rows == {"a": 60, "b": 60}
    assert pool.most_in_flight == 2


def test_shards_are_pulled_as_workers_free_up():
    pool = SimulatedPool("a", "b")
    pulled_at = []
    frames = (pulled_at.append(pool.now) or frame for frame in shards(200, 10))
    run(schedule(pool), Echo(), frames)
    assert sum(second < 10 for second in pulled_at) <= 6


def test_the_last_shard_waits_for_a_worker_that_is_starting():
    pool = SimulatedPool("a", "b")
    pool.start_seconds["b"] = 50
    finished, _ = run(schedule(pool), Echo(), shards(160, 80))
    assert {done.worker for done in finished} == {"a", "b"}


def test_a_worker_that_never_starts_holds_nothing_up():
    pool = SimulatedPool("a", "b")
    pool.start_seconds["b"] = 10**9
    finished, _ = run(schedule(pool), Echo(), shards(50, 10))
    assert rows_of(finished) == list(range(50))


@pytest.mark.parametrize("slots", ["a", "abc"])
@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("crash", "crashed its worker 3 times"),
        ("hang", "hung its worker 3 times"),
        (ValueError("bad row\nmore"), "raised ValueError 3 times: bad row"),
    ],
)
def test_only_the_guilty_rows_are_isolated(slots, fault, reason):
    guilty = [0, 77, 78, 299]
    stage = Echo(dict.fromkeys(guilty, fault))
    finished, isolated = run(schedule(SimulatedPool(*slots)), stage, shards(300, 70))
    assert isolated == dict.fromkeys(guilty, reason)
    assert rows_of(finished) == [row for row in range(300) if row not in guilty]


def test_a_neighbour_of_a_guilty_row_is_never_blamed():
    finished, isolated = run(schedule(SimulatedPool("a")), Echo({0: "crash"}), shards(6, 1))
    assert list(isolated) == [0]
    assert rows_of(finished) == [1, 2, 3, 4, 5]


def test_one_faulty_gpu_convicts_no_row():
    pool = SimulatedPool("a", "b")
    pool.faulty_slots.add("a")
    finished, isolated = run(schedule(pool), Echo(), shards(200, 20))
    assert (rows_of(finished), isolated) == (list(range(200)), {})


def test_set_up_and_queueing_are_not_charged_to_the_timeout():
    pool = SimulatedPool("a")
    pool.prepare_seconds = 1000
    run(schedule(pool, shard_timeout=12), Echo(), shards(50, 10))
    assert len(pool.processes) == 1


def test_preemption_never_counts_against_a_row():
    pool = SimulatedPool(0)
    for slot in range(6):
        pool.at(30 * slot + 8, lambda slot=slot: pool.preempt(slot))
        pool.at(30 * slot + 30, lambda slot=slot: pool.listed.append(slot + 1))
    finished, isolated = run(schedule(pool), Echo(), shards(20, 20))
    assert isolated == {}
    assert [(done.shard.height, done.worker) for done in finished] == [(20, "6")]


def test_a_late_node_is_checked_and_gets_work():
    pool = SimulatedPool("a")
    pool.at(50, lambda: pool.listed.append("b"))
    checks = []
    finished, _ = run(schedule(pool, lambda: checks.append(1)), Echo(), shards(200, 10))
    assert {done.worker for done in finished} == {"a", "b"}
    assert len(checks) == 2


def test_the_wait_for_a_node_is_bounded_and_keeps_finished_work():
    pool = SimulatedPool("a")
    pool.at(30, lambda: pool.preempt("a"))
    finished = []
    with pytest.raises(RunError, match="no worker could start for 15 minutes"):
        run(schedule(pool), Echo(), shards(200, 10), finished)
    assert rows_of(finished) == list(range(20))


@pytest.mark.parametrize("seed", range(20))
def test_random_kills_lose_and_double_nothing(seed):
    generator = random.Random(seed)
    pool = SimulatedPool(*"abcd")
    for second in generator.sample(range(5, 400, 7), 12):
        pool.at(second, lambda: generator.choice([p for p in pool.processes if p.alive]).kill())
    pool.at(generator.randrange(5, 200), lambda: pool.preempt("c"))
    finished, isolated = run(schedule(pool), Echo({500: "crash"}), shards(1000, 30))
    assert list(isolated) == [500]
    assert rows_of(finished) == [row for row in range(1000) if row != 500]


def test_a_fault_common_to_all_rows_ends_the_run_early():
    pool = SimulatedPool("a", "b")
    stage = Echo(dict.fromkeys(range(5000), RuntimeError("no kernel image")))
    with pytest.raises(RunError, match="no kernel image"):
        run(schedule(pool), stage, shards(5000, 64))
    assert len(pool.processes) < 100


def test_a_failed_check_stops_the_job_before_any_work():
    pool = SimulatedPool("a", "b")
    pool.start_seconds["b"] = 10
    outcomes = iter([no_check, failing(InputError("store out of reach"), 1)])
    finished = []
    with pytest.raises(InputError, match="out of reach"):
        run(schedule(pool, lambda: next(outcomes)()), Echo(), shards(2, 1), finished)
    assert finished == []


def test_set_up_is_retried_but_not_for_ever():
    stage = Echo()
    stage.prepare = failing(OSError("download broke"), 2)
    finished, isolated = run(schedule(SimulatedPool("a")), stage, shards(3, 1))
    assert (rows_of(finished), isolated) == ([0, 1, 2], {})
    stage.prepare = failing(OSError("download broke"), 3)
    with pytest.raises(RunError, match="set-up failed 3 times: OSError: download broke"):
        run(schedule(SimulatedPool("a")), stage, shards(3, 1))


def test_workers_that_die_in_set_up_end_the_run():
    pool = SimulatedPool("a")
    pool.prepare_seconds = 50
    for second in (10, 20, 30):
        pool.at(second, lambda: pool.processes[-1].kill())
    with pytest.raises(RunError, match=r"set-up failed 3 times.*crashed"):
        run(schedule(pool), Echo(), shards(3, 1))


def test_storage_errors_are_retried_and_blame_no_row():
    pool = SimulatedPool("a")
    scheduler = schedule(pool)
    stage = Echo()
    stage.write = failing(StorageError("503"), 2)
    finished, isolated = run(scheduler, stage, shards(4, 4))
    assert ([done.result for done in finished], isolated) == ([[0, 1, 2, 3]], {})
    with pytest.raises(StorageError, match="disk full"):
        run(scheduler, Echo({0: StorageError("disk full")}), shards(1, 1))
    assert len(pool.processes) == 1


def test_a_known_error_ends_the_run_and_its_leftovers_reach_no_later_run():
    scheduler = schedule(SimulatedPool("a", "b"))
    with pytest.raises(DamagedFileError):
        run(scheduler, Echo({0: DamagedFileError("key"), 25: "hang"}), shards(100, 10))
    finished, isolated = run(scheduler, Echo(), shards(300, 3))
    assert (rows_of(finished), isolated) == (list(range(300)), {})


def test_a_call_survives_the_loss_of_its_worker_and_its_node():
    pool = SimulatedPool("a")
    scheduler = schedule(pool)
    assert scheduler.call(failing(OSError(), 1)) == "fine"
    pool.at(pool.now + 1, lambda: pool.preempt("a"))
    pool.at(pool.now + 60, lambda: pool.listed.append("b"))
    assert scheduler.call(lambda: pool.listed) == ["b"]
