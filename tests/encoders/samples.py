"""Sequences and measures that the encoder tests share."""

import numpy as np

ESM2_8M = "facebook/esm2_t6_8M_UR50D"
ESM2_35M = "facebook/esm2_t12_35M_UR50D"


def random_sequences(lengths, seed=0):
    generator = np.random.default_rng(seed)
    return ["".join(generator.choice(list("ACDEFGHIKLMNPQRSTVWY"), length)) for length in lengths]


def relative_error(found, expected):
    """The largest distance between matching vectors, as a share of the expected one's norm."""
    return (np.linalg.norm(found - expected, axis=-1) / np.linalg.norm(expected, axis=-1)).max()


def mean_vectors(encoder, sequences, layer=3):
    return encoder.embed(sequences, layers=[layer], pooling="mean")[layer]
