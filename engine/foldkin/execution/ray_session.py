"""Starts a private Ray or joins a cluster, and leaves the calling process as it found it.

Ray has no public setting for much of this, so its version is pinned, and every private name that
foldkin relies on is in this file. A name that Ray drops raises before anything has started.
"""

import logging
import os
import secrets
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import ray
from ray._common.network_utils import parse_address
from ray._private import node, ray_constants, services, utils, worker
from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]
from ray.exceptions import AuthenticationError

from foldkin.errors import InputError, RunError
from foldkin.execution import hardware
from foldkin.execution.environment import environment_kept
from foldkin.execution.janitor import janitor

CONNECT_SECONDS = 5
# Only shards' rows and stages pass through it. Ray's default is 30% of the machine's memory.
OBJECT_STORE_BYTES = 512 * 2**20
# Ray puts sockets up to 70 bytes below its folder, and a socket's path may have 103.
LONGEST_TEMP_ROOT = 16

PRIVATE_ENVIRONMENT = {
    "RAY_AUTH_MODE": "token",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name: stay on loopback
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_enable_worker_prestart": "0",  # actors with their own thread counts cannot use them
    "RAY_prestart_worker_first_driver": "0",
    "RAY_memory_monitor_refresh_ms": "0",  # it kills workers when other programs fill the memory
    "RAY_worker_niceness": "0",
}


@contextmanager
def ray_session(address: str | None, workers: int | None) -> Iterator[bool]:
    """Connects this process to Ray. Yields whether the caller's program had already done so."""
    with ExitStack() as stack:
        # Ray reports each dead worker on standard output, where our tables go.
        stack.enter_context(patch.object(worker, "_worker_logs_enabled", False))
        if ray.is_initialized():
            yield True
            return
        # Under `uv run`, Ray would copy the current folder and build it anew for every worker.
        stack.enter_context(patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        # Otherwise Ray swaps loopback for this machine's routable address. On a cluster, the
        # driver takes its node's address either way.
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        if address is None or address == "local":
            _start_private(stack, workers or 1)
        else:
            _join(stack, address)
        yield False


def _start_private(stack: ExitStack, workers: int) -> None:
    root = tempfile.gettempdir()
    fits = len(os.fsencode(root)) <= LONGEST_TEMP_ROOT
    folder = tempfile.mkdtemp(prefix="foldkin-", dir=root if fits else "/tmp")
    mark = stack.enter_context(janitor(folder))
    stack.callback(_reload_settings)
    stack.callback(_disconnect)
    environment = PRIVATE_ENVIRONMENT | {
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
    }
    start_process = services.start_ray_process

    # In os.environ, the mark would also reach whatever the caller's other threads start meanwhile.
    def start_marked(*arguments: Any, **options: Any) -> Any:
        options["env_updates"] = (options.get("env_updates") or {}) | mark
        return start_process(*arguments, **options)

    with (
        _process_state_kept(environment),
        patch.object(services, "start_ray_process", start_marked),
        # Even without a dashboard, this server would ask cloud metadata addresses where it runs.
        patch.object(node.Node, "start_api_server"),
        # The autoscaler and the log forwarder have no work here, and are slow to start.
        patch.object(node.Node, "start_monitor"),
        patch.object(node.Node, "start_log_monitor"),
    ):
        _reload_settings()
        ray.init(
            "local",
            # More workers than cores share them, rather than wait for ever.
            num_cpus=max(_count_cores(), workers),
            num_gpus=hardware.count_gpus(),
            resources={"TPU": 0},  # detecting one would ask Google's metadata server about it
            object_store_memory=OBJECT_STORE_BYTES,
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.ERROR,
            _temp_dir=folder,
        )


def _join(stack: ExitStack, address: str) -> None:
    _check_reachable(address)
    stack.callback(_disconnect)
    # If something else listens on the port, Ray would try 20 times for 40 seconds each.
    impatient = {"RAY_gcs_server_port_wait_time_s": "1", "RAY_py_gcs_connect_timeout_s": "10"}
    with _process_state_kept(impatient):
        _reload_settings()
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except AuthenticationError as error:
            raise InputError(
                f"Ray at {address} and this process do not share a token; point "
                "RAY_AUTH_TOKEN_PATH at a file that holds the cluster's, or set RAY_AUTH_TOKEN"
            ) from error
        except (ConnectionError, RuntimeError) as error:
            raise RunError(f"cannot join Ray at {address}: {error}") from error


def _check_reachable(address: str) -> None:
    """Ray itself takes minutes to give up."""
    if address != "auto":
        parts = None if "://" in address else parse_address(address)
        if parts is None or not parts[1].isdecimal() or int(parts[1]) > 65535:
            raise InputError(
                "--ray takes the head's HOST:PORT (its port is 6379 by default), `auto` or `local`"
            )
        try:
            socket.create_connection((parts[0], int(parts[1])), CONNECT_SECONDS).close()
        except OSError as error:
            raise RunError(
                f"cannot reach Ray at {address} ({error}); check that its head is running"
            ) from error
    if not services.find_node_ids():
        raise InputError(
            f"--ray {address} must run on one of the cluster's nodes, and this machine runs none; "
            "add it with `ray start --address=HOST:PORT --num-cpus=0 --num-gpus=0`"
        )


def _disconnect() -> None:
    with _process_state_kept({}):
        ray.shutdown(wait_for_processes=True)


def _reload_settings() -> None:
    """Ray reads its settings and token once a process, but each session has its own."""
    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()


def _count_cores() -> int:
    within_cgroup = max(1, int(utils.get_num_cpus(override_docker_cpu_warning=True)))
    if sys.platform == "linux":
        return min(within_cgroup, len(os.sched_getaffinity(0)))
    return within_cgroup


@contextmanager
def _process_state_kept(environment: dict[str, str]) -> Iterator[None]:
    """Sets variables for a while, and undoes what Ray does to the environment and to SIGTERM."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        with environment_kept(environment), patch.object(utils, "set_sigterm_handler"):
            yield
    finally:
        # Ray's C++ sets a handler behind Python's back.
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
