"""S3 servers on loopback, for tests and for the fault script."""

import logging
import os
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

ACCESS_KEY = "test-access-key"
SECRET_KEY = "test-secret-key"


def aws_environment(endpoint: str) -> dict[str, str]:
    """Return the variables that point boto3 at one of these servers, and at nothing else."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def s3_client(endpoint: str) -> Any:
    """Return a plain boto3 client, for looking at a bucket without foldkin."""
    session = boto3.Session(ACCESS_KEY, SECRET_KEY, region_name="us-east-1")
    return session.client("s3", endpoint_url=endpoint, config=Config(retries={"max_attempts": 0}))


def make_bucket(endpoint: str) -> str:
    """Make an empty bucket and return its `s3://` location."""
    name = f"test-{secrets.token_hex(6)}"
    s3_client(endpoint).create_bucket(Bucket=name)
    return f"s3://{name}"


@cache
def moto_endpoint() -> str:
    """Start moto on a thread that lives as long as the process, and return its address."""
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    return f"http://127.0.0.1:{server.get_host_and_port()[1]}"


@contextmanager
def minio_server(folder: Path, host: str = "127.0.0.1") -> Iterator[str]:
    """Run the `minio` program with its files in `folder`, and yield its address."""
    with socket.create_server((host, 0)) as reserved:
        address = f"{host}:{reserved.getsockname()[1]}"
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "MINIO_ROOT_USER": ACCESS_KEY,
        "MINIO_ROOT_PASSWORD": SECRET_KEY,
        # The console would listen on every interface, and the others contact MinIO's makers.
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
    }
    folder.mkdir(parents=True, exist_ok=True)
    command = ["minio", "server", "--quiet", "--address", address, str(folder / "data")]
    log = folder / "minio.log"
    with log.open("wb") as output:
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
    try:
        if not _answers(f"http://{address}", process):
            raise RuntimeError(f"MinIO did not start:\n{log.read_text()}")
        yield f"http://{address}"
    finally:
        process.kill()
        process.wait()


def _answers(endpoint: str, process: subprocess.Popen[bytes]) -> bool:
    client = s3_client(endpoint)
    deadline = time.monotonic() + 60
    while process.poll() is None and time.monotonic() < deadline:
        try:
            client.list_buckets()
        except (BotoCoreError, ClientError):
            time.sleep(0.1)
        else:
            return True
    return False
