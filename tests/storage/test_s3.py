import logging
import os
import random
import socket
import traceback

import pytest

from foldkin.errors import InputError, StorageError
from foldkin.storage import (
    check_output,
    expand_input,
    open_folder,
    open_input,
    open_output,
    retries,
    s3_folder,
    s3_streams,
)
from tests.storage.fixtures import use_endpoint
from tests.storage.servers import ACCESS_KEY, SECRET_KEY, make_bucket, moto_endpoint, s3_client

MEGABYTE = 1 << 20
LONG = random.Random(0).randbytes(17 * MEGABYTE)  # Two full parts and a short one.

# MinIO checks the signature, which covers the header that these tests strip.
moto_only = pytest.mark.parametrize("server", ["moto"], indirect=True)


@pytest.fixture(params=["moto", "minio"])
def server(request):
    return moto_endpoint() if request.param == "moto" else request.getfixturevalue("minio_endpoint")


@pytest.fixture
def bucket(server, monkeypatch):
    use_endpoint(monkeypatch, server)
    return make_bucket(server)


@pytest.fixture
def folder(bucket, proxy):
    """The whole bucket, with the test of conditional puts behind it."""
    folder = open_folder(bucket)
    folder.create("first", b"first")
    folder.delete(["first"])
    proxy.requests.clear()
    return folder


def unfinished_uploads(server, bucket):
    listing = s3_client(server).list_multipart_uploads(Bucket=bucket.removeprefix("s3://"))
    return listing.get("Uploads", [])


def write_in_pieces(file, data):
    for start in range(0, len(data), 3_000_000):
        file.write(memoryview(data)[start : start + 3_000_000])


@pytest.mark.parametrize("fault", ["unavailable", "conflict", "dropped"])
def test_create_knows_who_won_despite_a_fault(folder, proxy, fault):
    proxy.plan("create", fault)
    assert folder.create("key", b"mine")
    proxy.plan("create", fault)
    assert not folder.create("key", b"theirs")
    assert folder.read("key") == b"mine"
    assert proxy.faults == {fault: 2}


def test_each_operation_is_one_request(folder, proxy):
    folder.create("a", b"mine")
    folder.create("a", b"theirs")
    folder.write("b", b"")
    folder.read("b")
    assert len(list(folder.list())) == 2
    folder.delete(f"key-{number}" for number in range(1001))
    assert proxy.requests == {"create": 2, "put": 1, "get": 1, "list": 1, "delete": 2}


@moto_only
def test_a_server_that_ignores_conditions_is_refused(bucket, proxy):
    proxy.ignore_conditions = True
    folder = open_folder(bucket)
    folder.write("log/1", b"theirs")
    for _ in range(2):
        with pytest.raises(InputError, match="conditional puts"):
            folder.create("log/1", b"mine")
    assert folder.read("log/1") == b"theirs"
    assert [file.key for file in folder.list()] == ["log/1"]


def test_everything_survives_a_bad_network(bucket, proxy, monkeypatch):
    monkeypatch.setattr(s3_folder, "KEYS_PER_REQUEST", 3)
    proxy.rates = {"unavailable": 0.1, "dropped": 0.1, "cut": 0.15}
    folder = open_folder(f"{bucket}/store")
    files = {f"log/{number:02}": LONG[number : number + 5000] for number in range(20)}
    assert all(folder.create(key, data) for key, data in files.items())
    assert {file.key: folder.read(file.key) for file in folder.list("log/")} == files
    folder.delete(files)
    assert list(folder.list()) == []
    assert set(proxy.faults) == set(proxy.rates)


def test_retries_are_bounded(folder, proxy):
    proxy.rates = {"unavailable": 1}
    with pytest.raises(StorageError, match=r"cannot write s3://.*/key: .*503"):
        folder.write("key", b"")
    assert proxy.requests == {"put": retries.ATTEMPTS}


def test_a_missing_bucket_is_not_a_missing_file(bucket):
    folder = open_folder(f"{bucket}-absent")
    for use in (folder.read, expand_input, open_input, check_output):
        with pytest.raises(InputError, match="no such bucket"):
            use("key" if use == folder.read else f"{folder.uri}/key")


@moto_only
def test_missing_credentials_are_named(bucket, monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        if "ENDPOINT_URL" not in name and name != "AWS_EC2_METADATA_DISABLED":
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(InputError, match="no AWS credentials"):
        open_folder(bucket).create("key", b"")
    monkeypatch.setenv("AWS_PROFILE", "absent")
    with pytest.raises(InputError, match="Check AWS_PROFILE"):
        open_folder(bucket).read("key")


@moto_only
def test_no_credential_reaches_an_error_or_the_log(folder, proxy, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG, "foldkin")
    proxy.plan("get", "denied")
    with pytest.raises(InputError, match="403") as denied:
        folder.read("key")
    password = "hunter2"
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        use_endpoint(monkeypatch, f"http://me:{password}@127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(StorageError, match=r"at http://127\.0\.0\.1") as unreachable:
            folder.read("key")
    with pytest.raises(InputError, match="no options") as optioned:
        open_folder(f"{folder.uri}/store?secret_key={SECRET_KEY}")
    assert "trying again" in caplog.text
    for raised in (denied, unreachable, optioned):
        text = "".join(traceback.format_exception(raised.value)) + caplog.text
        assert not any(secret in text for secret in (password, ACCESS_KEY, SECRET_KEY))


def test_a_prefix_expands_to_its_visible_objects(server, folder):
    for key in ("in/b.fa", "in/a/c.fa", "in/.hidden", "in/.git/x", "inputs.fa"):
        folder.write(key, b"")
    s3_client(server).put_object(Bucket=folder.uri.removeprefix("s3://"), Key="in/marker/")
    expected = [f"{folder.uri}/in/a/c.fa", f"{folder.uri}/in/b.fa"]
    assert expand_input(f"{folder.uri}/in") == expand_input(f"{folder.uri}/in/") == expected
    assert expand_input(expected[0]) == expected[:1]
    with open_input(expected[0]) as file:
        assert file.read() == b""
    for use in (expand_input, open_input):
        with pytest.raises(InputError, match=r"no (such )?object"):
            use(f"{folder.uri}/input")


def test_an_input_resumes_after_more_breaks_than_one_request_may_have(folder, proxy):
    data = LONG[: 3 * MEGABYTE]
    folder.write("in", data)
    proxy.plan("get", *["cut", "unavailable"] * (retries.ATTEMPTS + 2))
    with open_input(f"{folder.uri}/in") as file:
        assert file.read() == data
    assert proxy.faults["cut"] > retries.ATTEMPTS


def test_an_input_is_never_spliced_from_two_versions(folder, proxy):
    folder.write("in", b"a" * 100_000)
    proxy.plan("get", "cut")
    with open_input(f"{folder.uri}/in") as file:
        folder.write("in", b"b" * 100_000)
        with pytest.raises(StorageError, match="changed while"):
            file.read()


@pytest.mark.parametrize("size", [0, 1000, 8 * MEGABYTE, len(LONG)])
def test_an_output_appears_whole_despite_faults(server, folder, proxy, size):
    for kind in ("put", "part", "complete"):
        proxy.plan(kind, "unavailable", "dropped")
    folder.write("out", b"old")
    check_output(f"{folder.uri}/out")
    with open_output(f"{folder.uri}/out") as file:
        write_in_pieces(file, LONG[:size])
        assert folder.read("out") == b"old"
    assert folder.read("out") == LONG[:size]
    assert unfinished_uploads(server, folder.uri) == []


@pytest.mark.parametrize("failing", ["caller", "part", "complete"])
def test_a_failed_output_is_aborted(server, folder, proxy, failing):
    folder.write("out", b"old")
    proxy.plan(failing, "denied")
    expected = KeyboardInterrupt if failing == "caller" else InputError
    with pytest.raises(expected), open_output(f"{folder.uri}/out") as file:
        write_in_pieces(file, LONG)
        if failing == "caller":
            raise KeyboardInterrupt
    assert folder.read("out") == b"old"
    assert proxy.requests["abort"] == 1
    assert unfinished_uploads(server, folder.uri) == []


def test_parts_reach_a_terabyte_within_s3s_limits():
    sizes = [s3_streams.part_bytes(number) for number in range(1, 10_001)]
    assert 5 * MEGABYTE <= min(sizes) <= max(sizes) <= 320 * MEGABYTE
    assert sum(sizes) > 1.7e12
