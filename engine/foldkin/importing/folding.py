"""Keras layers as a `NetworkHead` that computes the same function.

At prediction time batch norm is affine, as a dense layer is. So all that stands between two
activations, in whatever order, multiplies out to one matrix and one bias.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from foldkin.classification.head import NetworkHead
from foldkin.errors import InputError
from foldkin.importing.keras_file import Layer

_IDLE = {"InputLayer", "Dropout", "AlphaDropout", "GaussianDropout", "GaussianNoise"}


class _Affine(NamedTuple):
    weight: np.ndarray
    bias: np.ndarray

    def then(self, other: "_Affine") -> "_Affine":
        return _Affine(self.weight @ other.weight, self.bias @ other.weight + other.bias)


# A number is a leaky ReLU of that slope.
_Step = _Affine | float | Literal["softmax"]


def fold_layers(layers: Sequence[Layer], source: str) -> NetworkHead:
    """Fold in float64, and round once. `source` names the file in errors."""
    steps: list[_Step] = []
    for layer in layers:
        try:
            steps += _steps(layer)
        except (ValueError, KeyError) as error:
            raise InputError(
                f"{source}: cannot import the {layer.kind} layer {layer.name!r}: {error}. "
                "foldkin takes dense layers, batch norm, dropout, ReLU and leaky ReLU, and a "
                "softmax at the end."
            ) from error
    maps = [step for step in steps if isinstance(step, _Affine)]
    if not maps or steps[-1] != "softmax" or steps.count("softmax") > 1:
        raise InputError(
            f"{source}: expected a network that gives probabilities, with one softmax at its end."
        )

    folded, slopes, open_map = [], [], _identity(len(maps[0].weight))
    for step in steps:
        if isinstance(step, _Affine):
            if len(step.weight) != len(open_map.bias):
                raise InputError(f"{source} is damaged: its layers' widths do not fit together.")
            open_map = open_map.then(step)
        else:
            folded.append(open_map)
            slopes.append(step)
            open_map = _identity(len(open_map.bias))
    weights = [each.weight.astype(np.float32) for each in folded]
    biases = [each.bias.astype(np.float32) for each in folded]
    return NetworkHead(weights, biases, np.array(slopes[:-1], np.float32))


def _identity(width: int) -> _Affine:
    return _Affine(np.eye(width), np.zeros(width))


def _steps(layer: Layer) -> Iterator[_Step]:
    config = layer.config
    match layer.kind:
        case "Dense":
            weights = _weights(layer, kernel=True, bias=config["use_bias"])
            yield _Affine(weights["kernel"], weights.get("bias", np.zeros(config["units"])))
            yield from _activation(config["activation"])
        case "BatchNormalization":
            parts = {"gamma": config["scale"], "beta": config["center"]}
            weights = _weights(layer, **parts, moving_mean=True, moving_variance=True)
            if ((variance := weights["moving_variance"] + config["epsilon"]) <= 0).any():
                raise ValueError("a variance is not positive")
            gain = weights.get("gamma", 1) / np.sqrt(variance)
            yield _Affine(np.diag(gain), weights.get("beta", 0) - gain * weights["moving_mean"])
        case "Activation":
            yield from _activation(config["activation"])
        case "LeakyReLU":
            yield float(config["alpha"] if "alpha" in config else config["negative_slope"])
        case "ReLU":
            if config["max_value"] is not None or config["threshold"]:
                raise ValueError("it has a cap or a threshold")
            yield float(config["negative_slope"])
        case "Softmax":
            yield "softmax"
        case kind if kind not in _IDLE:
            raise ValueError("it has no exact equivalent")


def _activation(name: object) -> Iterator[_Step]:
    if name == "relu":
        yield 0.0
    elif name == "softmax":
        yield "softmax"
    elif name != "linear":
        raise ValueError(f"its activation is {name}")


def _weights(layer: Layer, **is_used: bool) -> dict[str, np.ndarray]:
    """Further weights, as quantised layers have, would change the result, and so are refused."""
    expected = sorted(name for name, used in is_used.items() if used)
    if sorted(layer.weights) != expected:
        raise ValueError(f"expected the weights {expected}, found {sorted(layer.weights)}")
    if not all(np.isfinite(values).all() for values in layer.weights.values()):
        raise ValueError("its weights are not all finite")
    return layer.weights
