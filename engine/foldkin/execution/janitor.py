"""A small process that clears up after a private Ray, however its driver ends.

When the driver is killed, Ray leaves its folder for ever and two of its agents for a minute.
This file runs as a script, so that it need not import the package.
"""

import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def janitor(folder: str) -> Iterator[Callable[[int], None]]:
    """Yields a function that enrols a process id.

    When the block or this process ends, the enrolled processes and their descendants are killed,
    and the folder is removed.
    """
    process = subprocess.Popen(
        [sys.executable, "-P", __file__, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    )
    try:
        yield lambda pid: print(pid, file=process.stdin, flush=True)
    finally:
        # A blank line, because a fork of this process may hold the pipe open.
        process.communicate("\n")


def _family(process: psutil.Process) -> set[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        return {process, *process.children(recursive=True)}
    return set()


def _serve(folder: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # psutil remembers when each process started, so it spares a stranger that reuses an id.
    enrolled: set[psutil.Process] = set()
    while line := sys.stdin.readline().strip():
        with suppress(psutil.NoSuchProcess):
            enrolled |= _family(psutil.Process(int(line)))
    for process in set().union(*map(_family, enrolled)):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _serve(sys.argv[1])
