"""A short run of the fault script, and proof that its ledger can fail."""

import os
import shutil

import pytest

import foldkin
from foldkin.storage import open_folder
from foldkin.store import Change, Store
from tests.faults import job
from tests.faults.ledger import Ledger
from tests.faults.scenarios import DRIVER, FULL_DISK, GC, TRUNCATION, WORKER, Scenario, play
from tests.storage.servers import moto_endpoint
from tests.storage.small_disk import CannotMountError


def test_kills_damage_and_gc_on_a_disk(tmp_path):
    play(Scenario("disk", "disk", {DRIVER: 2, WORKER: 2, TRUNCATION: 1, GC: 1}), 0, tmp_path)


def test_a_full_disk(tmp_path):
    try:
        play(Scenario("full", "disk", {FULL_DISK: 1}), 0, tmp_path)
    except CannotMountError as error:
        pytest.skip(str(error))


def test_kills_damage_and_gc_on_s3_over_a_bad_network(tmp_path, request):
    real = shutil.which("minio") or os.environ.get("CI")
    endpoint = request.getfixturevalue("minio_endpoint") if real else moto_endpoint()
    faults = {DRIVER: 1, WORKER: 1, TRUNCATION: 1, GC: 1}
    counts = play(Scenario("s3", "s3", faults, bad_network=True), 0, tmp_path, endpoint)
    assert counts["unavailable"] and counts["dropped"]


@pytest.mark.parametrize("repeated", ["embedded after", "committed twice"])
def test_the_ledger_notices_repeated_work(tmp_path, monkeypatch, repeated):
    monkeypatch.setenv("FAULTS_STEP_LOG", str(tmp_path / "steps"))
    store = tmp_path / "store"
    foldkin.embed({"a": "MKVL"}, model=job.PacedEncoder(), layers=job.LAYERS, store=store)
    ledger = Ledger(open_folder(store), tmp_path / "steps")
    ledger.update()
    if repeated == "embedded after":
        job.log_step("embedding", ["MKVL"])
    else:
        Store(store).commit(lambda now: Change(shards=list(now.shards.values())))
    with pytest.raises(AssertionError, match=repeated):
        ledger.update()
