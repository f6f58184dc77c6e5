"""The int8 projection, and the calibration that it needs."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from foldkin.encoders.int8 import rows
from foldkin.encoders.int8.bounds import OUTPUT_MULTIPLE, SPAN
from foldkin.encoders.int8.products import Product, fastest_product
from foldkin.encoders.memo import Memo
from foldkin.encoders.network import Block, Linear, Network
from foldkin.encoders.probes import CALIBRATION_PROBES
from foldkin.encoders.tokens import Batch, cut_windows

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


def calibrate(linear: Linear, x: Tensor) -> Tensor:
    """From typical inputs, give each input's mean, each input's smoothing, then the new bias.

    Means go through the bias, in fp32. Inputs are divided by the smoothing and weights multiplied
    by it, to give both the same spread in each channel, which makes their joint error least.
    """
    variance, mean = torch.var_mean(linear.norm(x) if linear.norm else x, dim=0)
    weight_squares = linear.weight.square().sum(dim=0)
    smoothing = (_raise_floor(variance) / _raise_floor(weight_squares)) ** 0.25
    bias = torch.nn.functional.linear(mean, linear.weight, linear.bias)
    return torch.cat([mean, smoothing, bias])


def _raise_floor(squares: Tensor) -> Tensor:
    """Allow for channels that were silent in calibration but will not always be."""
    heard = squares[squares > 0]
    return squares + (0.05 * heard.median() if len(heard) else 1.0)


def quantise_blocks(network: Network, indices: range, memo: Memo) -> Iterator[Block[Int8Linear]]:
    """Calibrations are cached, so all workers derive exactly the same weights from them."""
    product = fastest_product()
    assert product is not None, "the gate checks this first"
    fresh = enumerate(_calibrate_blocks(network))
    for index in indices:

        def compute(wanted: int = index) -> dict[str, Tensor]:
            return next(calibration for at, calibration in fresh if at == wanted)

        calibration = memo.recall(f"calibration-{index}", compute)
        linears = network.block(index)._asdict()
        yield Block(*(Int8Linear(linears[name], calibration[name], product) for name in linears))


def _calibrate_blocks(network: Network) -> Iterator[dict[str, Tensor]]:
    """Run the calibration probes in fp32, one block at a time."""
    found: dict[str, Tensor] = {}

    def observe(name: str, linear: Linear, x: Tensor, add_to: Tensor | None = None) -> Tensor:
        found[name] = calibrate(linear, x)
        return linear(x, add_to)

    blocks = (
        Block(*map(partial, [observe] * 4, Block._fields, network.block(index)))
        for index in range(network.depth)
    )
    batch = Batch(cut_windows(CALIBRATION_PROBES, network.alphabet, "mean"))
    return (dict(found) for _ in network.states(batch, blocks))


def _round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple
