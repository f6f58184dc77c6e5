"""Which faults hit which store, and when."""

import os
import random
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Literal
from unittest.mock import patch

from tests.faults.job import STEP_SECONDS
from tests.faults.trial import CleanRun, Trial
from tests.storage.proxy import FaultProxy
from tests.storage.servers import aws_environment, make_bucket
from tests.storage.small_disk import small_disk

DRIVER, WORKER = "driver kills", "worker kills"
TRUNCATION, FULL_DISK, GC = "truncated shards", "full disks", "gc runs"
FAULTS: dict[str, Callable[[Trial], bool]] = {
    DRIVER: Trial.kill_driver,
    WORKER: Trial.kill_worker,
    TRUNCATION: Trial.truncate_shard,
    FULL_DISK: Trial.fill_disk,
    GC: Trial.collect_garbage,
}
MOST_STEPS_BETWEEN_FAULTS = 9  # A job has about 60.
MOST_JOBS = 50


@dataclass(frozen=True)
class Scenario:
    name: str
    place: Literal["disk", "s3"]
    faults: Mapping[str, int] = field(default_factory=dict)
    bad_network: bool = False


SCENARIOS = [
    Scenario("kills-disk", "disk", {DRIVER: 25, WORKER: 25}),
    Scenario("kills-s3", "s3", {DRIVER: 25, WORKER: 25}),
    Scenario("network-s3", "s3", bad_network=True),
    Scenario("truncation-disk", "disk", {TRUNCATION: 4}),
    Scenario("truncation-s3", "s3", {TRUNCATION: 4}),
    Scenario("full-disk", "disk", {FULL_DISK: 4}),
    Scenario("gc-disk", "disk", {GC: 6, DRIVER: 3}),
    Scenario("gc-s3", "s3", {GC: 6, DRIVER: 3}),
    Scenario("all-disk", "disk", {DRIVER: 5, WORKER: 5, TRUNCATION: 2, GC: 3, FULL_DISK: 2}),
    Scenario("all-s3", "s3", {DRIVER: 5, WORKER: 5, TRUNCATION: 2, GC: 3}, bad_network=True),
]


def play(scenario: Scenario, seed: int, folder: Path, endpoint: str = "") -> Counter[str]:
    """Run jobs, each on a new store, until every fault has hit one. Returns what happened.

    The seed fixes the order of the faults and the gaps between them, but not the exact instruction
    at which a process dies. Any departure from the clean run raises `AssertionError`.
    """
    generator = random.Random(f"{seed} {scenario.name}")
    agenda = list(Counter(scenario.faults).elements())
    generator.shuffle(agenda)
    counts: Counter[str] = Counter()
    clean = CleanRun.make(folder)
    with ExitStack() as stack:
        root, environment, network_faults = str(folder / "disk"), {}, Counter[str]()
        if FULL_DISK in agenda:
            stack.enter_context(small_disk(Path(root), 32 << 20))
        if scenario.place == "s3":
            stack.enter_context(patch.dict(os.environ, aws_environment(endpoint)))
            root = make_bucket(endpoint)
        if scenario.bad_network:
            rates = {"unavailable": 0.05, "dropped": 0.05, "cut": 0.05}
            proxy = stack.enter_context(FaultProxy(endpoint, seed=seed, rates=rates))
            environment, network_faults = aws_environment(proxy.endpoint), proxy.faults
        for number in range(1, MOST_JOBS + 1):
            name = f"job-{number}"
            trial = Trial(f"{root}/{name}", folder / name, environment, clean, generator)
            with closing(trial):
                _torment(trial, agenda, generator)
                trial.audit()
            counts += trial.counts
            if not agenda:
                return counts + network_faults
    raise AssertionError(f"these faults never hit: {agenda}")


def _torment(trial: Trial, agenda: list[str], generator: random.Random) -> None:
    """Take the job to its end, and strike off the agenda each fault that hits it on the way."""
    while not trial.finished:
        if not trial.running:
            this_start = takewhile(lambda fault: fault not in (DRIVER, FULL_DISK), agenda)
            trial.start(workers=2 if WORKER in this_start or generator.random() < 0.5 else 1)
        if not agenda:
            trial.await_steps(float("inf"))
            continue
        # Counting steps, not seconds, spreads the faults over the job on a machine of any speed.
        steps = generator.randint(0, MOST_STEPS_BETWEEN_FAULTS)
        trial.await_steps(steps)
        time.sleep(generator.uniform(0, STEP_SECONDS if steps else 10 * STEP_SECONDS))
        if trial.running and FAULTS[agenda[0]](trial):
            trial.counts[agenda.pop(0)] += 1
