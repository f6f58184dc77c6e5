"""The bundled classifiers, with real weights on real domains."""

from pathlib import Path

import polars as pl
import pytest
from scipy import stats

import foldkin
from foldkin.classification import DEFAULT_CLASSIFIER, load_classifier
from foldkin.sequences import read_records, with_labels
from tests.classification.junk import make_junk

EXAMPLE = Path(__file__).parents[2] / "examples" / "domains.fasta"


def read_truth(*paths):
    return with_labels(pl.concat(read_records(paths)), None)


def annotate(domains):
    calls = foldkin.annotate(dict(domains.select("id", "sequence").rows()))
    return calls.with_columns(
        label=domains["label"], is_right=calls["superfamily"] == domains["label"]
    )


@pytest.mark.parametrize(
    ("name", "model", "limit"),
    [
        (DEFAULT_CLASSIFIER, "facebook/esm2_t12_35M_UR50D", 10_000_000),
        ("cath-esm2-650m", "facebook/esm2_t33_650M_UR50D", 20_000_000),
    ],
)
def test_each_is_small_and_names_its_model_and_its_data(name, model, limit):
    classifier = load_classifier(name)

    provenance = classifier.metadata.provenance
    assert len(classifier.to_bytes()) < limit
    assert (classifier.name, classifier.space.model) == (name, model)
    assert provenance.training.files == ("train.fasta",)
    assert provenance.validation.files == ("val.fasta", "val_novel.fasta")


def test_well_known_domains_are_accepted_and_right():
    calls = annotate(read_truth(EXAMPLE))

    assert calls["is_right"].all()
    assert calls["accepted"].sum() >= 11


def test_junk_made_from_the_same_domains_is_refused():
    calls = foldkin.annotate(make_junk(read_truth(EXAMPLE)["sequence"]))

    assert calls.height == 65
    assert not calls["accepted"].any()


@pytest.fixture(scope="module")
def benchmark_calls(shared_data):
    paths = (shared_data / "cath" / f"{name}.fasta" for name in ("test", "test_novel"))
    return annotate(read_truth(*paths))


def test_accuracy_on_remote_homologues(benchmark_calls):
    # Another CPU's rounding may turn a few near-ties.
    assert benchmark_calls.head(1500)["is_right"].mean() >= 0.757


@pytest.mark.parametrize(("max_error", "least"), [(0.005, 450), (0.01, 550), (0.05, 850)])
def test_errors_are_consistent_with_the_promise(benchmark_calls, max_error, least):
    accepted = benchmark_calls.filter(pl.col("expected_error") <= max_error)["is_right"]

    assert len(accepted) >= least
    test = stats.binomtest((~accepted).sum(), len(accepted), max_error, alternative="greater")
    assert test.pvalue > 0.05


def test_unsure_calls_get_a_level_that_keeps_the_promise(benchmark_calls):
    levels = benchmark_calls.filter(~pl.col("accepted")).drop_nulls("sure_label")
    errors = (~levels["label"].str.starts_with(levels["sure_label"] + ".")).sum()

    assert levels.height > 200
    assert stats.binomtest(errors, levels.height, 0.005, alternative="greater").pvalue > 0.05
