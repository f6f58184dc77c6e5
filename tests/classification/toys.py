"""Small classifiers for any test that needs one without training."""

import numpy as np

from foldkin.classification import Classifier, Evidence
from foldkin.encoders.space import Space, pack_fingerprint


def toy_space(width, depth=2):
    probes = pack_fingerprint(np.random.default_rng(0).normal(size=(4, width)))
    return Space("toy/model", "esm2", width, depth, "mean", "J>X", 1022, 128, probes)


def toy_classifier(prototypes, *, space, layers, labels=None, name="toy"):
    """Call the nearest prototype, and accept at 0.005 when its cosine is above 0.9."""
    evidence = Evidence(
        right=np.linspace(0.9, 1, 500, dtype=np.float32),
        wrong=np.linspace(0.8, 0.899, 100, dtype=np.float32),
        unknown=np.linspace(0.8, 0.8999, 20_000, dtype=np.float32),
    )
    labels = labels or [f"1.10.8.{10 * (index + 1)}" for index in range(len(prototypes))]
    return Classifier.from_prototypes(
        prototypes, labels, name=name, space=space, layers=layers, evidence=evidence
    )
