"""Classifiers: from a domain's vectors to a label, with an error rate that can be relied on.

A `Classifier` has three parts. Its *head* picks the best label and measures how clear the pick
was. Its *confidence* weighs those measures into one score. Its *evidence* records how domains that
the head never saw fared at each score, which turns a score into a probability and an expected
error for any share of domains from unknown superfamilies.

Loading and predicting need numpy alone. Fitting, in `foldkin.classification.training`, uses torch.
"""

from foldkin.classification.artefact import ClassifierMetadata
from foldkin.classification.calibration import Evidence
from foldkin.classification.classifier import OTHER, Classifier, load_classifier
from foldkin.classification.names import read_names

__all__ = [
    "DEFAULT_CLASSIFIER",
    "DEFAULT_MAX_ERROR",
    "DEFAULT_UNKNOWN_SHARE",
    "OTHER",
    "Classifier",
    "ClassifierMetadata",
    "Evidence",
    "load_classifier",
    "read_names",
]

DEFAULT_CLASSIFIER = "cath-esm2-35m"
DEFAULT_MAX_ERROR = 0.005
DEFAULT_UNKNOWN_SHARE = 0.3
