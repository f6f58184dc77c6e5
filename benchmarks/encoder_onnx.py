"""transformers' model in ONNX Runtime, in both of that library's int8 arithmetics.

Its own quantisers hold several fp32 copies of a model, which for ProtT5 is too much for a small
machine. So the operators that they would insert are put in before the export.
"""

import os
from collections.abc import Callable
from pathlib import Path

import torch
from encoder_peers import LastLayer
from torch import Tensor

_BLOCK = 128


class TensorScaled(torch.nn.Module):
    """As from `quantize_dynamic`: one scale for all activations, and one for each output."""

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        scales = linear.weight.abs().amax(1) / 127
        self.register_buffer("quantised", (linear.weight.T / scales).round().char().contiguous())
        self.register_buffer("scales", scales)
        self.weight, self.bias = None, linear.bias

    def forward(self, x: Tensor) -> Tensor:
        return torch.onnx.ops.symbolic(
            "com.microsoft::DynamicQuantizeMatMul",
            (x, self.quantised, self.scales, None, self.bias),
            dtype=x.dtype,
            shape=(*x.shape[:-1], len(self.scales)),
            version=1,
        )


class BlockScaled(torch.nn.Module):
    """As from `MatMulNBitsQuantizer`, with int8 products: a scale for each 128 inputs."""

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self._shape = {"N": linear.out_features, "K": linear.in_features}
        padded = torch.nn.functional.pad(linear.weight, (0, -linear.in_features % _BLOCK))
        blocks = padded.unflatten(1, (-1, _BLOCK))
        scales = blocks.abs().amax(2) / 127
        self.register_buffer("quantised", (blocks / scales[..., None] + 128).round().byte())
        self.register_buffer("scales", scales)
        self.weight, self.bias = None, linear.bias

    def forward(self, x: Tensor) -> Tensor:
        return torch.onnx.ops.symbolic(
            "com.microsoft::MatMulNBits",
            (x, self.quantised, self.scales, None, None, self.bias),
            {**self._shape, "bits": 8, "block_size": _BLOCK, "accuracy_level": 4},
            dtype=x.dtype,
            shape=(*x.shape[:-1], len(self.scales)),
            version=1,
        )


SCHEMES = {"per tensor": TensorScaled, "per block": BlockScaled}


@torch.no_grad()
def export(folder: Path, scheme: str, target: Path) -> None:
    """Write the checkpoint in `folder` to `target`, unless an earlier run has."""
    if target.exists():
        return
    module = LastLayer(folder, torch.float32, torch.device("cpu"))
    for parent in [part for part in module.blocks.modules() if any(part.children())]:
        for name, child in list(parent.named_children()):
            if isinstance(child, torch.nn.Linear):
                setattr(parent, name, SCHEMES[scheme](child))
    tokens = torch.full((2, 20), 5)
    free = {0: "sequences", 1: "tokens"}
    torch.onnx.export(
        module.eval(),
        (tokens, torch.ones_like(tokens)),
        target,
        input_names=["tokens", "mask"],
        dynamic_shapes=(free, free),
        opset_version=23,  # The first with attention as one operator.
        verbose=False,
    )


def open_session(path: Path) -> Callable[[Tensor, Tensor], Tensor]:
    # It reports to its makers unless told not to before it loads.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda tokens, mask: torch.from_numpy(
        session.run(None, {"tokens": tokens.numpy(), "mask": mask.numpy()})[0]
    )
