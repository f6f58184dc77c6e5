"""Fitting a classifier to vectors: the head, then its confidence, then the evidence.

Validation domains show how the head does on remote members of superfamilies that it knows. Unknown
superfamilies are scarce in validation sets, so more are made: further heads are fitted, each
without a share of the labels, and are then shown domains of the labels that they lack.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from foldkin.classification.artefact import ClassifierMetadata
from foldkin.classification.calibration import Evidence
from foldkin.classification.classifier import OTHER, Classifier, barred_offsets
from foldkin.classification.confidence import Confidence
from foldkin.classification.fitting import fit_head
from foldkin.classification.head import CosineHead, unit_rows
from foldkin.classification.logistic import fit_logistic

logger = logging.getLogger(__name__)

UNKNOWN = -1
FOLDS = 10
# Relatives are mistaken for the same thing, so more of them would add weight and no evidence.
WITHHELD_PER_LABEL = 3
# Weighing errors this much more fits the confidence to the surest calls, where thresholds lie.
ERROR_COST = 30.0
_OUTSIDERS = 5
_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Examples:
    vectors: np.ndarray
    """(rows, joined width) float32."""
    classes: np.ndarray
    """Each row's index in the classifier's labels, or `UNKNOWN`."""

    @classmethod
    def of(cls, vectors: np.ndarray, labels: Iterable[str], known: Sequence[str]) -> Self:
        index = {label: number for number, label in enumerate(known)}
        return cls(vectors, np.array([index.get(label, UNKNOWN) for label in labels], np.int64))


class _Fit(NamedTuple):
    """A head, with what is known of each of its classes."""

    head: CosineHead
    traits: np.ndarray
    barred: np.ndarray

    def measure(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's class, and its two cosines, that class's traits and its bar."""
        classes, cosines = self.head.pick([vectors])
        return classes, np.column_stack([cosines, self.traits[classes], self.barred[classes]])


def fit_classifier(
    metadata: ClassifierMetadata, training: Examples, validation: Examples, *, seed: int
) -> Classifier:
    """Fit and calibrate. Each of the metadata's labels needs a training example."""
    barred = barred_offsets(metadata.labels)
    logger.info("Fitting %d labels to %d domains.", len(barred), len(training.classes))
    fit = _fit(training, barred, seed)
    picked, measures = fit.measure(validation.vectors)
    named = [number for number, label in enumerate(metadata.labels) if label != OTHER]
    is_known = np.isin(validation.classes, named)
    is_right = is_known & (picked == validation.classes)
    logger.info(
        "Validation: %.1f%% right of %d domains with known labels, and %d with unknown ones.",
        100 * is_right.sum() / is_known.sum(),
        is_known.sum(),
        (~is_known).sum(),
    )
    right, wrong, novel = measures[is_right], measures[is_known & ~is_right], measures[~is_known]
    withheld = list(_measure_withheld(training, named, barred, seed))
    weights = _fit_weights(right, np.concatenate([wrong, novel, *withheld]))

    def score(rows: np.ndarray) -> np.ndarray:
        return (rows[:, :-1] @ weights + rows[:, -1]).astype(np.float32)

    unknown = np.append(score(novel), _make_up_for_rivals([score(rows) for rows in withheld]))
    offsets = fit.traits @ weights[2:] + barred
    confidence = Confidence(weights[:2].astype(np.float32), offsets.astype(np.float32))
    evidence = Evidence(score(right), score(wrong), unknown)
    return Classifier.from_parts(metadata, fit.head, confidence, evidence)


def _fit(examples: Examples, barred: np.ndarray, seed: int) -> _Fit:
    head = fit_head(examples.vectors, examples.classes, seed=seed)
    return _Fit(head, _class_traits(head, examples), barred)


def _class_traits(head: CosineHead, examples: Examples) -> np.ndarray:
    """For each class: its log size, its members' mean cosine, and its nearest outsiders'.

    One cosine means different things in different classes. It is high for a large and diverse one,
    and nothing special for one that has close relatives under other labels.
    """
    sizes = np.bincount(examples.classes)
    own = np.empty(len(examples.classes))
    outsiders = np.zeros((len(sizes), _OUTSIDERS), np.float32)
    for start in range(0, len(own), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        cosines = head.directions @ unit_rows(head.project([examples.vectors[block]])).T
        members = examples.classes[block], np.arange(cosines.shape[1])
        own[block] = cosines[members]
        cosines[members] = -1
        outsiders = np.partition(np.hstack([outsiders, cosines]), -_OUTSIDERS)[:, -_OUTSIDERS:]
    typical = np.bincount(examples.classes, own) / sizes
    return np.column_stack([np.log(sizes), typical, outsiders.mean(axis=1)])


def _measure_withheld(
    training: Examples, named: Sequence[int], barred: np.ndarray, seed: int
) -> Iterator[np.ndarray]:
    """Withhold each named class once, and measure a few members with the head that lacks it."""
    if len(barred) < 3:  # A head needs two classes.
        return
    random = np.random.default_rng(seed)
    folds = np.array_split(random.permutation(named), min(FOLDS, len(named)))
    for number, withheld in enumerate(folds, start=1):
        logger.info("Fitting without a share of the labels: %d of %d.", number, len(folds))
        is_kept = ~np.isin(training.classes, withheld)
        kept, classes = np.unique(training.classes[is_kept], return_inverse=True)
        fit = _fit(Examples(training.vectors[is_kept], classes), barred[kept], seed)
        members = (np.flatnonzero(training.classes == class_) for class_ in withheld)
        shown = np.concatenate([random.permutation(rows)[:WITHHELD_PER_LABEL] for rows in members])
        yield fit.measure(training.vectors[shown])[1]


def _make_up_for_rivals(folds: Sequence[np.ndarray]) -> np.ndarray:
    """Pool the scores of withheld domains, less the lowest one in `len(folds)`.

    A fold's head lacks that share of the classes which could have attracted a domain, so it is
    fooled that much less often than the full head. Dropping low scores restores the rate.
    """
    if not folds:
        return np.empty(0, np.float32)
    scores = np.sort(np.concatenate(folds))
    return scores[len(scores) // len(folds) :]


def _fit_weights(right: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """Weigh the measures so as to tell right calls from the rest.

    Five numbers are too few to memorise the calls, which can therefore serve as the evidence too.
    """
    rows = np.concatenate([right, wrong])
    is_right = np.arange(len(rows)) < len(right)
    is_open = np.isfinite(rows[:, -1])
    rows, is_right = rows[is_open, :-1], is_right[is_open]
    if is_right.all() or not is_right.any():
        return np.eye(rows.shape[1])[0]  # Nothing to learn from: rank by the best cosine.
    return fit_logistic(rows, is_right, np.where(is_right, 1, ERROR_COST), ridge=1.0)[:-1]
