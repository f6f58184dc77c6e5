import bz2
import gzip
import io
import lzma
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xopen import xopen

from foldkin.errors import InputError
from foldkin.sequences import RECORD_SCHEMA, inputs, read_records
from tests.sequences.reading import GENE, UBIQUITIN, block_size, pairs, read, write

FASTA = f">a\n{UBIQUITIN}\n>b\nMKVL\n".encode()
RECORDS = [("a", UBIQUITIN), ("b", "MKVL")]


def zstd_compress(data):
    buffer = io.BytesIO()
    stream = xopen(buffer, "wb", format="zst", threads=0)
    stream.write(data)
    stream.close()
    return buffer.getvalue()


compressors = pytest.mark.parametrize(
    "compress",
    [gzip.compress, bz2.compress, lzma.compress, zstd_compress],
    ids=["gzip", "bzip2", "xz", "zstd"],
)


@compressors
def test_compression_is_told_by_content_and_members_are_joined(tmp_path, monkeypatch, compress):
    data = compress(FASTA[:30]) + compress(FASTA[30:]) + compress(b"")
    assert pairs(write(tmp_path / "misnamed.gz", data)) == RECORDS
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert pairs("-") == RECORDS


def test_a_file_that_a_browser_already_unpacked(tmp_path):
    assert pairs(write(tmp_path / "a.fasta.gz", FASTA)) == RECORDS


@compressors
def test_every_truncation_is_refused(tmp_path, compress):
    data = compress(FASTA)
    for size in range(6, len(data)):
        with pytest.raises(InputError, match="truncated"):
            read(write(tmp_path / "cut", data[:size]))


@compressors
def test_a_damaged_stream_is_refused(tmp_path, compress):
    data = compress(FASTA * 100)
    with pytest.raises(InputError, match="damaged"):
        read(write(tmp_path / "damaged", data[:10] + b"\xff" * 20 + data[30:]))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf \n\n", "empty"),
        (gzip.compress(b""), "empty"),
        (f">gene\n{GENE}\n", "DNA or RNA"),
        (f">rna\n{GENE.replace('T', 'U').lower()}nnry\n", "DNA or RNA"),
        (">primer\nACGTTGCA\n", "DNA or RNA"),
        ("@read\nMKVL\n+\n>III\n", "FASTQ"),
        (b"%PDF-1.7\n%\xe2\xe3\n>>\nendobj\n", "PDF"),
        (FASTA.decode().encode("utf-16"), "UTF-16"),
        (FASTA.decode().encode("utf-16-le"), "UTF-16"),
        (FASTA.decode().encode("utf-16-be"), "UTF-16"),
        (b"PK\x03\x04\x14\x00\n>a\n", "zip"),
        (b"a.fa".ljust(257, b"\0") + b"ustar\0\n>a\n", "tar archive"),
        (b"\x89HDF\r\n\x1a\n\x00\x00", "binary"),
        ("<!DOCTYPE html\n><body>Not found", "HTML"),
        ("{\\rtf1\n>a\\\nMKVL}", "RTF"),
        (">P1;CRAB\nALPHA CRYSTALLIN\nMKVL*\n", "PIR"),
        ("LOCUS       NP_000509\n", "GenBank"),
        (f"{UBIQUITIN}\n>b\nMKVL\n", "line 1: found a sequence above the first header"),
        (UBIQUITIN, "Put a line such as '>name'"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isalpha() else "",
)
def test_other_content_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError) as caught:
        read(write(tmp_path / "input.fa", content))
    name, message = str(caught.value).split("input.fa")
    assert name == f"{tmp_path}/"
    assert cause in message


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(
    start=st.sampled_from([b"", b">", b"# STOCKHOLM 1.0\n"]),
    parts=st.lists(
        st.binary(max_size=4)
        | st.sampled_from([b"\n", b">", b"\n//\n", b"\n#=GS a AC", b"\n#=GF AC", b" ", b"MKVL"])
        | st.characters(codec="utf-8").map(str.encode),
        max_size=20,
    ),
)
def test_any_bytes_give_records_or_an_input_error(tmp_path_factory, start, parts):
    path = write(tmp_path_factory.getbasetemp() / "fuzz", start + b"".join(parts))
    try:
        records = read(path)
    except InputError:
        return
    assert records.schema == RECORD_SCHEMA
    assert records["sequence"].str.contains("^[A-Z]+$").all()
    assert (records["digest"].is_not_null() == (records["status"] == "ok")).all()


def test_mustard_is_not_a_tar_archive(tmp_path):
    assert pairs(write(tmp_path / "a.fa", ">a".ljust(256) + "mustard\nMKVL\n")) == [("a", "MKVL")]


def test_a_compressed_download(tmp_path):
    write(tmp_path / "a.gz", gzip.compress(FASTA))
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a.gz"
        records = read(f"{url}?token=secret")
    assert records.select("id", "sequence", "source").rows() == [(*row, url) for row in RECORDS]


def test_a_folder_gives_its_sequence_files_and_names_the_rest(tmp_path, caplog):
    write(tmp_path / "1.fasta.gz", gzip.compress(b"Title\n>one\nMK\n"))
    write(tmp_path / "2.txt", f"Title\n>two\n{UBIQUITIN}\n")
    write(tmp_path / "3", "Title\n# STOCKHOLM 1.0\nthree WY\n//\n")
    others = {
        "README.md": "> Quoted\ntext\n",
        "notes.txt": "He wrote:\n> Hello\nThanks\n",
        "1.fasta.fai": "one\t2\t5\t2\t3\n",
        "done": "",
    }
    for name, content in others.items():
        write(tmp_path / name, content)
    assert pairs(tmp_path) == [("one", "MK"), ("two", UBIQUITIN), ("three", "WY")]
    assert len(caplog.records) == len(others)
    assert all(f"Skipped {tmp_path / name}:" in caplog.text for name in others)


def test_a_broken_sequence_file_in_a_folder_is_an_error(tmp_path):
    write(tmp_path / "a.fa", FASTA)
    write(tmp_path / "b.fa", "")
    with pytest.raises(InputError, match=r"b\.fa is empty"):
        read(tmp_path)


def test_inputs_without_sequences_are_refused(tmp_path):
    write(tmp_path / "notes.txt", "nothing\n")
    for nothing, cause in [(tmp_path, "no FASTA"), ([], "No input"), ({}, "no sequences")]:
        with pytest.raises(InputError, match=cause):
            read(nothing)


def test_mappings_are_checked_like_files():
    records = read({"sp|P12345|A note": UBIQUITIN, "b": "MK\0L", "c": "", "": "MK", "d": "WY"})
    assert records["sequence"].to_list() == [UBIQUITIN, None, None, None, "WY"]
    first = records.select("id", "description", "accession", "source", "line").row(0)
    assert first == ("sp|P12345|A", "note", "P12345", "<mapping>", 1)
    with pytest.raises(InputError, match="DNA or RNA"):
        read({"gene": GENE})
    with pytest.raises(InputError, match=r"Item 2 .* NoneType"):
        read({"a": "MKVL", "b": None})


@pytest.mark.parametrize("block", [300, 100_000])
def test_batches_are_even_and_keep_input_order(tmp_path, monkeypatch, block):
    monkeypatch.setattr(inputs, "BATCH_BYTES", 1750)  # Ten of these records.
    files = {"large": range(25), "small": range(25, 27), "last": range(27, 40)}
    paths = [
        write(tmp_path / name, "".join(f">{n:02}\n{UBIQUITIN}\n" for n in numbers))
        for name, numbers in files.items()
    ]
    with block_size(block):
        batches = list(read_records(paths))
    assert [batch.height for batch in batches] == [10] * 4
    assert pl.concat(batches).select("id", "source").rows() == [
        (f"{n:02}", str(tmp_path / name)) for name, numbers in files.items() for n in numbers
    ]


def test_the_example_is_clean():
    records = read(Path(__file__).parents[2] / "examples" / "domains.fasta")
    assert (records["status"] == "ok").all()
    assert records["description"].str.contains(r"^\d(\.\d+){3} \w").all()
