"""One job on one new store: started again until it ends, hit by faults, and then audited."""

import errno
import json
import random
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import psutil
from polars.testing import assert_frame_equal

import foldkin
from foldkin.errors import RunError
from foldkin.storage import PARTIAL_SUFFIX, open_folder
from foldkin.store import Store
from foldkin.store.files import DATA_FOLDERS
from tests.faults import job
from tests.faults.driver import Driver
from tests.faults.ledger import Ledger
from tests.stand_in import StandIn

STALL_SECONDS = 180


@dataclass
class CleanRun:
    calls: pl.DataFrame
    vectors: pl.DataFrame

    @classmethod
    def make(cls, folder: Path) -> "CleanRun":
        source, output = folder / "clean.fasta", folder / "clean.tsv"
        source.write_bytes(job.fasta())
        options = {"classifier": job.classifier(), "model": StandIn(), "workers": 1}
        foldkin.annotate(source, output=output, store=folder / "clean", **options)
        vectors = foldkin.embed(source, store=folder / "clean", **options)
        return cls(_read_calls(output.read_bytes()), vectors)


class Trial:
    """`root` holds the input, the store and the output. Each fault returns whether it hit."""

    def __init__(
        self,
        root: str,
        logs: Path,
        environment: Mapping[str, str],
        clean: CleanRun,
        generator: random.Random,
    ) -> None:
        logs.mkdir()
        (logs / "steps").touch()
        self._root = open_folder(root)
        self._root.write("domains.fasta", job.fasta())
        self._store = open_folder(f"{root}/store")
        self._logs = logs
        self._environment = {**environment, "FAULTS_STEP_LOG": str(logs / "steps")}
        self._clean = clean
        self._random = generator
        self._ledger = Ledger(self._store, logs / "steps")
        self._drivers: list[Driver] = []
        self._truncated: set[str] = set()
        self._killed: list[psutil.Process] = []
        self.counts: Counter[str] = Counter()

    @property
    def running(self) -> bool:
        return bool(self._drivers) and self._drivers[-1].running

    @property
    def finished(self) -> bool:
        """Whether the last start succeeded. A failure that no fault explains raises."""
        if not self._drivers or self.running:
            return False
        driver = self._drivers[-1]
        last_line = driver.log.read_text().strip().rpartition("\n")[2]
        # Retries are bounded, so killing one worker thrice while it starts rightly ends a run.
        gave_up = len(self._killed) >= 3 and "set-up failed 3 times: WorkerLost" in last_line
        explained = gave_up or "disk is full" in last_line
        status = driver.process.returncode
        assert status == 0 or driver.killed or (last_line.startswith("error: ") and explained), (
            f"the job ended with status {status}:\n{driver.log.read_text()}"
        )
        return status == 0

    def start(self, workers: int) -> None:
        """Run the same command once more, and wait until its imports are done."""
        arguments = [f"{self._root.uri}/{name}" for name in ("domains.fasta", "store", "calls.tsv")]
        log = self._logs / f"start-{len(self._drivers) + 1}.log"
        self._ledger.update()
        starts = self._ledger.starts
        self._drivers.append(Driver([*arguments, str(workers)], self._environment, log))
        self.counts["starts on Ray" if workers > 1 else "starts in process"] += 1
        while self.running and self._ledger.starts == starts:
            self.await_steps(1)

    def await_steps(self, count: float) -> None:
        """Wait until the job has begun so many more steps, or has ended."""
        self._ledger.update()
        goal, deadline = self._ledger.steps + count, time.monotonic() + STALL_SECONDS
        while self.running and self._ledger.steps < goal:
            assert time.monotonic() < deadline, f"it hangs:\n{self._drivers[-1].log.read_text()}"
            time.sleep(0.03)
            self._ledger.update()

    def kill_driver(self) -> bool:
        hit = self._drivers[-1].kill()
        self._ledger.update()
        self.counts[f"kills during {self._ledger.stage}"] += hit
        with suppress(FileNotFoundError):  # An output is absent or whole.
            self._check_calls()
        return hit

    def kill_worker(self) -> bool:
        workers = [worker for worker in self._drivers[-1].workers() if worker not in self._killed]
        self._ledger.update()
        if not workers or self._ledger.stage == "export":  # By then they have no work.
            return False
        self._killed.append(self._random.choice(workers))
        try:
            self._killed[-1].kill()
        except psutil.NoSuchProcess:
            return False
        self.counts[f"kills during {self._ledger.stage}"] += 1
        return True

    def truncate_shard(self) -> bool:
        shards = Store(self._store.uri).catalog.shards
        if not (sound := [key for key in shards if key not in self._truncated]):
            return False
        key = self._random.choice(sound)
        self._ledger.forget(shards[key].table, shards[key].digests.key)
        self._truncated.add(key)
        self._store.write(
            key, self._store.read(key)[: self._random.randrange(shards[key].data.size)]
        )
        return True

    def fill_disk(self) -> bool:
        """Fill the disk until the job gives up, which it must do with a plain message."""
        ballast = Path(self._root.uri, "ballast")
        with ballast.open("wb", buffering=0) as file:
            try:
                while file.write(bytes(1 << 20)):
                    pass
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
        self.await_steps(float("inf"))
        ballast.unlink()
        return not self.finished

    def collect_garbage(self) -> bool:
        if not self._ledger.commits:
            return False
        self._expire_leases_of_the_dead()
        before = self._data_keys()
        try:
            steps = foldkin.gc(self._store.uri, delete=True)
        except RunError as error:
            # It rightly stops at a shard that it cannot read.
            assert any(key in str(error) for key in self._truncated), error
            return False
        if not self.running:
            return False
        self.counts["files compacted by gc"] += steps.filter(action="compact")["files"].sum()
        self.counts["files deleted by gc"] += len(before - self._data_keys())
        return True

    def audit(self) -> None:
        """Check a finished job against the clean run."""
        self._check_calls()
        problems = foldkin.verify(self._store.uri)
        if not problems.is_empty():
            # A shard that was cut after the job had read it waits for `verify` and the next run.
            assert self._truncated, problems
            assert set(problems.filter(problem="damaged")["target"]) <= self._truncated, problems
            self.start(workers=1)
            self.await_steps(float("inf"))
            assert self.finished
            self._check_calls()
        for driver in self._drivers:
            driver.await_orphans()
        self._ledger.update()
        assert self._ledger.embedded >= len(job.DOMAINS), "the log of steps is incomplete"

        self._expire_leases_of_the_dead()
        foldkin.gc(self._store.uri, delete=True)
        assert foldkin.verify(self._store.uri).is_empty()
        assert self._data_keys() == {file.key for file in Store(self._store.uri).catalog.files()}
        model = StandIn(log=self._logs / "embedded-by-audit")
        vectors = foldkin.embed(
            store=self._store.uri, release=job.RELEASE, classifier=job.classifier(), model=model
        )
        assert model.embedded() == []
        assert_frame_equal(vectors, self._clean.vectors, check_exact=True)
        self.counts["jobs"] += 1
        self.counts["commits"] += self._ledger.commits
        self.counts["lost rows embedded again"] += self._ledger.embedded - len(job.DOMAINS)

    def close(self) -> None:
        for driver in self._drivers:
            driver.close()

    def _check_calls(self) -> None:
        calls = _read_calls(self._root.read("calls.tsv"))
        # The rounding of a float32 matrix product depends on the number of rows in the shard.
        assert_frame_equal(calls, self._clean.calls, rel_tol=1e-4, abs_tol=1e-6)

    def _data_keys(self) -> set[str]:
        return {file.key for folder in DATA_FOLDERS for file in self._store.list(folder)}

    def _expire_leases_of_the_dead(self) -> None:
        """Spare the script the two minutes after which `gc` may take what a dead run left."""
        began = self._drivers[-1].began if self.running else time.time()
        for file in self._store.list("leases/"):
            with suppress(FileNotFoundError):
                if file.modified < began and not file.key.endswith(PARTIAL_SUFFIX):
                    lease = json.loads(self._store.read(file.key))
                    self._store.write(file.key, json.dumps(lease | {"expires": 0}).encode())


def _read_calls(table: bytes) -> pl.DataFrame:
    return pl.read_csv(table, separator="\t", schema_overrides={"superfamily": pl.String})
