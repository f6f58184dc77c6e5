"""Fixtures that point foldkin, and the processes that it starts, at an S3 server on loopback.

A folder's conftest.py imports the ones that it needs. `proxy` needs `bucket` too, and
`real_bucket` needs `minio_endpoint`.
"""

import os
import shutil

import pytest

from foldkin.storage import retries
from tests.storage.proxy import FaultProxy
from tests.storage.servers import aws_environment, make_bucket, minio_server, moto_endpoint
from tests.storage.small_disk import CannotMountError, small_disk


def use_endpoint(monkeypatch, endpoint):
    for name, value in aws_environment(endpoint).items():
        monkeypatch.setenv(name, value)


def require_minio():
    if shutil.which("minio") is None:
        reason = "needs the minio program on PATH (conda-forge's minio-server)"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture
def bucket(monkeypatch):
    """`s3://NAME`, an empty bucket on moto."""
    use_endpoint(monkeypatch, moto_endpoint())
    return make_bucket(moto_endpoint())


@pytest.fixture(scope="session")
def minio_endpoint(tmp_path_factory):
    require_minio()
    with minio_server(tmp_path_factory.mktemp("minio")) as endpoint:
        yield endpoint


@pytest.fixture
def real_bucket(minio_endpoint, monkeypatch):
    """`s3://NAME`, an empty bucket on MinIO."""
    use_endpoint(monkeypatch, minio_endpoint)
    return make_bucket(minio_endpoint)


@pytest.fixture
def proxy(bucket, monkeypatch):
    """A `FaultProxy` between foldkin and `bucket`. Retries in this process do not wait."""
    monkeypatch.setattr(retries, "FIRST_WAIT", 0)
    with FaultProxy(os.environ["AWS_ENDPOINT_URL"]) as running:
        use_endpoint(monkeypatch, running.endpoint)
        yield running


@pytest.fixture
def megabyte_disk(tmp_path):
    """A folder on a disk of 1 MiB."""
    try:
        with small_disk(tmp_path / "disk", 1 << 20) as folder:
            yield folder
    except CannotMountError as error:
        pytest.skip(str(error))
