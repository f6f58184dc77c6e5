"""What this process may use of its machine."""

from pathlib import Path

# NVIDIA, NVIDIA under WSL, AMD.
GPU_DRIVER_FILES = ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd")


def count_gpus() -> int:
    """The GPUs that torch can use. Hosts without a GPU driver are spared importing torch."""
    if not any(Path(name).exists() for name in GPU_DRIVER_FILES):
        return 0
    import torch

    return torch.cuda.device_count()
