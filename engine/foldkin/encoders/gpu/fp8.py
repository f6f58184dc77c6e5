"""The fp8 projection, with one scale a token and one an output."""

import torch
from torch import Tensor
from torch.nn.functional import ScalingType, scaled_mm

from foldkin.encoders.network import Block, Linear, Projection, finish

_FP8 = torch.float8_e4m3fn
_LARGEST = torch.finfo(_FP8).max


def fp8_block(block: Block[Linear], calibration: dict[str, Tensor]) -> Block[Projection]:
    """Two thirds of the products go to fp8. With attention's too, real ESM-2 fails the gate."""
    device = block.qkv.weight.device
    return Block(
        qkv=block.qkv.to(device, torch.bfloat16),
        out=block.out.to(device, torch.bfloat16),
        up=Fp8Linear(block.up, calibration["up"]),
        down=Fp8Linear(block.down, calibration["down"]),
    )


class Fp8Linear:
    """Stands in for a `Linear`, given its `calibrate` result, and gives bf16.

    Inputs are centred, since the weights' rounding would otherwise shift every token alike, which
    no pooling averages away. A floating-point format gains nothing from smoothing.
    """

    def __init__(self, linear: Linear, calibration: Tensor) -> None:
        outputs, inputs = linear.weight.shape
        self._mean, _, self._bias = calibration.to(linear.weight.device).split(
            [inputs, inputs, outputs]
        )
        weight, scales = _quantise(linear.weight)
        self._weight, self._scales = weight.T, scales.view(1, -1)
        self._norm, self._activation = linear.norm, linear.activation

    def __call__(self, x: Tensor, add_to: Tensor | None = None) -> Tensor:
        x, scales = _quantise((self._norm(x) if self._norm else x) - self._mean)
        by_row = ScalingType.RowWise
        y = scaled_mm(x, self._weight, scales, by_row, self._scales, by_row, use_fast_accum=True)
        return finish(y.add_(self._bias), self._activation, add_to)


def _quantise(rows: Tensor) -> tuple[Tensor, Tensor]:
    scales = rows.abs().amax(dim=1, keepdim=True).clamp(min=1e-20) / _LARGEST
    return (rows / scales).to(_FP8), scales
