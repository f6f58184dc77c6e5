import dataclasses
import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from foldkin.encoders import Space, load_encoder, published
from foldkin.encoders.checkpoint import Checkpoint
from foldkin.errors import RunError
from tests.encoders import checkpoints
from tests.encoders.samples import ESM2_8M


def edited_copy(folder, change):
    source = Checkpoint(ESM2_8M).folder
    shutil.copy(source / "config.json", folder)
    weights = load_file(source / "model.safetensors")
    changed = {name: change(w) if w.is_floating_point() else w for name, w in weights.items()}
    save_file(changed, folder / "model.safetensors")
    return folder


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_half_precision_copy_of_a_real_model_is_the_same_space(tmp_path, dtype):
    copy = load_encoder(edited_copy(tmp_path, lambda w: w.to(dtype))).space("mean")
    assert copy.matches(load_encoder(ESM2_8M).space("mean"))


def test_a_slightly_retrained_real_model_is_another_space(tmp_path):
    generator = torch.Generator().manual_seed(0)

    def retrain(w):
        return w * (1 + 0.03 * torch.randn(w.shape, generator=generator)) if w.ndim == 2 else w

    retrained = load_encoder(edited_copy(tmp_path, retrain)).space("mean")
    assert not retrained.matches(load_encoder(ESM2_8M).space("mean"))


def test_prott5_with_and_without_its_decoder_is_one_space(tiny_t5, tmp_path):
    full = load_encoder(checkpoints.write_prott5(tmp_path, decoder=True))
    assert full.space("mean").matches(load_encoder(tiny_t5).space("mean"))


def test_new_weights_in_the_same_folder_are_noticed(tmp_path):
    before = load_encoder(checkpoints.write_prott5(tmp_path, seed=1)).space("mean")
    after = load_encoder(checkpoints.write_prott5(tmp_path, seed=2)).space("mean")
    assert not after.matches(before)


def test_pooling_and_rules_are_part_of_a_space_and_it_survives_json(tiny_esm):
    encoder = load_encoder(tiny_esm)
    space = encoder.space("mean")
    assert Space(**json.loads(json.dumps(dataclasses.asdict(space)))).matches(space)
    assert not space.matches(encoder.space("bos"))
    for change in ({"window": 510}, {"overlap": 0}, {"residue_rule": "J>X"}):
        assert not space.matches(dataclasses.replace(space, **change))


@pytest.mark.parametrize(
    ("model", "own", "other"),
    [
        ("Rostlab/prot_t5_xl_half_uniref50-enc", "xl_u50", "bfd"),
        ("Rostlab/prot_t5_xl_uniref50", "xl_u50", "bfd"),
        ("Rostlab/prot_t5_xl_bfd", "bfd", "xl_u50"),
    ],
)
def test_published_vectors_tell_the_real_prott5_checkpoints_apart(shared_data, model, own, other):
    """bio_embeddings' reference outputs, whose first case is PROTEIN."""
    own, other = (
        np.load(shared_data / "prott5" / f"prottrans_t5_{name}.npz")["test_case 1"].mean(axis=0)
        for name in (own, other)
    )
    published.check_published_vector(model, own)
    with pytest.raises(RunError, match="does not give its published vector"):
        published.check_published_vector(model, other)
