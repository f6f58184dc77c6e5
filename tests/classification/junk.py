"""Sequences that are no protein domain, made by spoiling real ones."""

import numpy as np


def _stretch(sequence, length, random):
    start = random.integers(max(len(sequence) - length, 0) + 1)
    return sequence[start : start + length]


def _few_residues(sequence, random):
    alphabet = random.choice(list(sequence), random.integers(1, 6))
    return "".join(random.choice(alphabet, len(sequence)))


def _repeat(sequence, random):
    return (_stretch(sequence, random.integers(2, 9), random) * len(sequence))[: len(sequence)]


KINDS = {
    "shuffled": lambda sequence, random: "".join(random.permutation(list(sequence))),
    "reversed": lambda sequence, random: sequence[::-1],
    "few_residues": _few_residues,
    "repeat": _repeat,
    "peptide": lambda sequence, random: _stretch(sequence, random.integers(1, 21), random),
}


def make_junk(sequences, seed=0):
    """Map `KIND-NUMBER` to one spoilt sequence of each kind for each of `sequences`."""
    random = np.random.default_rng(seed)
    return {
        f"{kind}-{number}": spoil(sequence, random)
        for kind, spoil in KINDS.items()
        for number, sequence in enumerate(sequences)
    }
