"""The statistics of each projection's inputs that the 8-bit arithmetics need."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from foldkin.encoders.memo import Memo
from foldkin.encoders.network import Block, Linear, Network
from foldkin.encoders.probes import CALIBRATION_PROBES
from foldkin.encoders.tokens import Batch, cut_windows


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


def calibrated_blocks(
    network: Network, indices: range, memo: Memo
) -> Iterator[tuple[Block[Linear], dict[str, Tensor]]]:
    """Yield fp32 blocks, each with the `calibrate` results of its projections, by name.

    These are cached, so all workers derive exactly the same weights from them.
    """
    fresh = enumerate(_calibrate_blocks(network))
    for index in indices:

        def compute(wanted: int = index) -> dict[str, Tensor]:
            return next(calibration for at, calibration in fresh if at == wanted)

        calibration = memo.recall(f"calibration-{index}", compute)
        yield network.block(index), calibration


def _calibrate_blocks(network: Network) -> Iterator[dict[str, Tensor]]:
    """Run the calibration probes in fp32, one block at a time."""
    found: dict[str, Tensor] = {}

    def observe(name: str, linear: Linear, x: Tensor, add_to: Tensor | None = None) -> Tensor:
        found[name] = calibrate(linear, x).cpu()
        return linear(x, add_to)

    blocks = (
        Block(*map(partial, [observe] * 4, Block._fields, network.block(index)))
        for index in range(network.depth)
    )
    batch = Batch(cut_windows(CALIBRATION_PROBES, network.alphabet, "mean"))
    return (dict(found) for _ in network.states(batch, blocks))
