"""Small classifiers for any test that needs one without training."""

import numpy as np

from foldkin.classification import Classifier, ClassifierMetadata, Evidence, Rule
from foldkin.classification.confidence import Confidence
from foldkin.classification.head import LOGIT_SCALE, NEIGHBOUR_WIDTH, CosineHead, round_rows
from foldkin.classification.hierarchy import count_levels
from foldkin.classification.members import Members
from foldkin.encoders.space import Space, pack_fingerprint


def toy_space(width, depth=2):
    probes = pack_fingerprint(np.random.default_rng(0).normal(size=(4, width)))
    return Space("toy/model", "esm2", width, depth, "mean", "J>X", 1022, 128, probes)


def evidence_of(right, wrong, unknown, levels=1):
    """Evidence from three samples of scores. A call is right at every level, or at none."""
    sizes = [len(right), len(wrong), len(unknown)]
    scores = np.concatenate([right, wrong, unknown]).astype(np.float32)
    depths = np.repeat([levels, 0, 0], sizes).astype(np.uint8)
    return Evidence(
        np.tile(scores[:, None], levels),
        depths,
        np.repeat([False, False, True], sizes),
        np.ones(len(scores), np.uint64),
    )


def toy_classifier(
    prototypes, *, space, layers, labels=None, name="toy", evidence=None, members_each=1
):
    """Call the nearest prototype, and accept at 0.005 when its cosine is above 0.9."""
    labels = labels or [f"1.10.8.{10 * (index + 1)}" for index in range(len(prototypes))]
    levels = count_levels(labels)
    metadata = ClassifierMetadata(
        name=name, space=space, layers=layers, labels=labels, head="cosine"
    )
    classes = np.repeat(np.arange(len(labels)), members_each)
    members = Members(
        id_bytes=np.frombuffer("\n".join(f"m{n}" for n in range(len(classes))).encode(), np.uint8),
        classes=classes,
        points=round_rows(prototypes[classes, :NEIGHBOUR_WIDTH])[0],
        lengths=np.full(len(classes), 100),
        logits=np.zeros(len(classes), np.float32),
        intruders=np.zeros(len(labels), np.float32),
        keys=np.empty(0, np.uint64),
    )
    confidence = Confidence.of_softmax(levels)
    confidence.weights[:] = 0
    confidence.weights[:, 0] = 1 / LOGIT_SCALE
    # Unknown domains score lower still than noise does, so that no input seems to hold any.
    unknown = np.append(np.linspace(-2, -1, 17_000), np.linspace(0.8, 0.8999, 3000))
    samples = np.linspace(0.9, 1, 500), np.linspace(0.8, 0.899, 100), unknown
    evidence = evidence or evidence_of(*samples, levels)
    return Classifier.from_parts(metadata, CosineHead(prototypes), members, confidence, evidence)


def predict(classifier, vectors, lengths=None, **rule):
    """A classifier's calls on a matrix for each layer."""
    if lengths is None:
        lengths = np.full(len(next(iter(vectors.values()))), 100)
    return classifier.judge(Rule(**rule)).decide(classifier.score(vectors, lengths))
