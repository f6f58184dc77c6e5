"""Fitting classifiers to stored vectors, and finding out how far they can be trusted.

A `Plan` says which domains each head is fitted on, and which held-out cases it is then shown.
`fit_classifier` carries it out on `Vectors`, which wait on disk.
"""

from foldkin.training.fitting import calibrate_classifier, fit_classifier
from foldkin.training.labelled import describe, read_held_out, read_labelled
from foldkin.training.plan import Plan, plan_folds, plan_holdout
from foldkin.training.relatives import find_relatives
from foldkin.training.variants import DEFAULT_VARIANTS
from foldkin.training.vectors import Vectors

__all__ = [
    "DEFAULT_VARIANTS",
    "Plan",
    "Vectors",
    "calibrate_classifier",
    "describe",
    "find_relatives",
    "fit_classifier",
    "plan_folds",
    "plan_holdout",
    "read_held_out",
    "read_labelled",
]
