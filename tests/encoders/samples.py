"""Sequences and measures that the encoder tests share."""

import numpy as np
import torch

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


def attention_case(lengths, width, positions, heads=2):
    """Random (qkv, rotations, distance bias), with the one table that `positions` names."""
    generator = torch.Generator().manual_seed(0)
    qkv = torch.randn(sum(lengths), 3, heads, width, generator=generator)
    angles = 3 * torch.randn(1024, width // 2, generator=generator)
    rotations = torch.complex(angles.cos(), angles.sin()) if positions == "rotations" else None
    bias = torch.randn(heads, 2045, generator=generator) if positions == "bias" else None
    return qkv, rotations, bias


def textbook_attention(qkv, lengths, scale, rotations, distance_bias):
    mixed = []
    for window in qkv.double().split(lengths):
        (q, k, v), places = window.unbind(1), torch.arange(len(window))
        if rotations is not None:
            pairs = torch.view_as_complex(torch.stack([q, k]).unflatten(-1, (-1, 2)))
            q, k = torch.view_as_real(pairs * rotations[places, None]).flatten(-2)
        scores = scale * torch.einsum("qhd,khd->hqk", q, k)
        if distance_bias is not None:
            scores += distance_bias[:, distance_bias.shape[1] // 2 + places - places[:, None]]
        mixed.append(torch.einsum("hqk,khd->qhd", scores.softmax(-1), v))
    return torch.cat(mixed).float()
