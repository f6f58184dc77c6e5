"""Sequences whose relations are known, and the checks for the outside programs."""

import os

import numpy as np
import pytest

from foldkin.errors import InputError

RESIDUES = list("ACDEFGHIKLMNPQRSTVWY")


def require(*packages):
    for package in packages:
        try:
            package.check()
        except InputError as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


def protein(seed, length=120):
    return "".join(np.random.default_rng(seed).choice(RESIDUES, length))


def mutate(sequence, share, seed=0):
    """Change exactly this share of the residues."""
    random, residues = np.random.default_rng(seed), list(sequence)
    for position in random.permutation(len(residues))[: round(share * len(residues))]:
        residues[position] = random.choice([r for r in RESIDUES if r != residues[position]])
    return "".join(residues)
