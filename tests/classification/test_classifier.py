import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from sklearn.metrics.pairwise import cosine_similarity

from foldkin.classification import Classifier, Evidence, artefact, load_classifier
from foldkin.classification.head import CosineHead
from foldkin.errors import InputError
from tests.classification.toys import toy_classifier, toy_space

PROTOTYPES = np.random.default_rng(0).normal(size=(5, 16)).astype(np.float32)


@pytest.fixture
def classifier():
    return toy_classifier(PROTOTYPES, space=toy_space(8), layers=(2, 1))


def by_layer(rows):
    return {1: rows[:, 8:], 2: rows[:, :8]}


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_the_head_agrees_with_scikit_learns_cosines_across_blocks(dtype):
    random = np.random.default_rng(1)
    rows = random.normal(3, 1, (2500, 24)).astype(dtype)
    mean, projection = (random.normal(size=shape).astype(np.float32) for shape in (24, (24, 16)))

    classes, cosines = CosineHead(PROTOTYPES, mean, projection).pick(np.hsplit(rows, 2))

    expected = cosine_similarity((rows.astype(float) - mean) @ projection, PROTOTYPES)
    assert (classes == expected.argmax(axis=1)).all()
    assert cosines == pytest.approx(np.sort(expected)[:, :-3:-1], abs=1e-5)  # float32 rounding


def test_layers_are_joined_in_the_classifiers_order(classifier):
    calls = classifier.predict(by_layer(PROTOTYPES), unknown_share=0.3)

    assert tuple(calls["superfamily"]) == classifier.labels
    assert (calls["expected_error"] <= 0.005).all()


def test_no_rows_give_no_calls(classifier):
    assert classifier.predict(by_layer(PROTOTYPES[:0]), unknown_share=0.3).shape == (0, 3)


def test_other_is_never_accepted():
    labels = ["a", "b", "other", "c", "d"]
    classifier = toy_classifier(PROTOTYPES, space=toy_space(8), layers=(2, 1), labels=labels)

    calls = classifier.predict(by_layer(PROTOTYPES), unknown_share=0.3)

    assert calls.row(2) == ("other", 0, 1)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_a_meaningless_vector_is_not_accepted(classifier, value):
    calls = classifier.predict(by_layer(np.full((1, 16), value, np.float32)), unknown_share=0.3)

    assert calls["expected_error"][0] == 1
    assert calls["probability"][0] < 0.01


@pytest.mark.parametrize("shapes", [{1: (3, 8)}, {1: (3, 8), 2: (4, 8)}, {1: (3, 7), 2: (3, 9)}])
def test_vectors_of_the_wrong_shape_are_refused(classifier, shapes):
    with pytest.raises(InputError, match="8 columns"):
        classifier.predict({key: np.ones(shape) for key, shape in shapes.items()}, unknown_share=0)


def test_refusals_say_what_is_missing(classifier):
    evidence = Evidence(np.ones(1000), np.empty(0), np.empty(0))
    closed_world = Classifier.from_prototypes(
        PROTOTYPES, list("abcde"), name="x", space=toy_space(16), layers=[1], evidence=evidence
    )

    assert classifier.explain_refusal(0.005, unknown_share=0.3) is None
    assert "lowest rate" in classifier.explain_refusal(0.0001, unknown_share=0.3)
    assert "--unknown-share 0" in closed_world.explain_refusal(0.005, unknown_share=0.3)
    assert closed_world.explain_refusal(0.005, unknown_share=0) is None


def test_files_and_pickles_keep_the_id_and_the_calls(classifier, tmp_path):
    path = tmp_path / "toy.safetensors"
    path.write_bytes(classifier.to_bytes())
    calls = classifier.predict(by_layer(PROTOTYPES + 0.4), unknown_share=0.3)

    for copy in (load_classifier(path), pickle.loads(pickle.dumps(classifier))):
        assert copy.id == classifier.id
        assert copy.predict(by_layer(PROTOTYPES + 0.4), unknown_share=0.3).equals(calls)
    assert (safetensors.numpy.load_file(path)["head.prototypes"] == PROTOTYPES).all()
    assert toy_classifier(-PROTOTYPES, space=toy_space(8), layers=(2, 1)).id != classifier.id


def test_format_1_keeps_opening():
    """The file was written by the first release, and must never be written again."""
    classifier = load_classifier(Path(__file__).with_name("format-1.safetensors"))

    calls = classifier.predict({1: np.array([[9, 1, 1], [1, 2, 9]], np.float32)}, unknown_share=0.3)

    assert classifier.id == "39131aa34480c7d5e17e5b0610f6a76b"
    assert calls["superfamily"].to_list() == ["a", "c"]


def test_a_newer_format_asks_for_an_upgrade(classifier):
    newer = classifier.metadata.model_copy(update={"format_version": artefact.FORMAT_VERSION + 1})

    with pytest.raises(InputError, match=r"new\.safetensors .*Upgrade foldkin"):
        Classifier.from_bytes(artefact.pack(newer, {}), "new.safetensors")


def test_damage_anywhere_is_noticed_and_named():
    data = Path(__file__).with_name("format-1.safetensors").read_bytes()
    for position in range(len(data)):
        flipped = data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :]
        for damaged in (flipped, data[:position]):
            with pytest.raises(InputError, match=r"mine\.safetensors"):
                Classifier.from_bytes(damaged, "mine.safetensors")


@pytest.mark.parametrize(
    "data", [b">a\nMKV\n", json.dumps({}).encode(), safetensors.numpy.save({"w": PROTOTYPES})]
)
def test_other_files_are_refused(data):
    with pytest.raises(InputError, match="not a foldkin classifier"):
        Classifier.from_bytes(data)


def test_a_mistyped_name_lists_the_bundled_ones():
    with pytest.raises(InputError, match=r"cath-esm2-53m.*cath-esm2-35m"):
        load_classifier("cath-esm2-53m")


def test_predicting_imports_nothing_heavy():
    script = """
import sys, numpy as np
from foldkin.classification import DEFAULT_CLASSIFIER, load_classifier
classifier = load_classifier(DEFAULT_CLASSIFIER)
classifier.predict({layer: np.ones((1, 480)) for layer in classifier.layers}, unknown_share=0.3)
assert not {"torch", "scipy", "sklearn", "ray", "boto3"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
