"""Several machines on one: each has its own network, processes, host name and private disk."""

import ctypes
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

CLONE_NEWNET = 0x40000000
SWITCH_ADDRESS = "192.0.2.254"
# Each machine mounts an empty disk here, and keeps its HOME and temporary files on it.
DISK = Path("/run")
DEPLOY = Path(__file__).parents[2] / "deploy"


def shell(script):
    subprocess.run(["sh", "-ec", script], check=True)


def wait_until(condition, what, seconds=240):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return value


@contextmanager
def private_network():
    """Moves this thread, and whatever it starts, to a switch with no route to anywhere else."""
    libc = ctypes.CDLL(None)
    with Path("/proc/thread-self/ns/net").open() as outside:
        assert libc.unshare(CLONE_NEWNET) == 0
        try:
            shell(f"""
                ip link set lo up; ip link add switch type bridge; ip link set switch up
                ip address add {SWITCH_ADDRESS}/24 dev switch
            """)
            yield
        finally:
            assert libc.setns(outside.fileno(), CLONE_NEWNET) == 0


class Machine:
    """Plugged into the switch of `private_network`, as node1, node2, ... Logs go to `folder`."""

    def __init__(self, number, folder):
        self.name = f"node{number}"
        self.address = f"192.0.2.{number}"
        self._folder = folder
        self._started = []
        isolate = ["--net", "--mount", "--uts", "--pid", "--kill-child", "--mount-proc"]
        # The shell stays as process 1, to collect orphans.
        first = ["bash", "-c", "echo ready; cat; true"]
        self._holder = psutil.Popen(
            ["unshare", *isolate, *first], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._holder.stdout.readline()
        self._init = self._holder.children()[0]
        hosts = "".join(f"192.0.2.{n} node{n}\n" for n in range(1, 10))
        (folder / "hosts").write_text(f"127.0.0.1 localhost\n{hosts}")
        (folder / "resolv.conf").write_text("nameserver 127.0.0.1\n")
        shell(f"""
            ip link add {self.name} type veth peer name eth0 netns {self._init.pid}
            ip link set {self.name} master switch up
        """)
        self.run(
            "sh",
            "-ec",
            f"""
            hostname {self.name}; ip link set lo up; ip link set eth0 up
            ip address add {self.address}/24 dev eth0
            mount --bind {folder}/hosts /etc/hosts
            mount --bind {folder}/resolv.conf /etc/resolv.conf
            mount -t tmpfs disk {DISK}; mount -t tmpfs memory /dev/shm; mkdir {DISK}/home
            """,
        )

    def run(self, *command, **variables):
        """Runs a command to its end, and returns its output."""
        return subprocess.check_output(
            self._entering(command), env=_environment(variables), text=True, timeout=240
        )

    def start(self, *command, **variables):
        with (self._folder / f"{self.name}.log").open("a") as log:
            process = subprocess.Popen(
                self._entering(command), env=_environment(variables), stdout=log, stderr=log
            )
        self._started.append(process)
        return process

    def log(self):
        return (self._folder / f"{self.name}.log").read_text() if self._started else ""

    def processes(self, word):
        """The ids, as this machine knows them, of its processes whose command holds `word`."""
        lines = self.run("ps", "-e", "-o", "pid=,args=").splitlines()
        return [line.split()[0] for line in lines if word in line]

    def pull_plug(self):
        """Vanishes as a preempted machine does: not even its connections are closed."""
        if self._holder.poll() is None:
            shell(f"ip link set {self.name} down")
            self._holder.communicate()  # ends process 1, whereupon the kernel kills the rest
            for process in self._started:
                process.wait()

    def _entering(self, command):
        spaces = ["--net", "--mount", "--uts", "--pid", f"--wdns={DEPLOY.parent}"]
        return ["nsenter", f"--target={self._init.pid}", *spaces, *map(str, command)]


def _environment(variables):
    own = {
        "HOME": f"{DISK}/home",
        "TMPDIR": str(DISK),
        "FOLDKIN_CACHE": f"{DISK}/home/cache",
        "HF_HUB_OFFLINE": "1",
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    return os.environ | own | {name: str(value) for name, value in variables.items()}


@contextmanager
def machines(count, folder):
    """Yields machines on a private network, and shows their logs if the test fails."""
    with private_network(), ExitStack() as stack:
        started = []
        for number in range(1, count + 1):
            started.append(machine := Machine(number, folder))
            stack.callback(lambda machine=machine: print(machine.name, machine.log()))
            stack.callback(machine.pull_plug)
        yield started
