import hashlib
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import polars as pl
import pytest

import foldkin
from foldkin.cache import cache_folder
from foldkin.store import Store
from tests.stand_in import StandIn, random_domains, write_fasta
from tests.workbench import as_stored

pytestmark = pytest.mark.usefixtures("small_shards")


def counts(summary):
    return [summary[key] for key in ("records", "rejected", "unique", "embedded", "reused")]


def test_every_record_has_one_row_in_input_order(bench):
    path = bench.folder / "in.fasta"
    path.write_text(">b\nMKVL\n>bad\nMK*VL\n>a\nmk-vl*\n>b\nMKVL\n>empty\n>c\nWWPE\n")
    table = bench.embed(path)
    assert table.columns[:3] == ["id", "embedding", "status"]
    assert table["id"].to_list() == ["b", "bad", "a", "b", "empty", "c"]
    assert (table["status"] == "ok").to_list() == [True, False, True, True, False, True]
    assert table["embedding"].is_null().equals(table["status"] != "ok")
    expected = as_stored(bench.model.vectors(["MKVL", "MKVL", "MKVL", "WWPE"], 4))
    np.testing.assert_array_equal(table["embedding"].drop_nulls().to_numpy(), expected)
    assert counts(bench.summary) == [6, 2, 2, 2, 0]
    assert bench.model.embedded() == ["MKVL", "WWPE"]


def test_an_input_of_rejected_records_alone_still_gets_its_rows(bench):
    table = bench.embed({"a": "MK*VL", "b": ""})
    assert table["embedding"].null_count() == 2
    assert bench.annotate({"a": "MK*VL"})["accepted"].to_list() == [False]


def test_a_sequence_is_embedded_once_whatever_its_id_and_place(bench):
    bench.embed(bench.domains, release="one")
    order = np.random.default_rng(0).permutation(list(bench.domains))
    later = {f"new-{name}": bench.domains[name] for name in order} | {"d0": "MEDITED"}
    table = bench.embed(later, release="two")
    assert counts(bench.summary) == [201, 0, 201, 1, 200]
    assert bench.model.embedded() == [*bench.domains.values(), "MEDITED"]
    expected = as_stored(bench.model.vectors(later.values(), 4))
    np.testing.assert_array_equal(table["embedding"].to_numpy(), expected)


def test_layers_are_stored_apart_and_joined_in_the_order_asked(bench):
    bench.embed(bench.domains, layers=[1])
    bench.embed(dict(reversed(bench.domains.items())), layers=[1, 3])
    assert sum(shard.rows for shard in bench.shards("vectors")) == 400
    table = bench.embed(bench.domains | {"bad": "*"}, layers=[3, 1])
    assert bench.summary["embedded"] == 0
    expected = np.hstack([bench.model.vectors(bench.domains.values(), n) for n in (3, 1)])
    np.testing.assert_array_equal(table["embedding"][:-1].to_numpy(), as_stored(expected))
    assert table["embedding"][-1] is None


def test_other_weights_or_pooling_never_reuse_vectors(bench):
    bench.embed(bench.domains)
    for options in ({"model": StandIn(seed=1)}, {"pooling": "eos"}):
        bench.embed(bench.domains, **options)
        assert bench.summary["embedded"] == 200


def test_a_named_precision_never_reuses_narrower_vectors(bench):
    model = bench.model_with(auto="int8")
    seen = []
    for precision in ("auto", "int8", "fp32", "auto", "int8"):
        bench.embed(bench.domains, model=model, precision=precision)
        seen.append((bench.summary["embedded"], *bench.summary["precisions"]))
    assert seen == [(200, "int8"), (0, "int8"), (200, "fp32"), (0, "fp32"), (0, "fp32")]


def test_vectors_beyond_fp16_are_stored_wider(bench):
    # At this scale some shards overflow fp16 and some do not.
    model = bench.model_with(scale=20_000)
    table = bench.embed(bench.domains, model=model)
    kinds = {
        pl.read_parquet(bench.path(s.data))["embedding"].dtype for s in bench.shards("vectors")
    }
    assert {kind.inner for kind in kinds} == {pl.Float16, pl.Float32}
    expected = model.vectors(bench.domains.values(), 4)
    np.testing.assert_allclose(table["embedding"].to_numpy(), expected, rtol=2**-11)
    foldkin.gc(bench.store, delete=True)
    assert bench.embed(bench.domains, model=model).equals(table)


def test_shards_are_plain_parquet_keyed_by_sha256(bench):
    bench.embed(bench.domains)
    sequence = bench.domains["d7"]
    (row,) = duckdb.execute(
        f"select embedding from '{bench.store}/vectors/*/layer-4/*.parquet' where digest = ?",
        [hashlib.sha256(sequence.encode()).digest()[:16]],
    ).fetchall()
    np.testing.assert_array_equal(row[0], as_stored(bench.model.vectors([sequence], 4))[0])


def test_one_id_with_two_sequences_is_refused_before_any_work(bench):
    first = write_fasta(bench.folder / "first.fasta", bench.domains)
    second = write_fasta(bench.folder / "second.fasta", {"x": "MKV", "d1": "MKVLW"})
    with pytest.raises(
        foldkin.InputError, match=r"'d1'.*first.fasta line 3 and .*second.fasta line 3"
    ):
        bench.embed([first, second])
    assert not bench.store.exists()


def test_a_release_name_is_refused_for_other_input(bench):
    bench.embed(bench.domains, release="v1")
    before = bench.contents()
    for other in (bench.domains | {"d0": "MEDITED"}, {"renamed": bench.domains["d0"]}):
        with pytest.raises(foldkin.InputError, match="'v1' already holds other input"):
            bench.embed(other, release="v1")
    assert bench.contents() == before


def test_the_same_records_saved_another_way_are_the_same_release(bench):
    path = write_fasta(bench.folder / "in.fasta", bench.domains)
    bench.embed(path, release="v1")
    other = bench.folder / "other.fa"
    other.write_bytes(path.read_bytes().lower().replace(b"\n", b"\r\n\r\n"))
    before = bench.contents()
    bench.embed(other, release="v1")
    assert bench.contents() == before


def test_a_stored_release_needs_no_input_and_no_model(bench):
    first = bench.embed(bench.domains, release="v1", layers=[2])
    assert foldkin.embed(store=bench.store, release="v1").equals(first)
    bench.embed(None, release="v1", model=StandIn(seed=1))
    assert bench.summary["embedded"] == 200
    with pytest.raises(foldkin.InputError, match="Give --model or --classifier"):
        foldkin.embed(store=bench.store, release="v1")
    with pytest.raises(foldkin.InputError, match=r"no release 'v2'\. Its releases: v1"):
        foldkin.embed(store=bench.store, release="v2")


class Interrupted(StandIn):
    def embed(self, sequences, **options):
        if len(self.embedded()) >= 100:
            raise KeyboardInterrupt
        return super().embed(sequences, **options)


@pytest.mark.parametrize("with_store", [True, False])
def test_an_interrupted_run_resumes(bench, with_store):
    store = bench.store if with_store else None
    output = bench.folder / "vectors.parquet"
    with pytest.raises(KeyboardInterrupt):
        bench.embed(
            bench.domains, model=Interrupted(log=bench.model.log), store=store, output=output
        )
    assert not output.exists()
    bench.embed(bench.domains, store=store, output=output)
    assert bench.summary["reused"] >= 100
    assert bench.model.embedded() == list(bench.domains.values())
    assert pl.read_parquet(output)["id"].to_list() == list(bench.domains)
    assert not [path for path in cache_folder().glob("runs/*") if path.is_dir()]


def test_a_sequence_that_always_fails_is_reported_and_the_rest_finishes(bench):
    domains = bench.domains | {"again": bench.domains["d50"]}
    table = bench.embed(domains, model=bench.model_with(raises_on=domains["d50"]))
    failed = table.filter(pl.col("status") != "ok")
    assert failed["id"].to_list() == ["d50", "again"]
    assert failed["status"].str.contains("^failed: .*cannot embed").all()
    assert table["embedding"].null_count() == 2
    assert (bench.summary["failed"], bench.summary["embedded"]) == (1, 199)
    assert foldkin.status(bench.store)["state"].to_list() == ["has failures"]
    assert bench.embed(domains)["embedding"].null_count() == 0
    assert bench.summary["embedded"] == 1


def test_a_rerun_with_only_failing_sequences_left_still_gives_its_table(bench):
    poison = set(list(bench.domains.values())[20::15])

    class Picky(StandIn):
        def embed(self, sequences, **options):
            if poison.intersection(sequences):
                raise RuntimeError("not this one")
            return super().embed(sequences, **options)

    for _ in range(2):
        assert bench.embed(bench.domains, model=Picky())["embedding"].null_count() == 12


def test_a_run_in_which_everything_fails_is_an_error(bench):
    with pytest.raises(foldkin.RunError, match="cannot embed"):
        bench.embed({"a": "MKV"}, model=bench.model_with(raises_on="MKV"))


def test_runs_that_share_a_store_do_no_harm(bench):
    model = StandIn(residues_per_second=100_000)
    inputs = [bench.domains, bench.domains, bench.domains | random_domains(50, 1, prefix="e")]
    with ThreadPoolExecutor() as pool:
        tables = list(pool.map(lambda d: foldkin.embed(d, model=model, store=bench.store), inputs))
    for domains, table in zip(inputs, tables, strict=True):
        expected = as_stored(model.vectors(domains.values(), 4))
        np.testing.assert_array_equal(table["embedding"].to_numpy(), expected)
    catalog = Store(bench.store).catalog
    assert (len(catalog.spaces), len(catalog.releases)) == (1, 2)
    assert foldkin.verify(bench.store).is_empty()
    foldkin.gc(bench.store, delete=True)
    assert sum(shard.rows for shard in bench.shards("vectors")) == 250


def test_long_sequences_are_flagged(bench):
    table = bench.embed({"whole": "W" * 1022, "long": "W" * 1023})
    assert table["windowed"].to_list() == [False, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layers": [5]}, "layers 1 to 4"),
        ({"layers": [0]}, "layers 1 to 4"),
        ({"layers": [2, 2]}, "each layer once"),
        ({"pooling": "max"}, "--pooling must be one of"),
        ({"precision": "int4"}, "--precision must be one of"),
        ({"store": None, "release": "v1"}, "Give --store too"),
        ({"output": "vectors.xlsx"}, "xlsx"),
        ({"workers": 0}, "--workers"),
    ],
)
def test_bad_options_are_refused_before_anything_is_stored(bench, options, message):
    with pytest.raises(foldkin.InputError, match=message):
        bench.embed(bench.domains, **options)
    assert not bench.contents()


def test_an_output_never_replaces_an_input_or_another_output(bench):
    first, second = (write_fasta(bench.folder / name, bench.domains) for name in ("a.fa", "b.tsv"))
    text, table = first.read_text(), bench.folder / "out.tsv"
    for options in ({"summary": first}, {"output": second}, {"output": table, "summary": table}):
        with pytest.raises(foldkin.InputError, match=r"writ\w+ over"):
            bench.embed(second, **options)
    assert first.read_text() == second.read_text() == text
