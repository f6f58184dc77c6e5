"""What a process leaves behind when it is killed between writing a file and naming it."""

import os

import foldkin
from foldkin.store import LeaseHolder, Store, live_leases
from foldkin.store.leases import lease_key
from tests.stand_in import StandIn


def test_a_half_renewed_lease_is_not_a_second_job(tmp_path):
    with LeaseHolder(Store(tmp_path)) as holder:
        lease = tmp_path / lease_key(holder.lease.run)
        lease.with_name(f".{lease.name}.0.partial").write_bytes(lease.read_bytes())
        assert len(live_leases(Store(tmp_path))) == 1


def test_gc_takes_only_old_temporary_manifests(tmp_path):
    foldkin.embed({"a": "MKVL"}, model=StandIn(), store=tmp_path)
    old, young = (tmp_path / f"manifests/.000000000009.json.{n}.partial" for n in (0, 1))
    old.touch()
    for path in (tmp_path / "manifests").iterdir():
        os.utime(path, (0, 0))
    young.touch()
    foldkin.gc(tmp_path, delete=True)
    assert (old.exists(), young.exists()) == (False, True)
    assert foldkin.verify(tmp_path).is_empty()
