"""The layers of a model that Keras 2 or 3 saved as HDF5, read without Keras."""

import json
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from foldkin.errors import InputError

_HDF5 = b"\x89HDF"
_LOOKALIKES = {
    b"version https://git-lfs": "a Git LFS pointer. Fetch the file with `git lfs pull`",
    b"PK\x03\x04": "a zip archive. Unpack it, or save a .keras model again as .h5",
    b"<": "a web page. Download the raw file",
}
# What h5py and json raise for damage, and what a config of an unknown shape leads to.
_DAMAGE = (OSError, RuntimeError, ValueError, LookupError, TypeError, AttributeError)


class Layer(NamedTuple):
    kind: str
    """Keras's class, such as `Dense`."""
    name: str
    config: dict[str, Any]
    weights: dict[str, np.ndarray]
    """float64, by Keras's short names: `kernel`, `bias`, `gamma` and so on."""


def read_layers(file: BinaryIO, source: str) -> list[Layer]:
    """Return the layers from input to output. Any model but a single chain is refused."""
    import h5py

    if not (start := file.read(64)).startswith(_HDF5):
        unknown = "another kind of file" if start else "an empty file"
        found = next((v for k, v in _LOOKALIKES.items() if start.lstrip().startswith(k)), unknown)
        raise InputError(f"{source}: expected a Keras model in HDF5 format, found {found}.")
    try:
        with h5py.File(file, "r") as hdf5:
            if "model_config" not in hdf5.attrs:
                raise InputError(
                    f"{source} is HDF5, but describes no Keras model. Give a file from Keras's "
                    "`save`, such as CATHe.h5: one from `save_weights` does not name its layers."
                )
            model = json.loads(hdf5.attrs["model_config"])
            if fault := _fault_in_chain(model):
                raise InputError(
                    f"{source}: expected one chain of layers from a vector to the classes, "
                    f"but {fault}."
                )
            return [_layer(entry, hdf5["model_weights"]) for entry in model["config"]["layers"]]
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"the Keras model {source} is damaged or cut short ({error}). Download it again."
        ) from error


def _layer(entry: dict[str, Any], groups: Any) -> Layer:
    name, weights = entry["config"]["name"], {}
    if name in groups:
        for path in np.asarray(groups[name].attrs["weight_names"]).tolist():
            text = path.decode() if isinstance(path, bytes) else path
            short = text.rpartition("/")[2].removesuffix(":0")
            weights[short] = np.asarray(groups[name][text], np.float64)
    return Layer(entry["class_name"], name, entry["config"], weights)


def _fault_in_chain(model: dict[str, Any]) -> str | None:
    if model["class_name"] not in ("Sequential", "Functional", "Model"):
        return f"the model is of the custom class {model['class_name']}"
    entries = model["config"]["layers"]
    first = entries[0]["config"]
    shape = first.get("batch_input_shape") or first.get("batch_shape")
    if shape and len(shape) != 2:
        return f"its input has the shape {tuple(shape[1:])}"
    if model["class_name"] == "Sequential":
        return None
    names = [entry["config"]["name"] for entry in entries]
    for before, name, entry in zip(names, names[1:], entries[1:], strict=False):
        calls = [call for node in entry["inbound_nodes"] for call in _calls(node)]
        if [origin for origin, _ in calls] != [before]:
            return f"the layer {name!r} does not take just the output of {before!r}"
        if calls[0][1].get("training"):
            return f"the layer {name!r} always runs as in training"
    if np.ravel(model["config"]["output_layers"])[::3].tolist() != names[-1:]:
        return f"the layer {names[-1]!r} is not its only output"
    return None


def _calls(node: Any) -> list[tuple[str | None, dict[str, Any]]]:
    """For each input of one use of a layer, the layer that it comes from, and the keywords."""
    if isinstance(node, list):  # Keras 2
        return [(use[0], use[3]) if isinstance(use, list) else (None, {}) for use in node]
    return [
        (given["config"]["keras_history"][0] if isinstance(given, dict) else None, node["kwargs"])
        for given in node["args"]
    ]
