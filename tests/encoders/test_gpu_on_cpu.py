"""As much of the GPU paths as a CPU can run. `test_gpu.py` runs them on a card."""

from functools import partial

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

from foldkin.encoders import devices, models, pooling, transfers
from foldkin.encoders.calibration import calibrate
from foldkin.encoders.gate import measure_fidelity
from foldkin.encoders.gpu import attention, compiled, fp8
from foldkin.encoders.gpu.fp8 import Fp8Linear
from foldkin.encoders.network import Linear, Norm
from foldkin.encoders.probes import GATE_PROBES
from foldkin.errors import InputError
from tests.encoders import checkpoints, fake_graphs
from tests.encoders.samples import (
    ERRORS,
    ESM2_35M,
    attention_case,
    pool_ungated,
    random_sequences,
    relative_error,
    textbook_attention,
)

CPU, GPU = torch.device("cpu"), torch.device("cuda:0")
# Three batches of the larger size below, and then one of the smaller.
SEQUENCES = random_sequences([200, 190, 180, 150, 140, 130, 30, 7, 1])


def dense_flex_attention(q, k, v, score_mod, block_mask, scale):
    """Skips the tiles that the mask leaves out, as the GPU's kernel does, unlike the eager one."""
    queries, keys = torch.arange(q.shape[2])[:, None], torch.arange(q.shape[2])
    scores = score_mod(
        scale * q.float() @ k.float().mT, 0, torch.arange(q.shape[1])[:, None, None], queries, keys
    )
    tiles = block_mask.to_dense()[0, 0].bool()[queries // attention.TILE, keys // attention.TILE]
    allowed = tiles & block_mask.mask_mod(0, 0, queries, keys)
    return scores.masked_fill(~allowed, -torch.inf).softmax(-1).to(v.dtype) @ v


@pytest.fixture
def take_path(monkeypatch):
    """Make the CPU take a GPU's path, on one thread and in small sizes."""
    monkeypatch.setattr(compiled, "_SIZES", (256, 512))
    monkeypatch.setattr(pooling, "map_over_cores", lambda run, tasks, cores: map(run, tasks))
    return lambda path: monkeypatch.setattr(models, "gpu_path", lambda device: path)


@pytest.mark.filterwarnings("ignore:flex_attention called without")
@pytest.mark.parametrize("kernel", [attention.flex_attention, dense_flex_attention])
@pytest.mark.parametrize("positions", [None, "rotations", "bias"])
def test_packed_attention_follows_the_formula(positions, kernel, monkeypatch):
    monkeypatch.setattr(attention, "flex_attention", kernel)
    # Windows that span tiles, end at a tile's edge and share one; the ends lie beyond the bias.
    qkv, scoring, batch = attention_case([700, 68, 129, 126, 2, 1, 126], 24, positions)
    found = attention.PackedAttention(scoring, torch.tensor(batch.positions))(qkv)
    torch.testing.assert_close(found, textbook_attention(qkv, scoring, batch))


def test_packed_attention_skips_the_tiles_between_windows():
    _, scoring, batch = attention_case([200, 56, 128], 24, None)
    mask = attention.PackedAttention(scoring, torch.tensor(batch.positions))._mask
    assert mask.to_dense()[0, 0].tolist() == [[1, 1, 0], [1, 1, 0], [0, 0, 1]]


def test_fp8_passes_the_gate_with_real_weights(monkeypatch):
    def multiply(a, b, a_scales, a_kind, b_scales, b_kind, **options):
        """Gives what `scaled_mm` does, which is slow on a CPU."""
        return (a.float() @ b.float() * a_scales * b_scales).bfloat16()

    monkeypatch.setattr(fp8, "scaled_mm", multiply)
    found, exact = pool_ungated(ESM2_35M, CPU, "fp8", GATE_PROBES, layers=[4, 6, 8])
    assert relative_error(found, exact) > 1e-2, "fp8 was not used"
    assert measure_fidelity(found, exact).passes


def test_fp8_follows_fp32_and_its_errors_average_away():
    draw = partial(torch.randn, generator=torch.Generator().manual_seed(0))
    x = draw(400, 64) + 5 * draw(64)
    linear = Linear(draw(96, 64), draw(96), Norm(draw(64), draw(64), 1e-5), "gelu")
    found, exact = Fp8Linear(linear, calibrate(linear, x))(x).float().numpy(), linear(x).numpy()
    assert 1e-3 < relative_error(found, exact) < 0.03
    # Without centring, the weights' rounding alone would leave 2e-2.
    assert relative_error(found.mean(0), exact.mean(0)) < 3e-3


@pytest.mark.parametrize(
    ("write", "precision"), [(checkpoints.write_esm2, "bf16"), (checkpoints.write_prott5, "fp8")]
)
def test_a_block_compiles_whole_and_once_for_each_size(
    write, precision, take_path, tmp_path, monkeypatch
):
    take_path("compiled")
    torch.compiler.reset()
    # This traces everything, but needs no C++ compiler.
    backend = CompileCounterWithBackend("aot_eager")
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    found, exact = pool_ungated(write(tmp_path), CPU, precision, SEQUENCES)
    assert 1e-5 < relative_error(found, exact) < ERRORS[precision]
    assert backend.frame_count == 2


@pytest.mark.parametrize("write", [checkpoints.write_esm1b, checkpoints.write_prott5])
def test_replayed_graphs_give_each_batch_its_own_vectors(write, take_path, tmp_path, monkeypatch):
    take_path("graphs")
    graphs = fake_graphs.install(monkeypatch)
    monkeypatch.setattr(torch, "compile", lambda function, **options: function)
    monkeypatch.setattr(attention, "flex_attention", dense_flex_attention)
    found, exact = pool_ungated(write(tmp_path), CPU, "bf16", SEQUENCES)
    assert relative_error(found, exact) < ERRORS["bf16"]
    assert len(graphs) == 2 * 3, "one for each size and layer"


def test_the_next_batch_is_queued_before_a_result_is_awaited():
    queued = []
    results = (queued.append(index) or torch.tensor(index) for index in range(3))
    assert [(int(r), len(queued)) for r in transfers.receive(results)] == [(0, 2), (1, 3), (2, 3)]


def pretend_card(monkeypatch, capability):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "card")


@pytest.mark.parametrize(
    ("capability", "unasked", "offered"),
    [
        ((7, 5), ["fp16"], ["fp16"]),
        ((8, 0), ["bf16"], ["fp16", "bf16"]),
        ((9, 0), ["bf16"], ["fp16", "bf16", "fp8"]),
    ],
)
def test_auto_takes_only_plain_half_precision(capability, unasked, offered, monkeypatch):
    pretend_card(monkeypatch, capability)
    monkeypatch.delenv("FOLDKIN_GPU_PATH", raising=False)
    assert (devices.gpu_path(GPU), devices.promising_precisions(GPU)) == ("plain", unasked)
    narrow = ["fp16", "bf16", "fp8", "int8"]
    assert [name for name in narrow if not devices.find_obstacle(GPU, name)] == offered


def test_each_path_has_verdicts_of_its_own(monkeypatch):
    pretend_card(monkeypatch, (9, 0))
    descriptions = set()
    for path in devices.GPU_PATHS:
        monkeypatch.setenv("FOLDKIN_GPU_PATH", path)
        descriptions.add(devices.describe_device(GPU))
        assert devices.gpu_path(CPU) == "plain"
    assert len(descriptions) == 3


@pytest.mark.parametrize(
    ("path", "message"), [("fast", "expected plain or compiled"), ("graphs", "from Ampere on")]
)
def test_a_path_that_cannot_run_is_refused(path, message, monkeypatch):
    pretend_card(monkeypatch, (7, 5))
    monkeypatch.setenv("FOLDKIN_GPU_PATH", path)
    with pytest.raises(InputError, match=message):
        devices.gpu_path(GPU)
