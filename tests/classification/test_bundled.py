"""The bundled classifier, with real weights on real domains."""

from pathlib import Path

import polars as pl
import pytest
from scipy import stats

import foldkin
from foldkin.classification import DEFAULT_CLASSIFIER, load_classifier
from foldkin.sequences import read_records
from tests.classification.junk import make_junk

EXAMPLE = Path(__file__).parents[2] / "examples" / "domains.fasta"


def read_truth(*paths):
    records = pl.concat(read_records(paths))
    return records.select("id", "sequence", truth=pl.col("description").str.extract(r"(\S+)"))


def annotate(domains):
    calls = foldkin.annotate(dict(domains.select("id", "sequence").rows()))
    return calls.with_columns(is_right=pl.col("superfamily") == domains["truth"])


def test_it_is_small_and_names_its_model_by_hub_id():
    classifier = load_classifier(DEFAULT_CLASSIFIER)

    assert len(classifier.to_bytes()) < 10_000_000
    assert classifier.name == DEFAULT_CLASSIFIER
    assert classifier.space.model == "facebook/esm2_t12_35M_UR50D"
    assert classifier.metadata.provenance.training.files == ("train.fasta",)


def test_well_known_domains_are_accepted_and_right():
    calls = annotate(read_truth(EXAMPLE))

    assert calls["is_right"].all()
    assert calls["accepted"].sum() >= 9


def test_junk_made_from_the_same_domains_is_refused():
    calls = foldkin.annotate(make_junk(read_truth(EXAMPLE)["sequence"]))

    assert calls.height == 65
    assert not calls["accepted"].any()


@pytest.fixture(scope="module")
def benchmark_calls(shared_data):
    paths = (shared_data / "cath" / f"{name}.fasta" for name in ("test", "test_novel"))
    return annotate(read_truth(*paths))


def test_accuracy_on_remote_homologues(benchmark_calls):
    assert benchmark_calls.head(1500)["is_right"].mean() >= 0.73


@pytest.mark.parametrize(("max_error", "least"), [(0.005, 200), (0.01, 400), (0.05, 800)])
def test_errors_are_consistent_with_the_promise(benchmark_calls, max_error, least):
    accepted = benchmark_calls.filter(pl.col("expected_error") <= max_error)["is_right"]

    assert len(accepted) >= least
    test = stats.binomtest((~accepted).sum(), len(accepted), max_error, alternative="greater")
    assert test.pvalue > 0.05
