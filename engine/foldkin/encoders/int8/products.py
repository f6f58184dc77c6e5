"""Picks this CPU's fastest exact int8 matrix product, by trying each."""

import logging
import time
from collections.abc import Callable
from functools import cache, partial
from typing import Protocol

import numpy as np
import torch

from foldkin.encoders.cores import map_over_cores
from foldkin.encoders.int8.avx2 import Avx2Product
from foldkin.encoders.int8.bounds import SPAN, WEIGHT_PAIR, ZERO_POINT

_log = logging.getLogger(__name__)

# Libraries fall back on loops that are hundreds of times slower: too slow even to gate.
_HOPELESS = 4


class Product(Protocol):
    """Weights, packed once: int8 (outputs, inputs), padded and limited as `bounds` says."""

    row_multiple: int

    @staticmethod
    def is_offered() -> bool: ...

    def __init__(self, weights: np.ndarray) -> None: ...

    def __call__(self, activations: np.ndarray) -> np.ndarray:
        """Map uint8 (rows, inputs) to float32 (activations - ZERO_POINT) @ weights.T."""


class OneDnnProduct:
    """See `Product`. oneDNN comes with torch, and uses VNNI, AMX or Arm's dot products."""

    # oneDNN compiles a kernel for each shape, so shapes must be few.
    row_multiple = 32

    @staticmethod
    def is_offered() -> bool:
        return torch.backends.mkldnn.is_available()

    def __init__(self, weights: np.ndarray) -> None:
        outputs, inputs = weights.shape
        self._packed = torch.ops.onednn.qlinear_prepack(torch.from_numpy(weights), [512, inputs])
        self._scales = torch.ones(outputs)
        self._zero_points = torch.zeros(outputs, dtype=torch.int64)
        # As a bias this is free; as a zero point, oneDNN would sum the weights in every call.
        self._bias = torch.from_numpy(weights.sum(axis=1) * -float(ZERO_POINT)).float()

    def __call__(self, activations: np.ndarray) -> np.ndarray:
        # The input and the output each take a scale and a zero point; then comes the activation.
        inputs = torch.from_numpy(activations), 1.0, 0
        weights = self._packed, self._scales, self._zero_points, self._bias
        return torch.ops.onednn.qlinear_pointwise(
            *inputs, *weights, 1.0, 0, torch.float32, "none", [], ""
        ).numpy()


PRODUCTS: tuple[type[Product], ...] = (OneDnnProduct, Avx2Product)


@cache
def fastest_product() -> type[Product] | None:
    """All give the same sums, so the choice changes only the speed."""
    return map_over_cores(_race, [PRODUCTS], cores=1)[0]


def _race(kinds: tuple[type[Product], ...]) -> type[Product] | None:
    generator = np.random.default_rng(0)
    activations = generator.integers(-32, 33, (160, 1024))
    weights = generator.integers(-32, 33, (512, 1024), np.int8)
    # The largest pair of products that the bounds allow, which a careless kernel saturates.
    activations[0, :SPAN] = weights[0, :SPAN] = 0
    activations[0, :2], weights[0, :2] = 127, WEIGHT_PAIR // 2
    in_fp32 = partial(torch.mm, torch.tensor(activations).float(), torch.tensor(weights).float().T)
    unsigned = (activations + ZERO_POINT).astype(np.uint8)

    fastest, best = None, _HOPELESS * _seconds(in_fp32)
    for kind in kinds:
        try:
            if not kind.is_offered():
                continue
            multiply = partial(kind(weights), unsigned)
            exact = np.array_equal(multiply(), in_fp32())
        except (AttributeError, RuntimeError) as error:  # This build of torch lacks the operator.
            _log.debug("%s does not run: %s", kind.__name__, error)
            continue
        if exact and (seconds := _seconds(multiply)) < best:
            fastest, best = kind, seconds
    return fastest


def _seconds(run: Callable[[], object]) -> float:
    """The best of several short runs, of which some will have been left undisturbed."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < 20 and sum(times) < 0.2):
        started = time.perf_counter()
        run()
        times.append(time.perf_counter() - started)
    return min(times)
