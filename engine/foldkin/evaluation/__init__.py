"""How good a classifier is on labelled domains, and how good the simple alternatives are.

A domain is *known* if the classifier has its label. Accuracy and its kin are over the known
domains. Error rates among accepted calls are over all of them: an accepted call on an unknown
domain is an error.
"""

from foldkin.evaluation.baselines import blast_labels, length_labels, nearest_labels, random_labels
from foldkin.evaluation.domains import read_domains, training_domains
from foldkin.evaluation.tables import SCHEMAS, Evaluation, tabulate

__all__ = [
    "SCHEMAS",
    "Evaluation",
    "blast_labels",
    "length_labels",
    "nearest_labels",
    "random_labels",
    "read_domains",
    "tabulate",
    "training_domains",
]
