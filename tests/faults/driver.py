"""One start of the job, and the processes that come of it."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

CHECKOUT = Path(__file__).resolve().parents[2]
ORPHAN_SECONDS = 60


class Driver:
    """Runs in a session of its own, which tells its processes from all others on the machine."""

    def __init__(self, arguments: Sequence[str], environment: Mapping[str, str], log: Path) -> None:
        self.log = log
        self.began = time.time()
        self.killed = False
        # A killed driver cannot remove Ray's folder. Ray's sockets need a short path.
        self._temporary = tempfile.mkdtemp(prefix="f", dir="/tmp")
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-c", "from tests.faults.job import main; main()", *arguments],
                cwd=CHECKOUT,
                env={**os.environ, **environment, "TMPDIR": self._temporary},
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def workers(self) -> list[psutil.Process]:
        found = []
        for process in self._processes():
            with suppress(psutil.Error):
                if "".join(process.cmdline()).startswith("ray::FoldkinWorker"):
                    found.append(process)
        return found

    def kill(self) -> bool:
        """SIGKILL the driver alone, and say whether that is what ended it."""
        self.process.kill()
        self.killed = self.process.wait() == -signal.SIGKILL
        return self.killed

    def await_orphans(self) -> None:
        deadline = time.monotonic() + ORPHAN_SECONDS
        while left := self._processes():
            assert time.monotonic() < deadline, f"these outlived their driver: {left}"
            time.sleep(0.1)

    def close(self) -> None:
        self.kill()
        for process in self._processes():
            with suppress(psutil.Error):
                process.kill()
        shutil.rmtree(self._temporary, ignore_errors=True)

    def _processes(self) -> list[psutil.Process]:
        found = []
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                if os.getsid(pid) == self.process.pid:
                    process = psutil.Process(pid)
                    if process.status() != psutil.STATUS_ZOMBIE:
                        found.append(process)
        return found
