"""The real programs, on sequences whose relations are known by construction."""

import polars as pl
import pytest

from foldkin.homology import (
    BLAST,
    MMSEQS,
    Similarity,
    blast_best_hits,
    blast_pairs,
    mmseqs_pairs,
)
from foldkin.homology.similarity import ALIGNMENT_SCHEMA, find_pairs
from tests.homology.samples import mutate, protein, require

DOMAIN = protein(1)
RELATIVES = [
    DOMAIN,
    mutate(DOMAIN, 0.2),
    DOMAIN[30:75],  # All of the fragment aligns, though under 60% of the domain does.
    mutate(DOMAIN, 0.55),  # Below the identity asked for.
    protein(2, 80) + DOMAIN[:45],  # Under 60% of either.
    protein(3),
    "MKV",
    "MUZOBJX" * 4,
]
HALF = Similarity(identity=0.6, overlap=0.6)


def test_mmseqs_finds_every_similar_sequence_and_no_other():
    require(MMSEQS)
    # More relatives than the 300 hits at which MMseqs2 stops by default.
    sequences = RELATIVES + [mutate(DOMAIN[:50], 0.1, seed) for seed in range(310)]
    pairs = mmseqs_pairs(sequences, sequences, HALF, threads=1)
    assert list(pairs.filter(first=0)["second"]) == [0, 1, 2, *range(8, len(sequences))]
    assert list(pairs.filter(first=5)["second"]) == [5]
    assert pairs.filter(first=6).is_empty()


def test_mmseqs_finds_nothing_among_peptides_too_short_to_index():
    require(MMSEQS)
    peptides = ["GATTACA", "MKV"]
    assert mmseqs_pairs(peptides, peptides, HALF, threads=1).is_empty()


def test_blast_agrees_in_batches_and_in_a_folder_with_a_space(monkeypatch, tmp_path):
    require(BLAST)
    (folder := tmp_path / "a [b]").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    monkeypatch.setattr("foldkin.homology.similarity.MAX_COMPARISONS", len(RELATIVES))
    pairs = blast_pairs([protein(3), DOMAIN], RELATIVES, HALF, threads=1)
    assert pairs.drop("evalue").rows() == [(0, 5), (1, 0), (1, 1), (1, 2)]
    assert not list(folder.iterdir())


def test_best_hits_have_a_row_for_each_query():
    require(BLAST)
    targets = [protein(3), mutate(DOMAIN, 0.5), mutate(DOMAIN, 0.2)]
    hits = blast_best_hits(["X" * 30, DOMAIN, protein(3), protein(4)], targets, threads=1)
    assert list(hits["query"]) == [0, 1, 2, 3]
    assert list(hits["target"][:3]) == [None, 2, 0]
    assert hits["identity"][1] == pytest.approx(0.8, abs=0.03)  # The ends may be trimmed.
    assert hits["evalue"][3] > 0.01  # An unrelated query still gets a guess.


def test_the_evalue_limit_grows_with_the_database():
    limits = []

    def align(queries, targets, evalue):
        limits.append(evalue)
        yield pl.LazyFrame(schema=ALIGNMENT_SCHEMA)

    find_pairs(align, [DOMAIN], ["A" * 100] * 5000, Similarity())
    assert limits == pytest.approx([0.05, 0.001])


def test_nothing_to_search_needs_no_program(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert mmseqs_pairs([], [DOMAIN], HALF).is_empty()
    assert list(blast_best_hits([DOMAIN], [])["target"]) == [None]


@pytest.mark.parametrize(
    ("change", "is_similar"),
    [({}, True), ({"identity": 0.199}, False), ({"query_end": 59}, False)],
)
def test_a_hit_exactly_at_the_limits_counts_from_either_direction(change, is_similar):
    hit = {"query": 1, "target": 0, "identity": 20 / 100, "bits": 30, "evalue": 5}
    hit |= {"query_start": 1, "query_end": 60, "query_length": 100}
    hit |= {"target_start": 1, "target_end": 60, "target_length": 500}

    def only_backward(queries, targets, evalue):
        yield pl.LazyFrame([hit | change] if len(queries) == 2 else [], schema=ALIGNMENT_SCHEMA)

    pairs = find_pairs(only_backward, ["A"], ["C", "D"], Similarity())
    assert pairs.rows() == ([(0, 1, 5)] if is_similar else [])
