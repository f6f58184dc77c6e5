"""The unknown share that a run measures, records and passes on."""

import numpy as np
import pytest

import foldkin
from tests.classification.toys import evidence_of, predict, toy_classifier
from tests.stand_in import random_domains
from tests.workbench import as_stored


def vectors_of(bench, domains):
    return {2: as_stored(bench.model.vectors(domains.values(), 2))}


@pytest.fixture
def classifier(bench):
    """It knows the bench's 200 domains, and its evidence says what strangers look like."""
    options = {"space": bench.model.space(), "layers": (2,)}
    prototypes = vectors_of(bench, bench.domains)[2]
    strangers = vectors_of(bench, random_domains(4000, seed=9))
    scores = toy_classifier(prototypes, **options).score(strangers, np.ones(4000))["score"]
    evidence = evidence_of(np.linspace(0.9, 0.99, 1000), [], scores.to_numpy(), levels=4)
    return toy_classifier(prototypes, **options, evidence=evidence)


@pytest.fixture
def mostly_strange(bench):
    return bench.domains | random_domains(800, seed=1, prefix="stranger")


def test_an_input_that_shows_a_higher_share_is_judged_at_it(bench, classifier, mostly_strange):
    calls = bench.annotate(mostly_strange, classifier=classifier)

    share = bench.summary["unknown_share"]
    assert share == pytest.approx(
        0.83, abs=0.07
    )  # The estimate errs up by 0.03, give or take 0.03.
    direct = predict(classifier, vectors_of(bench, mostly_strange), unknown_share=share)
    assert calls["expected_error"].to_numpy() == pytest.approx(direct["expected_error"], abs=1e-3)


def test_a_share_that_is_given_stands_with_a_warning(bench, classifier, mostly_strange, caplog):
    bench.annotate(mostly_strange, classifier=classifier, unknown_share=0.3)

    assert bench.summary["unknown_share"] == 0.3
    assert "the error rates are too low" in caplog.text


def test_the_next_release_keeps_it_and_no_other_run_does(bench, classifier, mostly_strange):
    def share_of(domains, **options):
        bench.annotate(domains, **({"classifier": classifier} | options))
        return bench.summary["unknown_share"]

    assert share_of(bench.domains, release="earlier") == 0.3
    measured = share_of(mostly_strange, release="first")
    assert share_of(None, release="first", unknown_share=0.1) == 0.1

    assert share_of(bench.domains, release="next") == measured > 0.3
    assert share_of(None, release="first") == measured
    assert share_of(None, release="earlier") == 0.3
    assert share_of(bench.domains) == 0.3
    assert share_of(bench.domains, release="next", classifier=bench.classifier) == 0.3
    changes = foldkin.diff("first", "next", store=bench.store, classifier=classifier)
    assert set(changes["change"]) == {"removed"}
