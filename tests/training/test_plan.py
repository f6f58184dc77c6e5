"""No head may have seen a case that it is shown, or a relative of one."""

import numpy as np
import polars as pl
import pytest

from foldkin.homology import PAIR_SCHEMA
from foldkin.training import find_relatives, plan_folds
from tests.stand_in import random_domains

pytestmark = pytest.mark.usefixtures("without_mmseqs")


@pytest.fixture
def domains():
    """40 labels of 6 clusters of 3, and the same of 5 labels that only validation has."""
    sequences = list(random_domains(810).values())
    rows = pl.DataFrame({"sequence": sequences, "length": list(map(len, sequences))})
    cluster = pl.int_range(pl.len()) // 3
    return rows.with_columns(
        cluster=cluster,
        label=pl.format("label{}", cluster // 6),
        is_training=(cluster % 6 > 0) & (cluster < 240),
    )


def search_by(monkeypatch, domains, across=None):
    """Members of a cluster are close; with `across`, so are a label's, at that E-value."""

    def search(first, second, similarity):
        sides = (
            pl.DataFrame({"sequence": side}).with_row_index(name).join(domains, on="sequence")
            for name, side in (("first", first), ("second", second))
        )
        pairs = next(sides).join(next(sides), on="label")
        evalue = pl.when(pl.col("cluster") == pl.col("cluster_right")).then(1e-30).otherwise(across)
        return pairs.select("first", "second", evalue=evalue).drop_nulls().cast(PAIR_SCHEMA)

    monkeypatch.setattr("foldkin.training.relatives.mmseqs_pairs", search)


@pytest.mark.parametrize("candidates", [20_000, 300])
def test_folds_share_no_cluster_with_their_cases(monkeypatch, domains, candidates):
    search_by(monkeypatch, domains)
    monkeypatch.setattr("foldkin.training.relatives.MAX_CANDIDATES", candidates)

    plan = plan_folds(domains, find_relatives(domains, seed=0), variants=80, seed=0)

    assert len(plan.folds) == 10
    assert len(plan.fitted) == 720
    for number, rows in enumerate(plan.folds):
        fitted, cases = domains[rows], plan.cases.filter(fold=number)
        whole = cases.filter(pl.col("row") < domains.height)
        shown = domains[whole["row"]]
        assert shown["cluster"].is_unique().all()
        assert set(shown["cluster"]).isdisjoint(fitted["cluster"])
        assert set(shown.filter(whole["withheld"])["label"]).isdisjoint(fitted["label"])
        for row, labels in cases.filter(pl.col("row") >= domains.height)["row", "labels"].rows():
            variant = plan.variants[row - domains.height]
            parents = shown.filter(pl.col("label").is_in(labels))["sequence"]
            fusions = {first + second for first in parents for second in parents}
            assert variant in fusions if len(labels) == 2 else parents.str.contains(variant).any()
    withheld = plan.cases.filter("withheld", pl.col("row") < domains.height)["labels"].list.first()
    assert withheld.n_unique() == 40
    assert set(plan.cases["labels"].list.len()) == {1, 2}
    assert plan.weights.min() == pytest.approx(3**-0.5)


@pytest.mark.parametrize("across", [1e-4, 1e-40])
def test_folds_are_at_least_as_remote_as_validation_and_the_papers_limit(
    monkeypatch, domains, across
):
    search_by(monkeypatch, domains, across)

    assert len(find_relatives(domains, seed=0).of(np.array([5]))) == 17


def test_hits_weaker_than_validations_own_do_not_join_clusters(monkeypatch, domains):
    """Validation shares clusters with training here, so it is closer than the labels' hits."""
    search_by(monkeypatch, domains, 5e-4)
    close = domains.with_columns(is_training=pl.int_range(pl.len()) % 3 > 0)

    assert sorted(find_relatives(close, seed=0).of(np.array([5]))) == [3, 4]


def test_without_a_search_only_validation_is_held_out_as_known(domains):
    plan = plan_folds(domains, None, variants=0, seed=0)

    assert not domains[plan.cases.filter(withheld=False)["row"]]["is_training"].any()
    assert all(domains[rows]["is_training"].all() for rows in [plan.fitted, *plan.folds])


def test_labels_of_one_cluster_each_fall_back_on_validation(monkeypatch, domains, caplog):
    search_by(monkeypatch, domains, 1e-40)

    plan = plan_folds(domains, find_relatives(domains, seed=0), variants=0, seed=0)

    assert "Too few labels" in caplog.text
    assert len(plan.fitted) == 600
    assert plan.cases.filter(withheld=False).height == 210
