"""One contract, checked on a disk, on moto and on MinIO."""

import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from foldkin.errors import StorageError
from foldkin.storage import open_folder, s3_folder

# "-" and "." sort before "/", and "0" after it, so a walk in name order gets these wrong.
KEYS = ["a-b", "a.b", "a/b", "a/c/d", "a/é+ %41", "a0", "log/1", "log/2", "log/3", "logs/1", "z"]


@pytest.fixture(params=["tmp_path", "bucket", "real_bucket"])
def root(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def folder(root):
    return open_folder(f"{root}/my store")


def keys_of(folder, prefix="", after=""):
    return [file.key for file in folder.list(prefix, after=after)]


def test_a_new_folder_is_empty_and_is_not_made(root, folder):
    assert keys_of(folder) == []
    with pytest.raises(FileNotFoundError):
        folder.read("log/1")
    folder.delete(["log/1"])
    assert keys_of(open_folder(root)) == []


def test_write_replaces(folder):
    folder.write("a/b", b"first")
    folder.write("a/b", memoryview(b"second"))
    folder.write("empty", b"")
    assert (folder.read("a/b"), folder.read("empty")) == (b"second", b"")
    written, _ = folder.list()
    assert written.size == 6
    assert written.modified == pytest.approx(time.time(), abs=600)  # Catches units and time zones.


def test_create_never_replaces(folder):
    assert folder.create("log/1", b"mine")
    assert not folder.create("log/1", b"theirs")
    assert not folder.create("log/1", b"mine")
    assert folder.read("log/1") == b"mine"
    assert keys_of(folder) == ["log/1"]


# moto tests the condition and writes in two steps.
@pytest.mark.parametrize("root", ["tmp_path", "real_bucket"], indirect=True)
def test_one_racer_wins(folder):
    with ThreadPoolExecutor(8) as pool:
        for key in (f"log/{number}" for number in range(10)):
            won = list(pool.map(folder.create, [key] * 8, [bytes([n]) for n in range(8)]))
            assert sum(won) == 1
            assert folder.read(key) == bytes([won.index(True)])


def test_listing_is_sorted_filtered_and_paged(root, folder, monkeypatch):
    monkeypatch.setattr(s3_folder, "KEYS_PER_REQUEST", 4)
    open_folder(f"{root}/my store 2").write("neighbour", b"")
    for key in reversed(KEYS):
        folder.write(key, b"x")
    for prefix in ("", "a/", "log/", "none/", "z/"):
        for after in ("", "a/b", "a/c", "log/", "log/2", "m"):
            expected = [key for key in KEYS if key.startswith(prefix) and key > after]
            assert keys_of(folder, prefix, after) == expected, (prefix, after)
    folder.delete(iter([*KEYS[1:], "absent"]))
    assert keys_of(folder) == KEYS[:1]


def test_another_process_can_reopen_it(folder):
    folder.write("key", b"value")
    assert open_folder(folder.uri + "/").uri == folder.uri
    assert open_folder(folder.uri).read("key") == b"value"
    assert pickle.loads(pickle.dumps(folder)).read("key") == b"value"


@pytest.mark.parametrize("key", ["../outside", "/outside", "a/../../outside", ""])
def test_keys_stay_inside(tmp_path, key):
    (tmp_path / "outside").touch()
    with pytest.raises(StorageError, match="inside"):
        open_folder(tmp_path / "store").delete([key])
    assert (tmp_path / "outside").exists()
