"""Fitting a cosine head: a discriminant projection in closed form, then gradient steps."""

import numpy as np
import torch
from torch.nn import functional

from foldkin.classification.head import CosineHead, unit_rows

# Chosen on the validation set of the CATH benchmark, where accuracy is flat around them.
PROJECTED_WIDTH = 512
EPOCHS = 4
MIN_STEPS = 100
BATCH_ROWS = 512
LOGIT_SCALE = 20.0
MARGIN = 0.2
DROPOUT = 0.1
PROTOTYPE_RATE = 0.004
MIXING_RATE = 0.002


def fit_head(vectors: np.ndarray, classes: np.ndarray, *, seed: int) -> CosineHead:
    """Fit to float32 vectors (rows, width). `classes` holds each of 0..n-1 at least once."""
    mean = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
    standard = vectors - mean
    spread = standard.std(axis=0)
    # A channel that barely varies holds rounding noise, which must not be blown up.
    spread = np.maximum(spread, 1e-3 * np.median(spread) + 1e-12)
    standard /= spread
    projection = _discriminant_projection(standard, classes)
    mixing, prototypes = _descend(unit_rows(standard @ projection), classes, seed)
    return CosineHead(prototypes.astype(np.float16), mean, projection @ mixing / spread[:, None])


def _class_means(rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
    sizes = np.bincount(classes)
    sums = torch.zeros(len(sizes), rows.shape[1])
    sums.index_add_(0, torch.from_numpy(classes), torch.from_numpy(rows))
    return sums.numpy() / sizes[:, None].astype(np.float32)


def _discriminant_projection(standard: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Whiten the variation within classes, and keep the axes along which classes differ most."""
    sizes = np.bincount(classes)
    freedom = max(len(classes) - len(sizes), 1)
    residuals = standard - _class_means(standard, classes)[classes]
    variances, axes = np.linalg.eigh(residuals.T @ residuals / freedom)
    # The fewer examples a channel, the less the smallest variances can be believed.
    shrinkage = max(0.01, 0.25 * standard.shape[1] / freedom)
    whitening = axes / np.sqrt(variances + shrinkage)
    centres = _class_means(unit_rows(standard @ whitening), classes)
    _, axes = np.linalg.eigh((centres.T * sizes.astype(np.float32)) @ centres)
    return whitening @ axes[:, -PROJECTED_WIDTH:]


@torch.enable_grad()
def _descend(points: np.ndarray, classes: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Learn a square mixing matrix and unit prototypes under the additive cosine-margin loss."""
    generator = torch.Generator().manual_seed(seed)
    inputs, targets = torch.from_numpy(points), torch.from_numpy(classes)
    prototypes = torch.tensor(unit_rows(_class_means(points, classes)), requires_grad=True)
    mixing = torch.eye(points.shape[1], requires_grad=True)
    optimiser = torch.optim.Adam(
        [{"params": [prototypes], "lr": PROTOTYPE_RATE}, {"params": [mixing], "lr": MIXING_RATE}]
    )
    batches: list[torch.Tensor] = []
    while len(batches) < max(MIN_STEPS, EPOCHS * len(points) / BATCH_ROWS):
        batches += torch.randperm(len(points), generator=generator).split(BATCH_ROWS)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: 1 - step / len(batches))
    for batch in batches:
        kept = torch.rand(len(batch), points.shape[1], generator=generator) >= DROPOUT
        mixed = functional.normalize((inputs[batch] * kept) @ mixing)
        logits = (LOGIT_SCALE * mixed) @ functional.normalize(prototypes).T
        logits[torch.arange(len(batch)), targets[batch]] -= LOGIT_SCALE * MARGIN
        optimiser.zero_grad()
        functional.cross_entropy(logits, targets[batch]).backward()
        optimiser.step()
        schedule.step()
    return mixing.detach().numpy(), unit_rows(prototypes.detach().numpy())
