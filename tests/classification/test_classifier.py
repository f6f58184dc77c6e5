import json
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import safetensors.numpy
from scipy.special import expit, softmax
from sklearn.metrics.pairwise import cosine_similarity

from foldkin.classification import (
    CALL_SCHEMA,
    Classifier,
    Evidence,
    Rule,
    artefact,
    load_classifier,
)
from foldkin.classification.acceptance import Judge, score_schema
from foldkin.classification.head import CosineHead, NetworkHead, unit_rows
from foldkin.classification.hierarchy import Hierarchy
from foldkin.errors import InputError
from tests.classification.toys import evidence_of, predict, toy_classifier, toy_space

PROTOTYPES = np.random.default_rng(0).normal(size=(5, 16)).astype(np.float32)


@pytest.fixture
def classifier():
    return toy_classifier(PROTOTYPES, space=toy_space(8), layers=(2, 1))


def by_layer(rows):
    return {1: rows[:, 8:], 2: rows[:, :8]}


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_calls_and_their_nearest_members_are_scikit_learns_across_blocks(classifier, dtype):
    random = np.random.default_rng(1)
    rows = random.normal(3, 1, (2500, 16)).astype(dtype)
    mean, steps = np.full(16, 3, np.float32), random.random((16, 1), np.float32)
    projection = random.integers(-127, 128, (16, 16), np.int8)
    members = toy_classifier(PROTOTYPES, space=toy_space(8), layers=(2, 1), members_each=9).members
    members = replace(members, points=random.integers(-127, 128, (45, 16), np.int8))
    head = CosineHead(PROTOTYPES, mean, projection, steps)
    changed = Classifier.from_parts(classifier.metadata, head, members, classifier.confidence)

    found = changed.score(by_layer(rows), np.full(2500, 80))

    points = (rows.astype(float) - mean) @ (projection * steps)
    cosines = cosine_similarity(points, PROTOTYPES)
    is_called = members.classes == cosines.argmax(axis=1)[:, None]
    near = np.where(is_called, cosine_similarity(points, members.points), -2)
    assert found["superfamily"].to_list() == [changed.labels[n] for n in cosines.argmax(axis=1)]
    assert found["nearest"].to_list() == [f"m{n}" for n in near.argmax(axis=1)]
    # To float32's rounding.
    assert found["score"].to_numpy() == pytest.approx(cosines.max(axis=1), abs=1e-5)
    assert found["nearest_similarity"].to_numpy() == pytest.approx(near.max(axis=1), abs=1e-5)


def test_each_levels_score_is_the_softmax_mass_under_its_node(classifier):
    labels = ("1.10.8", "1.10.9", "1.100.8", "2.10.8", "other")
    logits = np.random.default_rng(2).normal(0, 2, (300, 16)).astype(np.float32)
    metadata = classifier.metadata.model_copy(update={"labels": labels, "head": "network"})
    head = NetworkHead([np.eye(16, 5, dtype=np.float32)], [np.zeros(5, np.float32)], np.empty(0))

    found = Classifier.from_parts(metadata, head).score(by_layer(logits), np.full(300, 80))

    for row, chances in zip(found.to_dicts(), softmax(logits[:, :5], axis=1), strict=True):
        for level, column in enumerate(("score_1", "score_2", "score"), start=1):
            node = row["superfamily"].split(".")[:level]
            mass = chances[[label.split(".")[:level] == node for label in labels]].sum()
            assert expit(row[column]) == pytest.approx(mass * (node != ["other"]), abs=1e-4)


def test_layers_are_joined_in_the_classifiers_order(classifier):
    calls = predict(classifier, by_layer(PROTOTYPES))

    assert tuple(calls["superfamily"]) == tuple(calls["sure_label"]) == classifier.labels
    assert calls["accepted"].all()


def test_no_rows_give_no_calls(classifier):
    assert predict(classifier, by_layer(PROTOTYPES[:0])).schema == CALL_SCHEMA


def test_other_is_never_accepted():
    labels = ["a", "b", "other", "c", "d"]
    classifier = toy_classifier(PROTOTYPES, space=toy_space(8), layers=(2, 1), labels=labels)

    calls = predict(classifier, by_layer(PROTOTYPES), max_error=0.999)

    assert calls.row(2)[:5] == ("other", 0, 1, False, None)


def test_a_level_is_reported_only_if_the_calls_left_to_it_keep_the_promise():
    """Counting the accepted calls too would make a topology look safe at a score of 1."""
    groups = {(9, 9, 9): (3, 50_000), (9, 5, 0): (2, 500), (9, 1, 0): (1, 100), (0, 0, 0): (0, 99)}
    depths, sizes = zip(*groups.values(), strict=True)
    scores = np.repeat(np.array(list(groups), np.float32), sizes, axis=0)
    evidence = Evidence(
        scores, np.repeat(depths, sizes), np.zeros(len(scores), bool), np.ones(len(scores))
    )
    judge = Judge("x", Hierarchy(["1.2.3", "4.5.6"]), evidence, Rule(0.005, 0))
    rows = [("4.5.6", *scores, None, None) for scores in [*groups, (0, 5, 0)]]

    calls = judge.decide(pl.DataFrame([*rows, [None] * 6], score_schema(3), orient="row"))

    # The 100 calls that are left to the first level are too few to show 0.5%.
    assert calls["sure_label"].to_list() == ["4.5.6", "4.5", None, None, "4.5", None]
    assert calls.row(-1) == (None, None, None, False, None, None, None)


def test_an_uncalibrated_classifier_accepts_only_by_probability(classifier):
    plain = Classifier.from_parts(classifier.metadata, classifier.head)
    rows = by_layer(np.array([PROTOTYPES[0], unit_rows(PROTOTYPES[:2]).sum(axis=0)]))

    assert predict(plain, rows).select("expected_error", "accepted").rows() == [(None, False)] * 2
    assert predict(plain, rows, min_probability=0.9)["accepted"].to_list() == [True, False]
    assert "foldkin calibrate" in plain.judge(Rule()).refusal
    with pytest.raises(InputError, match="toy is calibrated"):
        classifier.judge(Rule(min_probability=0.9))


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_a_meaningless_vector_is_not_accepted(classifier, value):
    calls = predict(classifier, by_layer(np.full((1, 16), value, np.float32)))

    assert calls["expected_error"][0] > 0.2
    assert calls["probability"][0] < 0.5


@pytest.mark.parametrize("shapes", [{1: (3, 8)}, {1: (3, 8), 2: (4, 8)}, {1: (3, 7), 2: (3, 9)}])
def test_vectors_of_the_wrong_shape_are_refused(classifier, shapes):
    with pytest.raises(InputError, match="8 columns"):
        predict(classifier, {key: np.ones(shape) for key, shape in shapes.items()})


def test_refusals_say_what_is_missing(classifier):
    evidence = evidence_of(np.ones(1000), [], [], levels=4)
    closed_world = toy_classifier(PROTOTYPES, space=toy_space(16), layers=[1], evidence=evidence)

    assert classifier.judge(Rule()).refusal is None
    assert "lowest rate" in classifier.judge(Rule(0.0001)).refusal
    assert "--unknown-share 0" in closed_world.judge(Rule()).refusal
    assert closed_world.judge(Rule(unknown_share=0)).refusal is None


def test_files_and_pickles_keep_the_id_and_the_calls(classifier, tmp_path):
    path = tmp_path / "toy.safetensors"
    path.write_bytes(classifier.to_bytes())
    calls = predict(classifier, by_layer(PROTOTYPES + 0.4))

    for copy in (load_classifier(path), pickle.loads(pickle.dumps(classifier))):
        assert copy.id == classifier.id
        assert predict(copy, by_layer(PROTOTYPES + 0.4)).equals(calls)
    assert (safetensors.numpy.load_file(path)["head.prototypes"] == PROTOTYPES).all()
    assert toy_classifier(-PROTOTYPES, space=toy_space(8), layers=(2, 1)).id != classifier.id


def test_format_1_keeps_opening():
    """The file was written by the first release, and must never be written again."""
    classifier = load_classifier(Path(__file__).with_name("format-1.safetensors"))

    calls = predict(classifier, {1: np.array([[9, 1, 1], [1, 2, 9]], np.float32)})

    assert classifier.id == "7b786c39d57ea432670739292b154566"
    assert calls["superfamily"].to_list() == ["a", "c"]


def test_a_newer_format_asks_for_an_upgrade(classifier):
    newer = classifier.metadata.model_copy(update={"format_version": artefact.FORMAT_VERSION + 1})

    with pytest.raises(InputError, match=r"new\.safetensors .*Upgrade foldkin"):
        Classifier(artefact.pack(newer, {}), "new.safetensors")


def test_damage_anywhere_is_noticed_and_named():
    data = Path(__file__).with_name("format-1.safetensors").read_bytes()
    for position in range(len(data)):
        flipped = data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :]
        for damaged in (flipped, data[:position]):
            with pytest.raises(InputError, match=r"mine\.safetensors"):
                Classifier(damaged, "mine.safetensors")


@pytest.mark.parametrize(
    "data", [b">a\nMKV\n", json.dumps({}).encode(), safetensors.numpy.save({"w": PROTOTYPES})]
)
def test_other_files_are_refused(data):
    with pytest.raises(InputError, match="not a foldkin classifier"):
        Classifier(data)


def test_a_mistyped_name_lists_the_bundled_ones():
    with pytest.raises(InputError, match=r"cath-esm2-53m.*cath-esm2-35m"):
        load_classifier("cath-esm2-53m")


def test_predicting_imports_nothing_heavy():
    script = """
import sys, numpy as np
from foldkin.classification import DEFAULT_CLASSIFIER, Rule, load_classifier
classifier = load_classifier(DEFAULT_CLASSIFIER)
scores = classifier.score({layer: np.ones((1, 480)) for layer in classifier.layers}, np.ones(1))
classifier.judge(Rule()).decide(scores)
assert not {"torch", "scipy", "sklearn", "ray", "boto3"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
