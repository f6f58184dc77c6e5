"""The share of unknown superfamilies that a run's error rates allow for."""

import logging

import numpy as np
import polars as pl

from foldkin.classification import Classifier
from foldkin.store import Job, Locations
from foldkin.store.files import Files
from foldkin.store.locations import read_located
from foldkin.store.manifests import CallSettings, Catalog

logger = logging.getLogger(__name__)

# This many fix the share far more closely than a classifier's own evidence does.
SAMPLE_ROWS = 200_000


def kept_share(catalog: Catalog, job: Job) -> float | None:
    """The share measured for this release, or else the highest for another, by this classifier."""
    earlier = [
        other for other in catalog.jobs.values() if other.calls and other.tables == job.tables
    ]
    own = [other for other in earlier if other.id == job.id and (other.finished or other.failed)]
    shares = [other.calls.kept_share for other in own or earlier if other.calls]
    return max(filter(None, shares), default=None)


def sample_scores(files: Files, calls: Locations, is_distinct: np.ndarray) -> np.ndarray:
    """The scores of evenly spaced distinct sequences."""
    records = np.flatnonzero(is_distinct & calls.found)
    sample = calls[records[:: len(records) // SAMPLE_ROWS + 1]]
    batches = read_located(files, sample, pl.Schema({"score": pl.Float32}), SAMPLE_ROWS)
    return np.concatenate([[], *(batch["score"] for batch in batches)])


def settle_share(
    settings: CallSettings,
    classifier: Classifier,
    scores: np.ndarray,
    *,
    is_given: bool,
    kept: float | None = None,
) -> CallSettings:
    """Raise a share that the user did not give to the `kept` one, or to what the scores show."""
    if not classifier.evidence:
        return settings
    share = kept if kept and not is_given else settings.unknown_share
    shown = classifier.evidence.share_shown(scores, share)
    finding = f"of this input looks like nothing that {classifier.name} knows"
    if shown and is_given:
        logger.warning(
            "About %.0f%% %s. With --unknown-share %g the error rates are too low: leave it out.",
            *(100 * shown, finding, share),
        )
    elif shown:
        logger.info("About %.0f%% %s, and the error rates allow for that.", 100 * shown, finding)
        share = kept = shown
    elif share != settings.unknown_share:
        logger.info("Keeping the unknown share of %g, as measured earlier in this store.", share)
    settled = settings.model_copy(update={"unknown_share": share, "kept_share": kept})
    if share != settings.unknown_share and (refusal := classifier.judge(settled.rule).refusal):
        logger.warning("%s", refusal)
    return settled
