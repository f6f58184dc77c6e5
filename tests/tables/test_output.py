"""Tables are read back with programs other than the one that wrote them."""

import csv
import io
import subprocess
import sys

import duckdb
import h5py
import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest

from foldkin.errors import InputError, StorageError
from foldkin.storage import open_folder
from foldkin.tables import check_table_output, parquet, text, write_table

SUFFIXES = [".tsv", ".csv", ".parquet", ".h5"]
IDS = [
    *["A/B", "A", "A", "P1.2/3-9", "P1_2_3-9", "007", "NA", "1e5", ".", "..", "/", "#1", "a\\b"],
    *['"a', 'a"b', '"a"', "it's", "f(x):1,2", "<b>", "protéine", "=1+1", "'=1+1", "-2", "@a", "+a"],
]
REJECTED = [0, 9, 10]
MATRIX = np.random.default_rng(0).normal(size=(len(IDS), 4)).astype(np.float32)
MATRIX[1] = [1e-30, -3e38, 0, 1]
VECTORS = [None if row in REJECTED else vector.tolist() for row, vector in enumerate(MATRIX)]


@pytest.fixture
def batches(monkeypatch):
    """Uneven and empty batches, whose null vectors have numbers beneath them."""
    monkeypatch.setattr(parquet, "_ROW_GROUP_BYTES", 300)
    monkeypatch.setattr(text, "_VALUES_PER_SLICE", 30)
    kept = ~pl.int_range(pl.len()).is_in(REJECTED)
    table = pl.DataFrame({"id": IDS, "embedding": MATRIX}).with_columns(
        embedding=pl.when(kept).then("embedding"),
        status=pl.when(kept).then(pl.lit("ok")).otherwise(pl.lit("no\tsequence")),
        embedding_4=pl.when(kept).then("embedding"),
        length=pl.when(kept).then(pl.lit(7, pl.UInt32)),
        windowed=pl.when(kept).then(False),
    )
    return iter([table[:0], table[:1], table[1:12], table[:0], table[12:]])


def read_rows(path, delimiter):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def parse_vector(cell):
    return np.array(cell.split(","), np.float32).tolist() if cell else None


def many_vectors(rows=4000):
    generator = np.random.default_rng(0)
    for _ in range(rows // 500):
        vectors = generator.normal(size=(500, 320)).astype(np.float32)
        yield pl.DataFrame({"id": ["a"] * 500, "embedding": vectors})


def test_tsv_reads_back_exactly(tmp_path, batches):
    path = tmp_path / "out.TSV"
    write_table(batches, path)
    rows = read_rows(path, "\t")
    assert [row["id"] for row in rows] == IDS
    assert [parse_vector(row["embedding"]) for row in rows] == VECTORS
    assert rows[0]["status"] == "no\tsequence"
    assert pl.read_csv(path, separator="\t", infer_schema=False)["id"].to_list() == IDS


def test_booleans_are_words_and_nulls_are_empty(capfd):
    table = pl.DataFrame({"id": ["a", "b", "c"], "ok": [True, False, None], "x": ["", None, "y"]})
    write_table([table], None)
    assert capfd.readouterr().out == "id\tok\tx\na\ttrue\t\nb\tfalse\t\nc\t\ty\n"


def test_csv_holds_no_formulas_and_keeps_ids_distinct(tmp_path, batches):
    write_table(batches, tmp_path / "out.csv")
    rows = read_rows(tmp_path / "out.csv", ",")
    assert [row["id"] for row in rows] == [*IDS[:-5], "'=1+1", "''=1+1", "'-2", "'@a", "'+a"]
    assert [parse_vector(row["embedding"]) for row in rows] == VECTORS


def test_csv_guards_every_kind_of_text_and_no_number(tmp_path):
    schema = {"a": pl.Categorical, "b": pl.Enum(["=b"]), "c": pl.Float32}
    write_table([pl.DataFrame([["=a"], ["=b"], [-0.5]], schema)], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "a,b,c\n'=a,'=b,-0.5\n"


def test_parquet_reads_in_polars_pyarrow_and_duckdb(tmp_path, batches):
    path = tmp_path / "out.parquet"
    write_table(batches, path)
    expected = list(zip(IDS, VECTORS, strict=True))
    assert pl.read_parquet(path, columns=["id", "embedding"]).rows() == expected
    assert duckdb.read_parquet(str(path)).select("id, embedding").fetchall() == expected
    assert pq.read_table(path)["embedding_4"].to_pylist() == VECTORS
    assert pq.read_metadata(path).num_row_groups > 1


def test_hdf5_has_a_row_for_each_record(tmp_path, batches):
    write_table(batches, tmp_path / "out.h5")
    expected = MATRIX.copy()
    expected[REJECTED] = np.nan
    with h5py.File(tmp_path / "out.h5") as file:
        assert list(file) == ["id", "embedding", "status", "embedding_4", "length", "windowed"]
        assert file["id"].asstr()[:].tolist() == IDS
        np.testing.assert_array_equal(file["embedding"][:], expected, strict=True)
        assert file["status"].asstr()[:2].tolist() == ["no\tsequence", "ok"]
        assert file["length"][:2].tolist() == [0, 7]


def test_a_table_of_no_rows_keeps_its_columns(tmp_path):
    empty = pl.DataFrame(schema={"id": pl.String, "embedding": pl.Array(pl.Float32, 3)})
    for suffix in SUFFIXES:
        write_table([empty], tmp_path / f"out{suffix}")
    assert (tmp_path / "out.tsv").read_text() == "id\tembedding\n"
    assert pq.read_table(tmp_path / "out.parquet").shape == (0, 2)
    with h5py.File(tmp_path / "out.h5") as file:
        assert file["embedding"].shape == (0, 3)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_s3_gets_the_same_table(tmp_path, bucket, batches, suffix):
    batches = list(batches)
    write_table(batches, tmp_path / f"out{suffix}")
    write_table(batches, f"{bucket}/out{suffix}")
    uploaded = open_folder(bucket).read(f"out{suffix}")
    if suffix == ".h5":
        with h5py.File(io.BytesIO(uploaded)) as file:
            assert file["id"].asstr()[:].tolist() == IDS
    else:
        assert uploaded == (tmp_path / f"out{suffix}").read_bytes()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_failed_run_leaves_no_table(tmp_path, batches, suffix):
    def failing():
        yield from batches
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_table(failing(), tmp_path / f"out{suffix}")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_full_disk_is_named(megabyte_disk, suffix):
    with pytest.raises(StorageError, match=f"out{suffix}: .*disk is full"):
        write_table(many_vectors(), megabyte_disk / f"out{suffix}")
    assert list(megabyte_disk.iterdir()) == []


@pytest.mark.parametrize("output", [None, "/dev/stdout"])
def test_a_closed_pipe_ends_quietly(output):
    script = (
        "import itertools, polars; from foldkin.tables import write_table\n"
        f"write_table(itertools.repeat(polars.DataFrame(dict(id=['a']))), {output!r})"
    )
    shell = ["bash", "-o", "pipefail", "-c", '"$0" -c "$1" | head -2', sys.executable, script]
    run = subprocess.run(shell, capture_output=True)
    assert (run.returncode, run.stdout, run.stderr) == (0, b"id\na\n", b"")


def test_a_broken_pipe_elsewhere_is_not_taken_for_success(batches, capfd):
    def failing():
        yield from batches
        raise BrokenPipeError

    with pytest.raises(BrokenPipeError):
        write_table(failing(), None)


def test_outputs_are_checked_before_any_work(tmp_path):
    for name in ("out.xlsx", "out", "out.tsv.gz", "out.h5"):
        with pytest.raises(InputError, match=r"one of \.tsv, \.csv, \.parquet, found"):
            check_table_output(tmp_path / name)
    with pytest.raises(InputError, match="does not exist"):
        check_table_output(tmp_path / "absent/out.tsv")
    for output in (None, "-", "/dev/null", tmp_path / "out.h5"):
        check_table_output(output, vectors=True)
    assert list(tmp_path.iterdir()) == []
