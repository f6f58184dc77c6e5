"""Our fp32 vectors against transformers', which sees one sequence at a time."""

import re

import numpy as np
import pytest
import torch
import transformers

from foldkin.encoders import load_encoder
from tests.encoders import checkpoints
from tests.encoders.samples import ESM2_8M, ESM2_35M, random_sequences, relative_error

SEQUENCES = [*random_sequences([1, 2, 7, 33, 33, 150, 1000]), "MUZOBJXK"]
WRITERS = {
    "esm2": checkpoints.write_esm2,
    "esm1b": checkpoints.write_esm1b,
    "prott5": checkpoints.write_prott5,
    "prott5-with-decoder": lambda folder: checkpoints.write_prott5(folder, decoder=True),
    "protbert": checkpoints.write_protbert,
}
# The order of ProtT5's spiece.model, which one test below confirms.
PROTT5_LETTERS = "ALGVSREDTIPKFQNYMHWCXBOUZ"


def reference_states(name, model):
    """Yield each sequence's hidden states (layers, tokens, width), by the authors' recipes."""
    masked = [" ".join(re.sub("[UZOBJ]", "X", sequence)) for sequence in SEQUENCES]
    if name.startswith("prott5"):
        module = transformers.T5EncoderModel.from_pretrained(model, dtype=torch.float32)
        inputs = [[3 + PROTT5_LETTERS.index(r) for r in text.split()] + [1] for text in masked]
    elif name == "protbert":
        module = transformers.BertModel.from_pretrained(model)
        inputs = transformers.BertTokenizer.from_pretrained(model)(masked)["input_ids"]
    else:
        module = transformers.EsmModel.from_pretrained(model)
        inputs = transformers.EsmTokenizer.from_pretrained(model)(SEQUENCES)["input_ids"]
    for tokens in inputs:
        with torch.inference_mode():
            output = module(torch.tensor([tokens]), output_hidden_states=True)
        assert torch.equal(output.hidden_states[-1], output.last_hidden_state)
        yield torch.cat(output.hidden_states[1:]).numpy()


@pytest.mark.parametrize("name", [*WRITERS, ESM2_8M, ESM2_35M])
def test_every_layer_and_pooling_agrees_with_transformers(name, tmp_path):
    model = WRITERS[name](tmp_path) if name in WRITERS else name
    encoder = load_encoder(model, device="cpu")
    states = list(reference_states(name, model))
    first = 0 if name.startswith("prott5") else 1
    recipes = {"mean": lambda s: s[:, first:-1].mean(1), "eos": lambda s: s[:, -1]}
    if first:
        recipes |= {"bos": lambda s: s[:, 0], "special": lambda s: (s[:, 0] + s[:, -1]) / 2}
    layers = range(1, len(states[0]) + 1)

    for pooling, recipe in recipes.items():
        vectors = encoder.embed(SEQUENCES, layers=layers, pooling=pooling)
        expected = np.stack([recipe(s) for s in states], axis=1)
        # Sums in another order cost about 1e-6; one wrong token or position costs over 1e-3.
        assert relative_error(np.stack([vectors[layer] for layer in layers]), expected) < 1e-4


def test_prott5_letters_are_those_of_the_published_vocabulary(shared_data):
    import sentencepiece

    vocabulary = sentencepiece.SentencePieceProcessor(str(shared_data / "prott5" / "spiece.model"))
    assert vocabulary.encode(" ".join(PROTT5_LETTERS)) == list(range(3, 28))
    assert vocabulary.eos_id() == 1
