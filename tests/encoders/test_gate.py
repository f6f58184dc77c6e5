import subprocess
import sys

import numpy as np
import pytest
import torch

from foldkin.encoders import gate, load_encoder
from foldkin.encoders.gate import Gate, measure_fidelity
from foldkin.encoders.int8.products import fastest_product
from foldkin.encoders.pooling import Pooler
from foldkin.errors import InputError, RunError
from tests.encoders import checkpoints
from tests.encoders.samples import ESM2_35M, mean_vectors, random_sequences, relative_error

SEQUENCES = random_sequences([30, 80, 200])
LAST = {"layers": [3], "pooling": "mean"}


@pytest.fixture
def int8():
    if fastest_product() is None:
        pytest.skip("this CPU has no fast int8 product")


@pytest.fixture
def int8_is_fastest(int8, monkeypatch):
    """Tiny models are too quick to time."""
    monkeypatch.setattr(gate, "promising_precisions", lambda device: ["int8"])
    monkeypatch.setattr(Gate, "_seconds", lambda self, precision: precision != "int8")


def test_a_common_component_cannot_hide_lost_detail():
    generator = np.random.default_rng(0)
    reference = 100 + generator.normal(size=(2, 30, 64))
    blurred = reference.copy()
    blurred[1] += 0.2 * generator.normal(size=(30, 64))
    fidelity = measure_fidelity(blurred, reference)
    assert fidelity.worst > 0.9999
    assert fidelity.centred_median == pytest.approx(1.04**-0.5, abs=0.005)
    assert not fidelity.passes


@pytest.mark.parametrize("damage", [-1.0, np.inf, np.nan])
def test_one_bad_vector_fails_the_gate(damage):
    reference = np.random.default_rng(0).normal(size=(1, 30, 64))
    vectors = reference.copy()
    assert measure_fidelity(vectors, reference).passes
    vectors[0, 7] *= damage
    assert not measure_fidelity(vectors, reference).passes


@pytest.mark.usefixtures("int8")
def test_int8_esm2_passes_on_held_out_domains(shared_data):
    domains = (shared_data / "cath" / "val.fasta").read_text().splitlines()[1::2][::60]
    encoder = load_encoder(ESM2_35M, device="cpu")
    case = {"layers": [4, 6, 8, 12], "pooling": "mean"}
    exact = np.stack(list(encoder.embed(domains, **case).values()))
    assert encoder.tune("int8", **case) == "int8"
    rounded = np.stack(list(encoder.embed(domains, **case).values()))
    assert relative_error(rounded, exact) > 1e-3, "int8 was not used"
    assert measure_fidelity(rounded, exact).passes


@pytest.mark.usefixtures("int8_is_fastest")
@pytest.mark.parametrize("write", [checkpoints.write_esm2, checkpoints.write_prott5])
def test_int8_vectors_do_not_depend_on_their_batch(write, tmp_path):
    encoder = load_encoder(write(tmp_path), device="cpu")
    assert encoder.tune("auto", **LAST) == "int8"
    alone = np.concatenate([mean_vectors(encoder, [sequence]) for sequence in SEQUENCES])
    # Scales shared within a batch would cost 1e-2. Attention's rounding can flip a few values.
    assert relative_error(mean_vectors(encoder, SEQUENCES), alone) < 1e-3


def add_outliers(weights):
    """Real T5 has a few feed-forward units that fire thousands of times harder than the rest.

    These come in twins whose effects cancel, so that any error in them swamps the true result.
    """
    for block in range(3):
        at = f"encoder.block.{block}.layer.1.DenseReluDense"
        up, down = weights[f"{at}.wi.weight"], weights[f"{at}.wo.weight"]
        up[0:8:2] *= 1000
        up[1:8:2], down[:, 1:8:2] = up[0:8:2], -down[:, 0:8:2]


@pytest.mark.usefixtures("int8_is_fastest")
def test_the_gate_falls_back_when_outliers_spoil_int8(tmp_path):
    encoder = load_encoder(checkpoints.write_prott5(tmp_path, edit=add_outliers), device="cpu")
    exact = mean_vectors(encoder, SEQUENCES)
    assert encoder.tune("auto", **LAST) == "fp32"
    with pytest.raises(InputError, match=r"int8 fails the fidelity gate .* worst cosine"):
        encoder.tune("int8", **LAST)
    np.testing.assert_array_equal(mean_vectors(encoder, SEQUENCES), exact)


@pytest.mark.usefixtures("int8")
def test_auto_keeps_fp32_where_it_is_timed_faster(tiny_esm, monkeypatch):
    monkeypatch.setattr(Gate, "_seconds", lambda self, precision: precision != "fp32")
    assert load_encoder(tiny_esm, device="cpu").tune("auto", **LAST) == "fp32"


@pytest.mark.usefixtures("int8_is_fastest")
def test_a_small_job_skips_the_search_and_a_verdict_is_reached_once(tmp_path, monkeypatch):
    def tune(residues):
        return load_encoder(tmp_path, device="cpu").tune("auto", **LAST, residues=residues)

    checkpoints.write_esm2(tmp_path)
    assert [tune(10_000), tune(1_000_000)] == ["fp32", "int8"]
    monkeypatch.delattr(Pooler, "_pool")
    assert [tune(1_000), tune(10_000)] == ["fp32", "int8"]


@pytest.mark.usefixtures("int8")
def test_what_the_gate_has_not_seen_runs_in_fp32(tiny_esm):
    encoder, plain = (load_encoder(tiny_esm, device="cpu") for _ in range(2))
    encoder.tune("int8", layers=[1, 2], pooling="mean")
    for layer, pooling, gated in [(3, "mean", False), (2, "bos", False), (2, "mean", True)]:
        ours, exact = (
            e.embed(SEQUENCES, layers=[layer], pooling=pooling) for e in (encoder, plain)
        )
        assert np.array_equal(ours[layer], exact[layer]) != gated


@pytest.mark.usefixtures("int8")
def test_workers_that_start_together_check_once_and_agree_exactly(tmp_path):
    script = """
import hashlib, logging, sys
from foldkin.encoders import load_encoder
logging.basicConfig(level="INFO")
encoder = load_encoder(sys.argv[1], device="cpu")
encoder.tune("int8", layers=[3], pooling="mean")
print(hashlib.sha256(encoder.embed(["MKVLAAGW"], layers=[3], pooling="mean")[3]).hexdigest())
"""
    command = [sys.executable, "-c", script, checkpoints.write_esm2(tmp_path)]
    workers = [subprocess.Popen(command, stdout=-1, stderr=-1, text=True) for _ in range(2)]
    outputs, logs = zip(*(worker.communicate() for worker in workers), strict=True)
    assert outputs[0] == outputs[1] != "", logs
    assert "".join(logs).count("checking int8") == 1


@pytest.mark.usefixtures("int8")
def test_a_damaged_or_unwritable_cache_only_costs_time(tiny_esm, tmp_path, monkeypatch):
    def vectors(cache):
        monkeypatch.setenv("FOLDKIN_CACHE", str(cache))
        encoder = load_encoder(tiny_esm, device="cpu")
        encoder.tune("int8", **LAST)
        return mean_vectors(encoder, SEQUENCES)

    expected = vectors(tmp_path)
    files = list(tmp_path.rglob("*.safetensors"))
    for file in files:
        file.write_bytes(file.read_bytes()[:-4])
    np.testing.assert_array_equal(vectors(tmp_path), expected)
    np.testing.assert_array_equal(vectors(files[0] / "not-a-folder"), expected)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize(
    "write", [checkpoints.write_esm2, checkpoints.write_prott5, checkpoints.write_protbert]
)
def test_half_precision_is_close_to_fp32(write, precision, tmp_path):
    encoder = load_encoder(write(tmp_path, depth=1), device="cpu")
    exact = mean_vectors(encoder, SEQUENCES, layer=1)
    assert encoder.tune(precision, layers=[1], pooling="mean") == precision
    # bf16 keeps 8 bits, so each rounding costs up to 4e-3.
    assert 1e-5 < relative_error(mean_vectors(encoder, SEQUENCES, layer=1), exact) < 2e-2


def test_weights_that_overflow_fp16_never_run_in_it(tmp_path, monkeypatch):
    def enlarge(weights):
        weights["encoder.block.0.layer.1.DenseReluDense.wo.weight"] *= 1e5

    monkeypatch.setattr(gate, "promising_precisions", lambda device: ["fp16"])
    monkeypatch.setattr(Gate, "_seconds", lambda self, precision: precision != "fp16")
    encoder = load_encoder(checkpoints.write_prott5(tmp_path, edit=enlarge), device="cpu")
    assert encoder.tune("auto", **LAST) == "fp32"
    with pytest.raises(InputError, match="its numbers overflow"):
        encoder.tune("fp16", **LAST)
    assert np.isfinite(mean_vectors(encoder, SEQUENCES)).all()


def test_a_vector_that_overflows_after_the_gate_is_recomputed_in_fp32(tmp_path):
    def overflow_on_x(weights):
        # Only X has channel 0, and no probe has an X.
        weights["shared.weight"][:, 0] = 0
        weights["shared.weight"][23, 0] = 100
        weights["encoder.block.0.layer.0.SelfAttention.v.weight"][:, 0] = 3e4

    encoder = load_encoder(checkpoints.write_prott5(tmp_path, edit=overflow_on_x), device="cpu")
    sequences = ["MKVLAAGW", "MKVLXAGW", "GWAAMKVL"]
    exact = mean_vectors(encoder, sequences, layer=1)
    encoder.tune("fp16", layers=[1], pooling="mean")
    errors = list(map(relative_error, mean_vectors(encoder, sequences, layer=1), exact))
    assert errors[1] < 1e-5 < min(errors[0], errors[2])


def test_weights_that_are_not_numbers_give_no_vectors(tmp_path):
    def spoil(weights):
        weights["esm.encoder.layer.0.output.dense.weight"][0, 0] = torch.nan

    encoder = load_encoder(checkpoints.write_esm2(tmp_path, edit=spoil))
    with pytest.raises(RunError, match="not finite even in fp32"):
        mean_vectors(encoder, SEQUENCES)


@pytest.mark.parametrize(
    ("precision", "message"),
    [("fp8", "needs a GPU with fp8"), ("int8", "only for ESM and ProtT5"), ("fp4", "is not auto")],
)
def test_a_precision_that_cannot_run_is_refused(tmp_path, precision, message):
    encoder = load_encoder(checkpoints.write_protbert(tmp_path), device="cpu")
    with pytest.raises(InputError, match=message):
        encoder.tune(precision, **LAST)
