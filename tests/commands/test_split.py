"""One split by the real programs, checked by separate searches, and the rules on a made-up world.

MMseqs2 takes seconds to start, so in that world a sequence's first residues name its cluster.
"""

import os
import subprocess
from collections import Counter, defaultdict

import polars as pl
import pytest
from typer.testing import CliRunner

import foldkin
from foldkin.cli import app
from foldkin.errors import InputError
from foldkin.homology import BLAST, MMSEQS, PAIR_SCHEMA, Package
from foldkin.sequences import read_records
from foldkin.splitting import SETS
from foldkin.training import read_labelled
from tests.homology.samples import mutate, protein, require
from tests.storage.fixtures import bucket, minio_endpoint  # noqa: F401

KEY = 8
# Clusters in each label. Every cluster has two sequences.
WORLD = {"big": 30, "mid": 20, **{f"few{n}": 4 for n in range(8)}}
WORLD |= {f"lone{n}": 1 for n in range(40)}


def write_fasta(path, records):
    path.write_text("".join(f">{header}\n{sequence}\n" for header, sequence in records))
    return path


def world_records():
    clusters = [label for label, count in WORLD.items() for _ in range(count)]
    return [
        (f"c{n}{member} {label}", protein(n, KEY) + protein([n, ord(member)], 20))
        for n, label in enumerate(clusters)
        for member in "ab"
    ]


def pairs_by(key):
    def find(first, second, similarity, *, threads):
        places = defaultdict(list)
        for n, sequence in enumerate(second):
            places[key(sequence)].append(n)
        rows = [(n, m, 0) for n, s in enumerate(first) if len(s) > KEY for m in places[key(s)]]
        return pl.DataFrame(rows, schema=PAIR_SCHEMA, orient="row")

    return find


@pytest.fixture
def world(monkeypatch, tmp_path):
    def cluster(sequences, similarity, *, threads):
        firsts = {}
        numbers = [firsts.setdefault(s[:KEY], n) for n, s in enumerate(sequences)]
        return pl.DataFrame({"representative": numbers})

    monkeypatch.setattr(Package, "check", lambda _: None)
    monkeypatch.setattr("foldkin.splitting.protocol.cluster", cluster)
    monkeypatch.setattr("foldkin.splitting.protocol.mmseqs_pairs", pairs_by(lambda s: s[:KEY]))
    monkeypatch.setattr("foldkin.splitting.protocol.blast_pairs", pairs_by(lambda s: s[-2:]))
    return write_fasta(tmp_path / "world.fasta", world_records())


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def labels_of(rows, *sets, column="label"):
    return Counter(rows.filter(pl.col("set").is_in(sets))[column])


def test_real_sets_are_remote_by_separate_searches(shared_data, tmp_path):
    require(MMSEQS, BLAST)
    cath = pl.concat(read_records(shared_data / "cath" / "train.fasta")).filter(
        pl.len().over("description").is_between(3, 30), pl.col("length") < 150
    )
    records = cath.sort("description", "id").head(160).select("id", "description", "sequence")
    # Ids that the programs would misread, and fragments and close copies under other labels.
    labels = records["description"].unique(maintain_order=True)
    written = [(f"sp|{id_}|$(x);é {label}", sequence) for id_, label, sequence in records.rows()]
    for n, sequence in enumerate(records["sequence"][::8]):
        written.append((f"copy{n} {labels[n % 5]}", mutate(sequence, 0.3)))
        written.append((f"part{n} {labels[n % 7]}", sequence[: len(sequence) // 2]))
    source, output = write_fasta(tmp_path / "in.fasta", written), tmp_path / "out"
    rows = foldkin.split(source, output=output, queries=20, withhold=0.2, blast=True, threads=1)
    assert list(rows["id"]) == [header.split()[0] for header, _ in written]

    sets = {name: pl.concat(read_records(output / f"{name}.fasta")) for name in SETS}
    assert min(sets["val"].height, sets["test"].height) >= 10
    held_out = [s for name in SETS[1:] for s in sets[name]["sequence"]]
    trained = list(sets["train"]["sequence"])
    dropped = rows["status"].str.starts_with("similar to")
    removed = [sequence for (_, sequence), gone in zip(written, dropped, strict=True) if gone]
    roles = {"query": held_out, "train": trained, "removed": removed}
    named = [(f"{role}-{n}", s) for role, members in roles.items() for n, s in enumerate(members)]
    write_fasta(tmp_path / "all", named)

    # The usual criteria, with E-values of this small database. All against all covers both ways.
    commands = [
        "mmseqs easy-search all all hits work -s 7.5 -e 1e-3 --max-seqs 10000 --threads 1 "
        "-v 1 --format-output query,target,pident,qstart,qend,qlen,tstart,tend,tlen",
        "makeblastdb -in all -dbtype prot && blastp -query all -db all -evalue 1e-3 -out hits "
        "-outfmt '6 qseqid sseqid pident qstart qend qlen sstart send slen'",
    ]
    for command in commands:
        environment = os.environ | {"BLAST_USAGE_REPORT": "false"}
        subprocess.run(command, shell=True, cwd=tmp_path, env=environment, check=True)
        partners = Counter()
        for line in (tmp_path / "hits").read_text().splitlines():
            first, second, identity, *numbers = line.split()
            q_start, q_end, q_length, t_start, t_end, t_length = map(int, numbers)
            overlap = max((q_end - q_start + 1) / q_length, (t_end - t_start + 1) / t_length)
            if first != second and float(identity) >= 20 and overlap >= 0.6:
                partners[frozenset(name.split("-")[0] for name in (first, second))] += 1
        # The search does see leaks: the sequences that were removed would have been some.
        assert {kinds for kinds in partners if "query" in kinds} == {
            frozenset({"query", "removed"})
        }


def test_the_files_match_the_table_and_train_reads_them(world, tmp_path):
    output = tmp_path / "new" / "out"
    rows = foldkin.split(world, output=output)
    assert pl.read_csv(output / "split.tsv", separator="\t", infer_schema=False).equals(rows)
    assert (rows["set"].is_not_null() == (rows["status"] == "ok")).all()
    sequences = {header.split()[0]: sequence for header, sequence in world_records()}
    for name in SETS:
        expected = [(i, label, sequences[i]) for i, label, *_ in rows.filter(set=name).rows()]
        found = pl.concat(read_records(output / f"{name}.fasta"))
        assert found.select("id", "description", "sequence").rows() == expected
    assert len(contents(output)) == 6
    validation = [output / "val.fasta", output / "val_novel.fasta"]
    domains = read_labelled(output / "train.fasta", validation, None)
    fitted, held_out = (domains.filter(is_training=kind) for kind in (True, False))
    assert fitted.height == labels_of(rows, "train").total()
    assert held_out.height == labels_of(rows, "val", "val_novel").total()


@pytest.mark.parametrize("seed", range(3))
def test_the_protocol_holds_when_every_possible_query_is_wanted(world, tmp_path, seed):
    rows = foldkin.split(world, output=tmp_path / "out", queries=1000, withhold=0.2, seed=seed)
    placed = rows.drop_nulls("set").with_columns(cluster=pl.col("id").str.head(-1))
    assert placed.filter(pl.col("set") != "train", pl.len().over("cluster") > 1).is_empty()
    for id_, status in rows.filter(pl.col("status").str.starts_with("similar"))[
        "id", "status"
    ].rows():
        assert status == f"similar to the query {id_[:-1]}{'ab'[id_.endswith('a')]}"

    train, val, test = (labels_of(rows, name) for name in SETS[:3])
    assert (train["big"], val["big"] + test["big"]) == (30, 15)
    assert all(train[label] >= WORLD.get(label, 1) for label in val + test)
    assert all(abs(val[label] - test[label]) <= 1 for label in train)
    assert not any(label.startswith("lone") for label in train)

    val_novel, test_novel = (set(labels_of(rows, name)) for name in SETS[3:])
    assert len(val_novel) == len(test_novel) == 5
    assert not val_novel & test_novel
    assert not (val_novel | test_novel) & set(labels_of(rows, *SETS[:3], column="input_label"))


def test_top_other_and_queries(world, tmp_path):
    rows = foldkin.split(world, output=tmp_path / "a", top=2, other=10, queries=3)
    assert set(labels_of(rows, "train")) == {"big", "mid", "other"}
    assert rows.filter(~pl.col("status").str.contains("keep `other`"), label="other").height == 10
    assert labels_of(rows, "val").total() == labels_of(rows, "test").total() == 3

    rows = foldkin.split(world, output=tmp_path / "b", top=2, other=0, withhold=0)
    assert set(labels_of(rows, *SETS)) == {"big", "mid"}
    assert set(contents(tmp_path / "b")) == {"train.fasta", "val.fasta", "test.fasta", "split.tsv"}

    rows = foldkin.split(world, output=tmp_path / "c", min_clusters=1, withhold=0)
    assert set(labels_of(rows, "train")) == set(WORLD)


def test_the_blast_check_removes_what_only_blast_finds(world, tmp_path):
    ends = {header.split()[0]: sequence[-2:] for header, sequence in world_records()}

    def leaks(**options):
        rows = foldkin.split(world, output=tmp_path / "out", overwrite=True, **options)
        placed = rows.drop_nulls("set").with_columns(end=pl.col("id").replace_strict(ends))
        return placed.filter(pl.col("set") != "train", pl.len().over("end") > 1).height

    assert leaks() > 0
    assert leaks(blast=True) == 0


def test_the_seed_decides_and_the_order_of_the_input_does_not(world, tmp_path):
    backwards = write_fasta(tmp_path / "backwards.fasta", world_records()[::-1])
    first = foldkin.split(world, output=tmp_path / "a")
    assert foldkin.split(backwards, output=tmp_path / "b").reverse().equals(first)
    assert not foldkin.split(world, output=tmp_path / "c", seed=1).equals(first)


def test_every_record_has_a_set_or_a_reason(world, tmp_path):
    records = world_records()
    sequence = records[0][1]
    records += [("twin", sequence), ("c0a", sequence), ("bad", "MK*VL"), ("stray", protein(900))]
    records += [("x", protein(901)), ("y", protein(901)), ("short", "MKV"), ("pool", protein(902))]
    labels = dict(header.split() for header, _ in world_records())
    labels |= {"twin": "big", "x": "big", "y": "mid", "short": "big", "pool": "Other"}
    labels = {id_: label.replace("big", "big fold") for id_, label in labels.items()}
    source = write_fasta(tmp_path / "in.fasta", records)
    rows = foldkin.split(source, output=tmp_path / "out", labels=labels, queries=1000)
    twin, repeat, bad, stray, x, y, short, pool = rows.tail(8).rows(named=True)
    assert twin["status"] == "the same sequence as c0a"
    assert repeat["status"] == "a repeat of an earlier record"
    assert "*" in bad["status"]
    assert stray["status"] == "it has no label"
    assert x["status"] == y["status"] == "its sequence has several labels"
    assert rows[-8:-2]["set"].null_count() == 6
    # A search cannot vouch for it, so it is no query.
    assert (short["set"], short["label"], short["input_label"]) == ("train", "big_fold", "big fold")
    assert pool["label"] == "other"


def test_an_earlier_split_is_replaced_only_on_request(world, tmp_path):
    output = tmp_path / "out"
    foldkin.split(world, output=output)
    (output / "notes.txt").write_text("mine")
    before = contents(output)
    with pytest.raises(InputError, match="--overwrite"):
        foldkin.split(world, output=output, seed=1)
    with pytest.raises(InputError, match="its own input"):
        foldkin.split(output / "train.fasta", output=output, overwrite=True)
    with pytest.raises(InputError, match="no label has 99"):
        foldkin.split(world, output=output, overwrite=True, min_clusters=99)
    assert contents(output) == before

    options = ["split", str(world), "-o", str(output), "--overwrite", "--withhold", "0"]
    assert CliRunner().invoke(app, options).exit_code == 0
    assert set(before) - set(contents(output)) == {"val_novel.fasta", "test_novel.fasta"}


def test_a_split_goes_to_s3(world, bucket):  # noqa: F811
    rows = foldkin.split(world, output=f"{bucket}/sets/")
    written = pl.concat(read_records(f"{bucket}/sets/test.fasta"))
    assert list(written["id"]) == list(rows.filter(set="test")["id"])
    with pytest.raises(InputError, match=r"already holds split\.tsv"):
        foldkin.split(world, output=f"{bucket}/sets")


@pytest.mark.parametrize(
    ("extra", "options", "cause"),
    [
        ("", {"identity": 20}, "--identity must be a fraction"),
        ("", {"withhold": 1}, "--withhold must be a fraction"),
        ("", {"top": 0}, "--top must be at least 1"),
        ("", {"labels": {"nobody": "x"}}, "no id of"),
        ("", {"labels": {"c0a": "a b", "c1a": "a_b"}}, "would both be 'a_b'"),
        ("", {"labels": {"c0a": "x", "c1a": "x"}}, "fewer than two sequences can be held out"),
        (">bare\nMKVL\n", {}, "expected a label after the id"),
        (">c0a big\nMKVL\n", {}, "'c0a' has two sequences"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(world, tmp_path, extra, options, cause):
    world.write_text(world.read_text() + extra)
    with pytest.raises(InputError, match=cause):
        foldkin.split(world, output=tmp_path / "out", **options)
    assert not list(tmp_path.glob("out/*"))
