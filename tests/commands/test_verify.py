import pytest

import foldkin
from foldkin.store import Store
from tests.workbench import flip_a_byte

pytestmark = pytest.mark.usefixtures("small_shards")

DAMAGE = {
    "flipped": flip_a_byte,
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:100]),
    "deleted": lambda path: path.unlink(),
}


def test_a_sound_store_is_only_read(bench):
    bench.annotate(bench.domains)
    before = bench.contents()
    assert foldkin.verify(bench.store).is_empty()
    assert bench.contents() == before


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("kind", ["vectors", "calls"])
@pytest.mark.parametrize("part", ["data", "digests"])
def test_the_next_run_makes_only_the_damaged_shard_again(bench, damage, kind, part):
    clean = bench.annotate(bench.domains)
    shard = bench.shards(kind)[3]
    DAMAGE[damage](bench.path(getattr(shard, part)))
    problems = foldkin.verify(bench.store)
    assert problems["problem"].to_list() == ["damaged", "incomplete"]
    assert problems["target"][0] == getattr(shard, part).key
    assert foldkin.status(bench.store)["state"].to_list() == ["stopped"]

    assert bench.annotate(bench.domains)["superfamily"].equals(clean["superfamily"])
    redone = (bench.summary["embedded"], bench.summary["classified"])
    assert redone == ((shard.rows, 0) if kind == "vectors" else (0, shard.rows))
    assert foldkin.verify(bench.store).is_empty()


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_run_repairs_what_it_meets_and_repeats_no_row(bench, damage):
    clean = bench.embed(bench.domains)
    late = bench.shards("vectors")[-2]
    DAMAGE[damage](bench.path(late.data))
    assert bench.embed(bench.domains).equals(clean)
    assert bench.summary["embedded"] == late.rows


def test_damaged_vectors_are_made_again_before_they_are_classified(bench):
    bench.embed(bench.domains, classifier=bench.classifier)
    shard = bench.shards("vectors")[5]
    flip_a_byte(bench.path(shard.data))
    table = bench.annotate(bench.domains)
    assert bench.summary["embedded"] == shard.rows
    assert table["superfamily"].equals(bench.annotate(bench.domains, store=None)["superfamily"])


@pytest.mark.parametrize("part", ["records", "sequences"])
def test_a_damaged_release_is_restored_from_its_input(bench, part):
    clean = bench.embed(bench.domains, release="v1")
    flip_a_byte(bench.path(getattr(Store(bench.store).release("v1").parts[0], part)))
    assert foldkin.verify(bench.store)["problem"].to_list() == ["damaged", "incomplete"]
    with pytest.raises(foldkin.RunError, match="with the release's input"):
        bench.embed(None, release="v1")
    assert bench.embed(bench.domains, release="v1").equals(clean)
    assert bench.summary["embedded"] == 0
    assert foldkin.verify(bench.store).is_empty()


def test_no_single_damaged_manifest_lets_gc_take_a_release(bench):
    clean = bench.embed(bench.domains, release="v1")
    for number in (1, 2):  # The space's and the release's.
        (bench.store / f"manifests/{number:012d}.json").write_text("")
    assert foldkin.verify(bench.store)["problem"].to_list() == ["damaged", "damaged"]
    foldkin.gc(bench.store, delete=True)
    assert bench.embed(None, release="v1").equals(clean)
    assert bench.summary["embedded"] == 0


def change_a_row_count(path):
    path.write_text(path.read_text().replace('"rows":16', '"rows":17'))


@pytest.mark.parametrize("damage", [DAMAGE["truncated"], DAMAGE["deleted"], change_a_row_count])
def test_a_damaged_manifest_costs_only_what_it_committed(bench, damage):
    clean = bench.embed(bench.domains)
    damage(bench.store / "manifests/000000000006.json")
    with pytest.raises(foldkin.RunError, match="foldkin verify"):
        bench.embed(bench.domains)
    assert foldkin.verify(bench.store)["problem"].to_list() == ["damaged", "incomplete"]
    assert bench.embed(bench.domains).equals(clean)
    assert 0 < bench.summary["embedded"] < 100


def test_a_mistyped_store_is_not_called_sound(tmp_path):
    with pytest.raises(foldkin.InputError, match="there is no store at"):
        foldkin.verify(tmp_path / "stroe")
    assert not list(tmp_path.iterdir())
