"""Published files, read by foldkin and by Biopython."""

import csv

import pytest
from Bio import SeqIO
from xopen import xopen

from foldkin.errors import InputError
from foldkin.sequences import read_labels
from tests.sequences.reading import pairs, read

RELEASES = "formats/pfam/releases"


@pytest.mark.parametrize(
    ("name", "format_"),
    [
        ("formats/fasta/biopython_aster.pro", "fasta"),
        ("formats/fasta/biopython_aster_blast.pro", "fasta-blast"),
        ("formats/fasta/biopython_aster_pearson.pro", "fasta-pearson"),
        ("formats/fasta/biopython_flowers.pro.gz", "fasta"),
        ("formats/fasta/easel_fasta", "fasta"),
        ("formats/fasta/test_proteins_redundant.fasta", "fasta"),
        ("formats/domtblout/938293.PRJEB85.HG003687.faa", "fasta"),
        ("formats/interpro/test.faa", "fasta"),
        ("formats/uniprot/multi_ex.fasta", "fasta"),
        ("families/kinase.fa", "fasta"),
        ("cath/train.fasta", "fasta"),
        ("formats/stockholm/cath1.sth", "stockholm"),
        ("formats/stockholm/funny.sth", "stockholm"),
        ("formats/stockholm/pfam8.seed.txt", "stockholm"),
        (f"{RELEASES}/pfam_32.0.seed", "stockholm"),
        (f"{RELEASES}/v2.2_PF12464.stockholm.gz", "stockholm"),
    ],
)
def test_records_agree_with_biopython(shared_data, name, format_):
    with xopen(shared_data / name, threads=0) as stream:
        expected = [
            (record.id, str(record.seq).upper().replace("-", "").replace(".", "").rstrip("*"))
            for record in SeqIO.parse(stream, format_)
        ]
    assert pairs(shared_data / name) == expected


def test_accessions_agree_with_biopython(shared_data):
    path = shared_data / RELEASES / "pfam_32.0.seed"
    expected = [record.annotations["accession"] for record in SeqIO.parse(path, "stockholm")]
    assert read(path)["accession"].to_list() == expected


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("pfam_29.0.seed", "pfam_32.0.seed", (908, 797, 908, 797, 185)),
        (
            "v2.2_PF12464.stockholm.gz",
            "v2.4.0_PF12464.stockholm.gz",
            (2634, 4388, 2494, 4164, 1805),
        ),
    ],
)
def test_release_pairs_have_their_known_counts(shared_data, old, new, counts):
    before, after = (read(shared_data / RELEASES / name)["digest"] for name in (old, new))
    added = set(after) - set(before)
    assert (len(before), len(after), before.n_unique(), after.n_unique(), len(added)) == counts


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("fasta/biopython_lupine.nu", "DNA or RNA"),
        ("fasta/biopython_dups.fasta", "DNA or RNA"),
        ("hmm/pfam_a.hmm", "profile HMM"),
        ("hmm/pfam_a.dat", "no sequences"),
        ("interpro/test.faa.tsv", "no line that starts with '>'"),
    ],
)
def test_other_files_are_refused(shared_data, name, cause):
    with pytest.raises(InputError, match=cause):
        read(shared_data / "formats" / name)


@pytest.mark.parametrize(
    ("name", "id_", "label"),
    [
        ("families/kinase_labels.csv", "accession", "label"),
        ("families/phosphatase_labels.csv", "accession", "label"),
        ("families/radicalsam_labels.csv", "accession", "label"),
        ("prott5/3FTx.csv", "identifier", "group"),
    ],
)
def test_label_tables(shared_data, name, id_, label):
    with (shared_data / name).open() as stream:
        expected = {row[id_]: row[label] for row in csv.DictReader(stream) if row[label]}
    assert read_labels(shared_data / name) == expected
