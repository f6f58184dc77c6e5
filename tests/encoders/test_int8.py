"""The int8 kernels against integer arithmetic, scipy's Hadamard matrix and torch's fp32."""

import numpy as np
import pytest
import torch
from scipy.linalg import hadamard

from foldkin.encoders.calibration import calibrate
from foldkin.encoders.int8 import bounds, products, rows
from foldkin.encoders.int8.linear import Int8Linear
from foldkin.encoders.network import Linear, Norm
from tests.encoders.samples import relative_error


@pytest.fixture(params=products.PRODUCTS)
def product(request):
    if not request.param.is_offered():
        pytest.skip("not offered on this CPU")
    return request.param


def awkward_rows(count, width):
    """Rows that, once spread, are random, one-signed, or packed into one value, pair or group."""
    generator = np.random.default_rng(0)
    spread = generator.normal(size=(count, width))
    spread[0], spread[1], spread[2:8] = 1, -1, 0
    spread[2, 0], spread[3, :2], spread[4, :2] = 1, 1, -1
    spread[5, :32], spread[6, :32] = np.tile([1, 1, 0, 0], 8), np.tile([0, 0, -1, -1], 8)
    return (hadamard(16) @ spread.reshape(count, 16, -1) / 16).reshape(count, -1).astype(
        "f"
    ), spread


def quantise_both(x, weights):
    width = x.shape[1]
    one, zero = np.ones(width, "f"), np.zeros(width, "f")
    a, a_scales = np.empty(x.shape, np.uint8), np.empty(len(x), "f")
    w, w_scales = np.empty(weights.shape, np.int8), np.empty(len(weights), "f")
    rows.quantise_activations(x, rows.NO_NORM, 0.0, one, zero, a, a_scales)
    rows.quantise_weights(weights, one, w, w_scales)
    return a, a_scales, w, w_scales


def test_rows_are_spread_and_rounded_to_the_nearest_step():
    x, spread = awkward_rows(40, 480)
    a, a_scales, w, w_scales = quantise_both(x, x)
    for values, steps in [(a - 128.0, a_scales[:, None]), (w, 16 * w_scales[:, None])]:
        assert (np.abs(values * steps - spread) <= 0.501 * steps).all()


# The larger shape takes several passes over both rows and inputs, and a part-filled set of panels.
@pytest.mark.parametrize(("count", "width", "outputs"), [(160, 32, 16), (640, 2144, 176)])
def test_products_are_exact_even_for_the_worst_rows(product, count, width, outputs):
    a, _, w, _ = quantise_both(awkward_rows(count, width)[0], awkward_rows(outputs, width)[0])
    signed = a.astype(float) - bounds.ZERO_POINT
    assert abs(signed[5] @ w[5]) > 30_000, "the rows no longer come near the 16-bit limit"
    np.testing.assert_array_equal(product(w)(a), signed @ w.T)


@pytest.mark.parametrize("activation", [None, "relu", "gelu"])
@pytest.mark.parametrize("norm", [None, "rms", "layer"])
def test_a_projection_of_any_shape_follows_fp32(product, norm, activation):
    def draw(*shape):
        return torch.randn(shape, generator=generator)

    generator = torch.Generator().manual_seed(0)
    x = draw(101, 72) * draw(72).exp() + 3 * draw(72)
    norm = norm and Norm(draw(72), draw(72) if norm == "layer" else None, 1e-5)
    linear = Linear(draw(200, 72), draw(200), norm, activation)
    quantised = Int8Linear(linear, calibrate(linear, x), product)
    # Each side's steps are about 1/30 of its spread, which makes an error near 1.4%.
    assert relative_error(quantised(x).numpy(), linear(x).numpy()) < 0.03
    residual = draw(101, 200)
    torch.testing.assert_close(quantised(x, add_to=residual.clone()), residual + quantised(x))


def test_gelu_matches_torch():
    x = torch.cat([torch.linspace(-12, 12, 2001), torch.tensor([-1e30, 1e30])])
    y, one = x[None].numpy().copy(), np.ones(len(x), "f")
    rows.dequantise(y, one[:1], one, 0 * one, rows.GELU)
    torch.testing.assert_close(torch.tensor(y[0]), torch.nn.functional.gelu(x), atol=1e-5, rtol=0)


@pytest.mark.parametrize("activation", [None, "relu", "gelu"])
@pytest.mark.parametrize("damage", [torch.nan, torch.inf, 1e30])
def test_an_overflow_shows_in_its_own_row_only(product, activation, damage):
    x = torch.randn(9, 64, generator=torch.Generator().manual_seed(0))
    linear = Linear(torch.eye(64), activation=activation)
    quantised = Int8Linear(linear, calibrate(linear, x), product)
    x[4, 11] = damage
    assert quantised(x).isfinite().all(dim=1).tolist() == [row != 4 for row in range(9)]


def test_a_product_that_saturates_or_is_missing_loses_the_race():
    class Saturating(products.OneDnnProduct):
        is_offered = staticmethod(lambda: True)

        def __init__(self, weights):
            self.weights = torch.tensor(weights).float()

        def __call__(self, activations):
            return ((torch.tensor(activations) - 128.0) @ self.weights.T).clamp(max=32767).numpy()

    class Missing(Saturating):
        def __init__(self, weights):
            raise RuntimeError("no such operator")

    assert products._race((Saturating, Missing)) is None
