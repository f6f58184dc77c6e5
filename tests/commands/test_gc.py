import pytest

import foldkin
from foldkin.store import LeaseHolder, Store, compaction
from tests.stand_in import StandIn, random_domains, write_fasta

pytestmark = pytest.mark.usefixtures("small_shards")

HISTORY = ("manifests", "snapshots")


@pytest.fixture
def two_releases(bench):
    bench.annotate(bench.domains, release="old")
    later = dict(list(bench.domains.items())[::2]) | random_domains(20, 1, prefix="new")
    return later, bench.annotate(later, release="new")


def test_nothing_changes_unless_told_to(bench, two_releases):
    before = bench.contents()
    steps = foldkin.gc(bench.store, drop="old")
    assert steps["action"].to_list() == ["drop", "compact", "compact", "compact", "remove"]
    assert bench.contents() == before
    assert foldkin.gc(bench.store, drop="old", delete=True).equals(steps)


def test_dropping_a_release_keeps_exactly_what_the_others_need(bench, two_releases):
    _, calls = two_releases
    foldkin.gc(bench.store, drop=["old"], delete=True)
    assert [shard.rows for shard in bench.shards("")] == [120, 120, 120]
    on_disk = {path for path in bench.contents() if path.parent.name not in HISTORY}
    assert on_disk == {bench.path(file) for file in Store(bench.store).catalog.files()}
    assert bench.annotate(None, release="new").equals(calls)
    assert (bench.summary["embedded"], bench.summary["classified"]) == (0, 0)
    assert foldkin.status(bench.store)["release"].to_list() == ["new"]
    assert foldkin.gc(bench.store).is_empty()


def test_compaction_keeps_every_row_and_its_precision(bench):
    bench.embed(bench.domains, model=bench.model_with(auto="int8"), release="all")
    bench.embed(dict(list(bench.domains.items())[:50]), precision="fp32")
    before = bench.embed(None, release="all")
    foldkin.gc(bench.store, delete=True)
    assert {(s.precision, s.rows) for s in bench.shards("")} == {("fp32", 50), ("int8", 150)}
    assert bench.embed(None, release="all").equals(before)


def test_files_that_are_not_foldkins_are_left_alone(bench, two_releases):
    own = [bench.store / "vectors/mine.parquet", bench.store / "leases/flat.json"]
    for path in own:
        path.write_text("mine")
    foldkin.gc(bench.store, drop=["old", "new"], delete=True)
    assert {path for path in bench.contents() if path.parent.name not in HISTORY} == set(own)


def test_an_unknown_release_stops_it_before_any_change(bench, two_releases):
    before = bench.contents()
    with pytest.raises(foldkin.InputError, match="no release 'odl'"):
        foldkin.gc(bench.store, drop=["new", "odl"], delete=True)
    assert bench.contents() == before


def test_a_running_job_keeps_its_release_and_its_files(bench, two_releases):
    running = Store(bench.store)
    with LeaseHolder(running, "new"):
        uncommitted = running.files.write("digests", b"not committed yet")
        with pytest.raises(foldkin.InputError, match="running on the release 'new'"):
            foldkin.gc(bench.store, drop="new", delete=True)
        foldkin.gc(bench.store, drop="old", delete=True)
        for file in (uncommitted, *running.catalog.files()):
            running.files.read(file)
    foldkin.gc(bench.store, delete=True)
    assert not bench.path(uncommitted).exists()
    assert not any(bench.path(shard.data).exists() for shard in running.catalog.shards.values())


def test_an_expired_lease_protects_nothing(bench, two_releases, monkeypatch):
    monkeypatch.setattr("foldkin.store.leases.LIFETIME_SECONDS", -1)
    killed = Store(bench.store)
    with LeaseHolder(killed, "old"):
        orphan = killed.files.write("digests", b"never committed")
        foldkin.gc(bench.store, drop="old", delete=True)
        assert not bench.path(orphan).exists()
        assert not list(bench.store.glob("leases/*"))


def test_a_release_that_arrives_during_gc_keeps_the_rows_that_it_reuses(bench, monkeypatch):
    bench.embed(bench.domains, release="old")
    write = compaction.Rewrite.write

    def write_after_another_run(rewrite, files):
        bench.embed(dict(list(bench.domains.items())[:50]), release="late")
        return write(rewrite, files)

    monkeypatch.setattr(compaction.Rewrite, "write", write_after_another_run)
    foldkin.gc(bench.store, drop="old", delete=True)
    assert foldkin.verify(bench.store).is_empty()
    assert len(bench.model.embedded()) == 200


def test_gc_in_the_midst_of_a_run_costs_it_nothing(bench):
    class Tidying(StandIn):
        def embed(self, sequences, **options):
            foldkin.gc(bench.store, delete=True)
            return super().embed(sequences, **options)

    table = bench.annotate(bench.domains, model=Tidying(log=bench.model.log))
    assert bench.model.embedded() == list(bench.domains.values())
    assert table["superfamily"].equals(bench.annotate(bench.domains, store=None)["superfamily"])


def test_a_store_within_the_store_is_left_alone(bench):
    bench.embed(bench.domains, release="outer")
    for name in ("vectors", "releases/inner", "calls"):
        bench.embed({"a": "MKVL"}, store=bench.store / name)
    foldkin.gc(bench.store, drop="outer", delete=True)
    for name in ("vectors", "releases/inner", "calls"):
        assert foldkin.verify(bench.store / name).is_empty()


def test_an_update_that_is_still_reading_keeps_the_rows_that_it_will_reuse(bench):
    bench.embed(bench.domains, release="old")

    def slow_input():
        foldkin.gc(bench.store, drop="old", delete=True)
        yield write_fasta(bench.folder / "new.fasta", bench.domains | {"new": "MKVL"})

    bench.embed(slow_input(), release="new")
    assert bench.summary["embedded"] == 1


def test_an_abandoned_job_can_be_forgotten(bench):
    class Cancelled(StandIn):
        def embed(self, sequences, **options):
            raise KeyboardInterrupt

    bench.embed(bench.domains, release="v1")
    with pytest.raises(KeyboardInterrupt):
        bench.embed(None, release="v1", model=Cancelled(seed=1))
    foldkin.gc(bench.store, delete=True)
    assert foldkin.status(bench.store)["state"].to_list() == ["complete", "stopped"]
    foldkin.gc(bench.store, forget_stopped=True, delete=True)
    assert foldkin.status(bench.store)["state"].to_list() == ["complete"]
