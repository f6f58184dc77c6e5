import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats
from sklearn.metrics import f1_score

import foldkin
from foldkin import InputError, RunError
from foldkin.classification import Rule
from foldkin.evaluation import SCHEMAS
from foldkin.homology import BLAST
from tests.classification.toys import toy_classifier
from tests.homology.samples import mutate, require


def evaluate(bench, inputs, **options):
    defaults = {"classifier": bench.classifier, "model": bench.model, "store": bench.store}
    return foldkin.evaluate(inputs, **(defaults | options))


def write_labelled(path, domains, labels):
    path.write_text("".join(f">{name} {labels[name]}\n{domains[name]}\n" for name in labels))
    return path


@pytest.fixture
def labels(bench):
    """Of the ten accepted calls, seven are right, one is wrong and two are on unknown labels."""
    own = bench.classifier.labels
    accepted = [*own[:7], own[0], "2.60.40.10", "2.60.40.10"]
    refused = [own[number % 4] for number in range(22)] + ["3.40.50.300"] * 8
    return dict(zip(bench.domains, accepted + refused, strict=False))


@pytest.fixture
def fasta(bench, labels):
    return write_labelled(bench.folder / "test.fasta", bench.domains, labels)


def test_it_scores_the_calls_that_annotate_makes(bench, fasta, labels, small_shards):
    result = evaluate(bench, fasta)
    calls = bench.annotate(fasta).select("id", "superfamily", "expected_error", "accepted")
    assert bench.summary["embedded"] == 0
    assert_frame_equal(result.calls.select(calls.columns), calls)

    known = calls.with_columns(label=pl.Series(list(labels.values()))).filter(
        pl.col("label").str.starts_with("1.")
    )
    truth, guess = known["label"], known["superfamily"]
    (row,) = result.methods.to_dicts()
    assert (row["method"], row["domains"]) == ("toy", 30)
    assert row["accuracy"] == pytest.approx((truth == guess).mean())
    assert row["macro_f1"] == pytest.approx(f1_score(truth, guess, average="macro"))
    assert result.labels["f1"].to_list() == pytest.approx(f1_score(truth, guess, average=None))
    assert result.confusions["domains"].sum() == 10 + (truth != guess).sum()
    assert result.confusions.filter(pl.col("accepted") > 0).sort(pl.all()).drop(
        "domains"
    ).rows() == [
        ("1.10.8.10", "1.10.8.80", True, 1),
        ("2.60.40.10", "1.10.8.100", False, 1),
        ("2.60.40.10", "1.10.8.90", False, 1),
    ]


def test_accepted_calls_on_unknown_labels_are_errors(bench, fasta):
    result = evaluate(bench, fasta, max_error=0.02, unknown_share=0.5)
    assert result.promise["max_error"].to_list() == [0.005, 0.01, 0.02, 0.05]
    outcome = {
        "accepted": 10,
        "coverage": 10 / 40,
        "known_coverage": 8 / 30,
        "errors": 3,
        "unknown_errors": 2,
        "error": 0.3,
        "reweighted_error": (1 / 30 + 2 / 10) / (8 / 30 + 2 / 10),
    }
    row = result.promise.row(2, named=True)
    assert {name: row[name] for name in outcome} == pytest.approx(outcome)
    assert row["p_value"] == pytest.approx(stats.binom.sf(2, 10, 0.02))
    assert row["error_bound"] == bench.classifier.judge(Rule(0.02, 0.5)).error_bound
    on_curve = result.coverage.filter(pl.col("max_error") <= 0.02).select(list(outcome))
    assert on_curve.row(-1, named=True) == pytest.approx(outcome)


def test_levels_and_sizes(bench):
    names = ["1.10.8.10", "1.10.8.20", "1.10.80.10", "1.100.8.10", "2.10.8.10", "other"]
    domains = dict(list(bench.domains.items())[:6])
    prototypes = bench.model.vectors(domains.values(), 4)
    toy = toy_classifier(prototypes, space=bench.model.space(), layers=(4,), labels=names)
    labels = dict(zip(domains, ["1.10.8.10"] * 5 + ["Other"], strict=True))
    train = dict(list(bench.domains.items())[6:16])
    trained = dict(zip(train, ["1.10.8.10"] * 9 + ["other"], strict=True))

    result = evaluate(bench, domains, classifier=toy, labels=labels | trained, train=train)
    levels = [(1, 5, 0.8), (2, 5, 0.6), (3, 5, 0.4), (4, 5, 0.2)]
    assert result.levels["level", "domains", "accuracy"].rows() == levels
    assert result.methods["domains", "accuracy"].rows() == [(6, 2 / 6)]
    assert result.sizes.drop("method").rows() == [
        ("training", 1, 1, 1, 1, 1.0),
        ("training", 8, 15, 1, 5, pytest.approx(1 / 3)),
    ]
    assert len(bench.model.embedded()) == 6
    sizes = evaluate(bench, domains, classifier=toy, labels=labels).sizes
    assert sizes["size_in", "smallest"].rows() == [("domains", 1), ("domains", 4)]


def test_every_record_has_a_row_and_a_sequence_counts_once(bench, caplog):
    first, second, third, *_ = bench.domains.values()
    domains = {"a": first, "again": first, "bad": "MK?L", "b": second, "c": second, "d": third}
    labels = dict.fromkeys(["a", "again", "bad", "b"], "1.10.8.10") | {"c": "1.10.8.20"}
    result = evaluate(bench, domains, labels=labels)
    assert result.calls["id"].to_list() == list(domains)
    assert (result.calls["status"] == "ok").to_list() == [True] + [False] * 5
    assert result.methods["domains", "accuracy"].rows() == [(1, 1.0)]
    assert result.promise["reweighted_error"].is_null().all()
    assert "left out: 5" in caplog.text


def test_unknown_labels_alone_have_errors_and_no_accuracy(bench, caplog):
    result = evaluate(bench, bench.domains, labels=dict.fromkeys(bench.domains, "PF00001"))
    assert result.methods["domains", "accuracy"].rows() == [(0, None)]
    assert result.promise["accepted", "errors", "known_coverage"].row(0) == (10, 10, None)
    assert "No domain has a label" in caplog.text


def test_the_files_hold_the_tables(bench, fasta):
    details, output = bench.folder / "new" / "details", bench.folder / "methods.parquet"
    summary = bench.folder / "run.json"
    result = evaluate(bench, fasta, details=details, output=output, summary=summary, store=None)
    assert_frame_equal(pl.read_parquet(output), result.methods)
    assert {path.stem for path in details.iterdir()} == set(SCHEMAS)
    for name, schema in SCHEMAS.items():
        written = pl.read_csv(details / f"{name}.tsv", separator="\t", schema=schema)
        assert_frame_equal(written, getattr(result, name))
    assert json.loads(summary.read_text())["embedded"] == 40


def test_baselines(bench, small_shards, caplog):
    """BLAST finds each query's parent. The stand-in's vectors find only the unchanged one."""
    require(BLAST)
    train = dict(list(bench.domains.items())[:40])
    labels = {name: bench.classifier.labels[number % 10] for number, name in enumerate(train)}
    train_file = write_labelled(bench.folder / "train.fasta", train, labels)
    queries = {name: mutate(sequence, 0.1) for name, sequence in train.items()}
    queries["d37"], labels["d0"] = train["d37"], "9.9.9.9"
    test_file = write_labelled(bench.folder / "test.fasta", queries, labels)

    result = evaluate(bench, test_file, train=train_file, baselines=True)
    accuracy = dict(result.methods["method", "accuracy"].rows())
    assert list(accuracy) == ["toy", "nearest_neighbour", "blast", "length", "random"]
    assert accuracy.pop("blast") == 1
    assert max(accuracy.values()) < 0.5
    assert result.calls["nearest_neighbour"][37] == labels["d37"]
    assert np.flatnonzero(result.calls["random"].is_null()).tolist() == [0]
    assert len(bench.model.embedded()) == 79
    assert "trained or calibrated on: 1, first 'd37'" in caplog.text


def test_mistakes_are_refused_before_anything_is_embedded(bench, fasta, monkeypatch):
    strangers = write_labelled(bench.folder / "train.fasta", bench.domains, {"d1": "x", "d2": "y"})
    table = bench.folder / "labels.tsv"
    table.write_text("id\tlabel\nd0\t1.10.8.10\n")
    monkeypatch.setenv("PATH", "")
    for options, message in (
        ({"baselines": True}, "Give --train"),
        ({"baselines": True, "train": fasta}, "apt-get install ncbi-blast"),
        ({"train": strangers}, "fewer than two of the classifier's labels"),
        ({"output": bench.folder / "out.xlsx"}, "out.xlsx"),
        ({"labels": table, "details": bench.folder}, "written over"),
        ({"seed": -1}, "--seed"),
    ):
        with pytest.raises(InputError, match=message):
            evaluate(bench, fasta, **options)
    with pytest.raises(InputError, match="expected a label"):
        evaluate(bench, bench.domains)
    assert not bench.model.embedded()


def test_a_sequence_that_fails_is_not_scored_in_silence(bench, fasta):
    with pytest.raises(RunError, match="'d3' has no vector"):
        evaluate(bench, fasta, model=bench.model_with(raises_on=bench.domains["d3"]))
