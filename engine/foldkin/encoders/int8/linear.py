"""The int8 projection."""

import numpy as np
import torch
from torch import Tensor

from foldkin.encoders.int8 import rows
from foldkin.encoders.int8.bounds import OUTPUT_MULTIPLE, SPAN
from foldkin.encoders.int8.products import Product, fastest_product
from foldkin.encoders.network import Block, Linear, Projection

_ACTIVATIONS = {None: rows.NO_ACTIVATION, "relu": rows.RELU, "gelu": rows.GELU}


class Int8Linear:
    """Stands in for a `Linear`, given its `calibrate` result."""

    def __init__(self, linear: Linear, calibration: Tensor, product: type[Product]) -> None:
        outputs, inputs = linear.weight.shape
        mean, smoothing, bias = calibration.split([inputs, inputs, outputs])
        gain, shift = 1 / smoothing, -mean / smoothing
        self._norm, self._epsilon = rows.NO_NORM, 0.0
        if norm := linear.norm:
            self._norm, self._epsilon = rows.RMS_NORM, norm.epsilon
            gain *= norm.weight
            if norm.bias is not None:
                self._norm = rows.LAYER_NORM
                shift += norm.bias / smoothing
        self._gain, self._shift, self._bias = gain.numpy(), shift.numpy(), bias.clone().numpy()
        self._activation = _ACTIVATIONS[linear.activation]

        self._width = _round_up(inputs, SPAN)
        quantised = np.zeros((_round_up(outputs, OUTPUT_MULTIPLE), self._width), np.int8)
        self._scales = np.empty(outputs, np.float32)
        weights = linear.weight.contiguous().numpy()
        rows.quantise_weights(weights, smoothing.numpy(), quantised, self._scales)
        self._product = product(quantised)

    def __call__(self, x: Tensor, add_to: Tensor | None = None) -> Tensor:
        # The spare rows hold anything: their sums are dropped.
        quantised = np.empty((_round_up(len(x), self._product.row_multiple), self._width), np.uint8)
        scales = np.empty(len(x), np.float32)
        rows.quantise_activations(
            x.contiguous().numpy(),
            self._norm,
            self._epsilon,
            self._gain,
            self._shift,
            quantised,
            scales,
        )
        sums = self._product(quantised)
        rows.dequantise(sums, scales, self._scales, self._bias, self._activation)
        y = torch.from_numpy(sums[: len(x), : len(self._bias)])
        return y if add_to is None else add_to.add_(y)


def int8_block(block: Block[Linear], calibration: dict[str, Tensor]) -> Block[Projection]:
    product = fastest_product()
    assert product is not None, "the gate checks this first"
    linears = block._asdict().items()
    return Block(*(Int8Linear(linear, calibration[name], product) for name, linear in linears))


def _round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple
