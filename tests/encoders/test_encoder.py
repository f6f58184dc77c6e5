import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
import torch

from foldkin.encoders import load_encoder, pooling
from foldkin.errors import InputError, RunError
from tests.encoders import checkpoints
from tests.encoders.samples import mean_vectors, random_sequences, relative_error

# fp32 sums in another order differ by about 1e-6.
ROUNDING = 1e-5


@pytest.mark.parametrize(
    "write", [checkpoints.write_esm2, checkpoints.write_prott5, checkpoints.write_protbert]
)
def test_a_vector_does_not_depend_on_its_batch(write, tmp_path):
    encoder = load_encoder(write(tmp_path), device="cpu")
    sequences = random_sequences([5, 90, 1, 40, 40, 300, 17, 1100, 40])
    alone = np.concatenate([mean_vectors(encoder, [sequence]) for sequence in sequences])
    assert relative_error(mean_vectors(encoder, sequences), alone) < ROUNDING


def test_layers_come_back_under_their_own_numbers(tiny_esm):
    encoder = load_encoder(tiny_esm, device="cpu")
    together = encoder.embed(["MKVL"], layers=[3, 1, 3], pooling="mean")
    assert list(together) == [3, 1]
    for layer, vectors in together.items():
        assert vectors.dtype == np.float32
        np.testing.assert_array_equal(vectors, mean_vectors(encoder, ["MKVL"], layer))
    assert mean_vectors(encoder, []).shape == (0, 64)


def test_layers_past_the_deepest_are_never_read(tmp_path):
    name = "esm.encoder.layer.2.output.dense.weight"
    encoder = load_encoder(checkpoints.write_esm2(tmp_path, edit=lambda w: w.pop(name)))
    assert np.isfinite(mean_vectors(encoder, ["MKVL"], layer=2)).all()
    with pytest.raises(InputError, match=f"lack {name}"):
        mean_vectors(encoder, ["MKVL"], layer=3)


@pytest.mark.parametrize("layers", [[0], [-1], [4], [], [1.5]])
def test_a_layer_that_the_model_lacks_is_refused(tiny_esm, layers):
    with pytest.raises(InputError, match="has layers 1 to 3"):
        load_encoder(tiny_esm).embed(["MKVL"], layers=layers, pooling="mean")


@pytest.mark.parametrize("kind", ["bos", "special"])
def test_prott5_has_no_start_token_to_pool(tiny_t5, kind):
    with pytest.raises(InputError, match=f"no {kind} pooling: choose mean or eos"):
        load_encoder(tiny_t5).space(kind)


@pytest.mark.parametrize("sequence", ["", "mkvl", "MK L", "MKÉL"])
def test_an_uncleaned_sequence_is_refused_rather_than_misread(tiny_esm, sequence):
    with pytest.raises(InputError, match="capital letters"):
        mean_vectors(load_encoder(tiny_esm), [sequence])


def test_an_absent_device_is_refused(tiny_esm):
    with pytest.raises(InputError, match="'cuda:99' is not here"):
        load_encoder(tiny_esm, device="cuda:99")


def test_a_long_sequence_is_pooled_from_overlapping_windows(tmp_path):
    import transformers

    folder = checkpoints.write_esm1b(tmp_path)
    module = transformers.EsmModel.from_pretrained(folder)
    tokenizer = transformers.EsmTokenizer.from_pretrained(folder)
    (sequence,) = random_sequences([2000])
    starts, handovers = (0, 489, 978), (0, 755, 1244, 2000)
    with torch.inference_mode():
        windows = tokenizer([sequence[at : at + 1022] for at in starts], return_tensors="pt")
        states = module(**windows).last_hidden_state.numpy()
    owned = zip(states, starts, pairwise(handovers), strict=True)
    residues = np.concatenate([s[1 + a - at : 1 + b - at] for s, at, (a, b) in owned])
    ends = states[0, 0], states[-1, -1]
    expected = {"mean": residues.mean(0), "bos": ends[0], "eos": ends[1], "special": sum(ends) / 2}

    encoder = load_encoder(folder, device="cpu")
    for kind, vector in expected.items():
        found = encoder.embed([sequence], layers=[3], pooling=kind)[3]
        assert relative_error(found, vector) < ROUNDING


def test_titin_among_short_sequences_is_embedded_to_its_last_residue(tiny_t5):
    encoder = load_encoder(tiny_t5, device="cpu")
    short, just_over, titin = random_sequences([1, 1023, 35_213])
    changed = titin[:-1] + ("A" if titin[-1] != "A" else "W")
    vectors = mean_vectors(encoder, [short, titin, just_over, changed], layer=1)
    assert np.isfinite(vectors).all()
    assert not np.array_equal(vectors[1], vectors[3])


def limit_memory(monkeypatch, tokens, error):
    """Make the device fail on larger batches, and return the list of the sizes that it refuses."""
    refused, sum_states = [], pooling._sum_states

    def limited(forward, layers, batch, device):
        if sum(batch.lengths) > tokens:
            refused.append(sum(batch.lengths))
            raise error
        return sum_states(forward, layers, batch, device)

    monkeypatch.setattr(pooling, "_sum_states", limited)
    return refused


@pytest.mark.parametrize(
    "error",
    [torch.OutOfMemoryError("CUDA out of memory"), RuntimeError("CUBLAS_STATUS_ALLOC_FAILED")],
)
def test_batches_shrink_when_memory_runs_out_and_stay_small(tiny_esm, monkeypatch, error):
    encoder = load_encoder(tiny_esm, device="cpu")
    sequences = random_sequences(range(10, 60))
    expected = mean_vectors(encoder, sequences)
    refused = limit_memory(monkeypatch, 70, error)
    assert relative_error(mean_vectors(encoder, sequences), expected) < ROUNDING
    assert refused
    refused.clear()
    mean_vectors(encoder, sequences)
    assert not refused


def test_no_memory_for_one_sequence_ends_the_run_with_a_reason(tiny_esm, monkeypatch):
    limit_memory(monkeypatch, 10, torch.OutOfMemoryError("CUDA out of memory"))
    with pytest.raises(RunError, match="even one sequence of 52 tokens"):
        mean_vectors(load_encoder(tiny_esm), random_sequences([50]))


def test_other_errors_are_not_mistaken_for_lack_of_memory(tiny_esm, monkeypatch):
    limit_memory(monkeypatch, 10, RuntimeError("illegal memory access"))
    with pytest.raises(RuntimeError, match="illegal memory access"):
        mean_vectors(load_encoder(tiny_esm), random_sequences([50, 50]))


def test_torch_keeps_its_thread_count(tiny_esm):
    from concurrent.futures import ThreadPoolExecutor

    threads = torch.get_num_threads()
    mean_vectors(load_encoder(tiny_esm, device="cpu"), random_sequences([300] * 6))
    with ThreadPoolExecutor(1) as new_thread:
        assert new_thread.submit(torch.get_num_threads).result() == threads
    assert torch.get_num_threads() == threads


def test_encoders_run_on_a_host_with_only_torch_numpy_and_safetensors(tiny_t5):
    script = """
import sys
absent = "transformers huggingface_hub numba polars pyarrow pydantic ray rich boto3"
sys.modules.update(dict.fromkeys(absent.split()))
from foldkin.encoders import load_encoder
assert "torch" not in sys.modules
encoder = load_encoder(sys.argv[1], device="cpu")
assert encoder.tune("auto", layers=[3], pooling="mean") != "int8"
print(encoder.embed(["MKVL"], layers=[3], pooling="mean")[3].shape)
"""
    run = subprocess.run([sys.executable, "-c", script, tiny_t5], capture_output=True, text=True)
    assert run.stdout == "(1, 64)\n", run.stderr
