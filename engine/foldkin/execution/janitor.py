"""A small process that clears up after a private Ray, however its driver ends.

When the driver is killed, or interrupted while Ray starts, Ray leaves its folder for ever and two
of its agents for a minute. This file runs as a script, so that it need not import the package.
"""

import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

MARK = "FOLDKIN_RAY_FOLDER"
SWEEPS = 100


@contextmanager
def janitor(folder: str) -> Iterator[dict[str, str]]:
    """Yields environment variables that mark a process, and so its descendants, as ours.

    When the block or this process ends, marked processes are killed and the folder is removed.
    """
    process = subprocess.Popen(
        [sys.executable, "-P", __file__, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        # Without SPT_NOENV, Ray overwrites a process's environment with its title.
        yield {MARK: folder, "SPT_NOENV": "1"}
    finally:
        # A line rather than the end of input, because a fork of this process may hold the pipe.
        process.communicate(b"\n")


def _kill_marked(folder: str) -> bool:
    """Returns whether there was any."""
    found = False
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(MARK) == folder:
                process.kill()
                found = True
    return found


def _serve(folder: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.stdin.readline()
    # A process may start another just before it dies.
    for _ in range(SWEEPS):
        if not _kill_marked(folder):
            break
        time.sleep(0.02)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _serve(sys.argv[1])
