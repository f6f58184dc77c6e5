import h5py
import numpy as np
import pytest
from scipy.special import softmax

from foldkin import InputError
from foldkin.importing import fold_layers, read_layers
from tests.importing.keras_files import VERSIONS, unpack


def head_of(path):
    with path.open("rb") as file:
        return fold_layers(read_layers(file, path.name), path.name)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("name", ["paper", "repository", "unusual"])
def test_the_probabilities_are_those_of_keras(tmp_path, name, version):
    head = head_of(unpack(f"{name}.h5", tmp_path, version))
    with np.load(unpack("predictions.npz", tmp_path, version)) as keras:
        found = softmax(head.read(keras["inputs"]).logits, axis=1)
        # Both sides round to float32, in another order.
        np.testing.assert_allclose(found, keras[name], rtol=2e-5)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("tanh", "Dense layer 'dense_.*activation is tanh"),
        ("capped", "ReLU layer .* a cap"),
        ("layer_norm", "LayerNormalization layer .* no exact equivalent"),
        ("logits", "one softmax at its end"),
        ("noisy", "'dropout_.*as in training"),
        ("residual", "'add' does not take just"),
        ("shared", "does not take just the output of 'input"),
        ("two_outputs", "not its only output"),
    ],
)
def test_what_a_head_cannot_compute_is_refused(tmp_path, name, message, version):
    with pytest.raises(InputError, match=message):
        head_of(unpack(f"{name}.h5", tmp_path, version))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda whole: whole[: len(whole) // 2], "cut short"),
        (lambda whole: whole[:-1], "cut short"),
        (lambda whole: whole[:6], "cut short"),
        (lambda whole: whole.replace(b'"layers"', b'"liars!"'), "damaged"),
        (lambda _: b"", "an empty file"),
        (lambda _: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
        (lambda _: b"\n<!DOCTYPE html>", "a web page"),
        (lambda _: b"PK\x03\x04", "a zip archive"),
        (lambda _: b",SF\n0,1.10.8.10\n", "another kind of file"),
    ],
)
def test_a_damaged_or_foreign_file_is_named(tmp_path, spoil, message):
    path = unpack("paper.h5", tmp_path)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=rf"paper\.h5.*{message}"):
        head_of(path)


def replacing(weight, values):
    def edit(file):
        path = "model_weights/{0}/{0}/{1}:0".format(*weight.split("/"))
        del file[path]
        file[path] = values

    return edit


def add_a_scale(file):
    layer = file["model_weights/dense"]
    layer["dense/kernel_scale:0"] = np.ones(8)
    layer.attrs["weight_names"] = ["dense/kernel:0", "dense/bias:0", "dense/kernel_scale:0"]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda file: file.attrs.pop("model_config"), "describes no Keras model"),
        (lambda file: file.pop("model_weights/dense"), r"expected the weights .* found \[\]"),
        (add_a_scale, "found .*kernel_scale"),
        (replacing("dense/bias", np.full(8, np.nan)), "not all finite"),
        (replacing("batch_normalization/moving_variance", -np.ones(8)), "not positive"),
        (replacing("dense_1/kernel", np.ones((9, 5))), "do not fit together"),
    ],
)
def test_wrong_weights_are_refused(tmp_path, edit, message):
    with h5py.File(path := unpack("paper.h5", tmp_path), "r+") as file:
        edit(file)
    with pytest.raises(InputError, match=message):
        head_of(path)
