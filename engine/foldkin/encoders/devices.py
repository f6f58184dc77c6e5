"""What each device is, and which arithmetic it has."""

import torch

from foldkin.encoders import Precision
from foldkin.errors import InputError


def open_device(name: str | None) -> torch.device:
    """Resolve `cpu`, `cuda` or `cuda:N`. The default is the first visible GPU, or else the CPU."""
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "cpu"
    indexed = "cuda:0" if name == "cuda" else name
    if indexed not in ["cpu", *gpus]:
        raise InputError(f"device {name!r} is not here: expected {' or '.join(['cpu', *gpus])}")
    return torch.device(indexed)


def describe_device(device: torch.device) -> str:
    """Name the hardware and software that decide speed and rounding."""
    if device.type == "cuda":
        return f"{torch.cuda.get_device_name(device)}, torch {torch.__version__}"
    features = sorted(name for name, value in torch.cpu.get_capabilities().items() if value is True)
    return f"{torch.cpu.get_capabilities()['cpu_name']} {features}, torch {torch.__version__}"


def find_obstacle(device: torch.device, precision: Precision) -> str | None:
    """Say why the device cannot run this precision, if it cannot."""
    if precision == "fp8":
        return "foldkin has no fp8 path yet"
    if device.type == "cuda" and precision == "int8":
        return "it runs only on a CPU"
    if device.type == "cuda" and precision == "bf16" and not _has_bf16(device):
        return f"the {torch.cuda.get_device_name(device)} has no bf16 arithmetic"
    return None


def promising_precisions(device: torch.device) -> list[Precision]:
    """List what may beat fp32 here. A CPU that only emulates bf16 is too slow even to time."""
    if device.type == "cuda":
        return ["bf16"] if _has_bf16(device) else ["fp16"]
    return ["int8", "bf16"] if _has_bf16(device) else ["int8"]


def is_out_of_memory(error: RuntimeError) -> bool:
    # CUDA's libraries allocate behind torch's back, and report failure in their own words.
    signs = ("CUDA error: out of memory", "_ALLOC_FAILED")
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in signs)


def _has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return any(
        torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16", "bf16")
    )
