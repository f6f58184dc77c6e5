"""A program that uses a private Ray, for tests that watch it from outside."""

import json
import os
import signal
import socket
import sys
from pathlib import Path

from foldkin.execution import open_executor
from tests.execution.stages import Echo, no_check, shards


class Terminated(KeyboardInterrupt):
    pass


def terminate(*_):
    raise Terminated


def executor(workers=2):
    return open_executor(workers=workers, ray="local", shard_timeout=600, check=no_check)


def finish(address, port):
    """Runs a job, in which a worker also makes one connection for the watcher to catch."""

    def look_around():
        with socket.socket() as control:
            control.connect_ex((address, int(port)))
        return dict(os.environ)

    before = dict(os.environ)
    with executor() as pool:
        pool.run(Echo(), shards(8, 2), lambda _: None)
        worker = pool.call(look_around)
        during = dict(os.environ)
    print(json.dumps({"kept": before == during == dict(os.environ), "worker": worker}))


def hang():
    """Commits one shard, then hangs both workers until a signal comes."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, terminate)
    try:
        with executor() as pool:
            stage = Echo(dict.fromkeys(range(1, 9), "hang"))
            pool.run(stage, shards(9, 1), lambda _: print("committed", flush=True))
    except KeyboardInterrupt as signalled:
        print(type(signalled).__name__)


def crowd():
    """Runs more workers than cores, then a second private Ray in the same process."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    for workers in 3, 1:
        with executor(workers) as pool:
            print(pool.call(lambda: os.environ["OMP_NUM_THREADS"]), pool.workers)
    print(list(Path.home().iterdir()))


if __name__ == "__main__":
    {"finish": finish, "hang": hang, "crowd": crowd}[sys.argv[1]](*sys.argv[2:])
