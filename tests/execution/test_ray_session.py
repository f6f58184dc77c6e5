"""What a private Ray does to the machine, watched from outside its driver."""

import ipaddress
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from foldkin.errors import InputError, RunError
from foldkin.execution import open_executor
from tests.execution.namespaces import require_namespaces
from tests.execution.stages import no_check

DRIVER = [sys.executable, "-m", "tests.execution.driver"]
ROOT = Path(__file__).parents[2]
OWN_ADDRESS = "192.0.2.1"
# A machine that seems to be online: it has an address and a default route, which lead nowhere.
SEEMINGLY_ONLINE = f"""
ip link set lo up; ip link add near type veth peer name far; ip link set near up; ip link set far up
ip address add {OWN_ADDRESS}/24 dev near; ip route add default via 192.0.2.2; exec "$@"
"""


def endpoints(trace):
    """(call, address, port) for every internet address in strace's output."""
    pattern = r'^\d+ +(\w+)\(.*?_port=htons\((\d+)\).*?"([0-9a-f:.]+)"'
    for call, port, text in re.findall(pattern, trace, re.MULTILINE):
        address = ipaddress.ip_address(text)
        yield call, getattr(address, "ipv4_mapped", None) or address, int(port)


def test_private_ray_stays_on_loopback_and_keeps_the_environment(tmp_path):
    require_namespaces("strace")
    trace = tmp_path / "trace"
    watch = ["strace", "-f", "--seccomp-bpf", "-o", trace]
    watch += ["-e", "trace=bind,connect,sendto,sendmmsg", "-s", "1"]
    settings = {"HOME": str(tmp_path), "AWS_CONFIG_FILE": "/mine", "RAY_ADDRESS": "127.0.0.1:9"}
    isolate = ["unshare", "--net", "sh", "-ec", SEEMINGLY_ONLINE, "sh"]
    driver = subprocess.run(
        [*isolate, *watch, *DRIVER, "finish", OWN_ADDRESS, "7"],
        cwd=ROOT,
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert (driver.returncode, driver.stderr) == (0, "")
    seen = set(endpoints(trace.read_text()))
    outside = {(call, str(ip), port) for call, ip, port in seen if not ip.is_loopback or port == 53}
    # The one connection that the job itself makes proves that the watch reaches the workers.
    assert outside == {("connect", OWN_ADDRESS, 7)}
    assert any(call == "bind" for call, _, _ in seen)
    report = json.loads(driver.stdout)
    assert report["kept"]
    for name in "HOME", "AWS_CONFIG_FILE", "FOLDKIN_CACHE":
        assert report["worker"][name] == (os.environ | settings)[name]


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def survivors(family):
    deadline = time.monotonic() + 30
    while any(map(is_running, family)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return list(filter(is_running, family))


@pytest.mark.parametrize(
    ("number", "whole_tree", "last_words"),
    [
        (signal.SIGINT, True, "KeyboardInterrupt\n"),  # as a terminal sends it
        (signal.SIGTERM, False, "Terminated\n"),
        (signal.SIGTERM, True, "Terminated\n"),  # as Slurm and systemd send it
        (signal.SIGKILL, False, ""),
    ],
)
def test_a_signal_leaves_nothing_behind(number, whole_tree, last_words):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen([*DRIVER, "hang"], cwd=ROOT, **pipes) as driver:
        try:
            assert driver.stdout.readline() == "committed\n"
            family = driver.children(recursive=True)
            words = " ".join(word for child in family for word in child.cmdline())
            folder = Path(re.search(r"--temp_dir=(\S+)", words)[1])
            assert words.count("ray::FoldkinWorker") == 2 and folder.is_dir()
            for process in [driver, *family] if whole_tree else [driver]:
                process.send_signal(number)
            output, errors = driver.communicate(timeout=60)
        finally:
            if driver.poll() is None:
                driver.kill()
    assert survivors(family) == []
    assert (output, errors) == (last_words, "")
    assert not folder.exists()


def test_an_interrupt_while_ray_starts_leaves_nothing_behind():
    with psutil.Popen([*DRIVER, "hang"], cwd=ROOT, stdout=subprocess.DEVNULL) as driver:
        # Ray's agents are the driver's first grandchildren.
        while len(family := driver.children(recursive=True)) < len(driver.children()) + 2:
            assert driver.poll() is None
            time.sleep(0.01)
        driver.send_signal(signal.SIGINT)
        driver.wait(timeout=60)
    assert survivors(family) == []


@pytest.mark.skipif(sys.platform != "linux", reason="sets the CPU affinity")
def test_more_workers_than_cores_and_a_second_session(tmp_path):
    environment = os.environ | {"HOME": str(tmp_path)}
    output = subprocess.check_output([*DRIVER, "crowd"], cwd=ROOT, env=environment, timeout=180)
    assert output.decode().splitlines() == ["1 3", "1 1", "[]"]


def test_an_unreachable_cluster_is_reported():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{not_listening.getsockname()[1]}"
        with pytest.raises(RunError, match=f"cannot reach Ray at {address}"):
            open_executor(workers=1, ray=address, shard_timeout=1, check=no_check).call(int)


@pytest.mark.parametrize("address", ["localhost", "ray://127.0.0.1:9", "127.0.0.1:99999", ""])
def test_a_malformed_address_is_reported(address):
    with pytest.raises(InputError, match="HOST:PORT"):
        open_executor(workers=1, ray=address, shard_timeout=1, check=no_check).call(int)
