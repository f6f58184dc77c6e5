"""Fitting a cosine head: a discriminant projection in closed form, then gradient steps."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from foldkin.classification.head import LOGIT_SCALE, CosineHead, round_rows, row_lengths, unit_rows
from foldkin.training.vectors import Block, Vectors

# Chosen on the validation set of the CATH benchmark, where accuracy is flat around them.
PROJECTED_WIDTH = 1024
SHRINKAGE = 5.0
EPOCHS = 4
STEPS = (100, 1000)
BATCH_ROWS = 512
MARGIN = 0.2
DROPOUT = 0.1
NOISE = 0.5
CONTRAST = 0.3
PROTOTYPE_RATE = 0.004
MIXING_RATE = 0.002


class CosineFitter:
    """Fits heads to most of the same rows, taking from their moments what each head lacks."""

    def __init__(
        self, vectors: Vectors, rows: np.ndarray, classes: np.ndarray, weights: np.ndarray
    ) -> None:
        """`classes` and `weights` have an entry for each domain, whether among `rows` or not."""
        self._vectors = vectors
        self._rows = rows
        self._classes = classes
        self._weights = weights.astype(np.float32)
        self._mean, self._spread = vectors.mean_and_spread(rows)
        self._squares, self._sums = self._moments(rows)

    def fit(self, rows: np.ndarray, *, seed: int) -> CosineHead:
        """The head's classes are those that the rising `rows` have, in their order."""
        random = np.random.default_rng(seed)
        present = np.unique(self._classes[rows])
        squares, sums = self._moments(np.setdiff1d(self._rows, rows))
        masses = np.bincount(self._classes[rows], self._weights[rows])[present].astype(np.float32)
        centres = (self._sums - sums)[present] / masses[:, None]
        scatter = np.subtract(self._squares, squares, out=squares)
        scatter -= (centres.T * masses) @ centres
        freedom = max(len(rows) - len(present), 1)
        scatter *= np.float32(len(rows) / masses.sum() / freedom)
        projection = _discriminant_axes(scatter, freedom, centres, masses, random)

        def batches() -> Iterator[Block]:
            for numbers, block in self._vectors.endless(rows, BATCH_ROWS, random):
                yield np.searchsorted(present, self._classes[numbers]), self._standard(block)

        steps = int(np.clip(EPOCHS * len(rows) / BATCH_ROWS, *STEPS))
        mixing, prototypes = _descend(batches(), steps, projection, centres @ projection, seed)
        projection = projection @ mixing
        # Distance from the origin is a measure of confidence, so every fold needs the same scale.
        sample = self._standard(next(self._vectors.blocks(rows))[1])
        projection /= np.median(row_lengths(sample @ projection))
        rounded, scales = round_rows(projection / self._spread[:, None])
        return CosineHead(round_rows(prototypes)[0], self._mean, rounded, scales)

    def _standard(self, block: np.ndarray) -> np.ndarray:
        return (block - self._mean) / self._spread

    def _moments(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weighted sum of the standardised rows' outer products, and each class's sum."""
        width = self._vectors.width
        squares = np.zeros((width, width), np.float32)
        sums = torch.zeros(self._classes.max() + 1, width)
        for numbers, block in self._vectors.blocks(rows):
            roots = np.sqrt(self._weights[numbers])[:, None]
            block = self._standard(block) * roots
            squares += block.T @ block
            classes = torch.from_numpy(self._classes[numbers])
            sums.index_add_(0, classes, torch.from_numpy(block * roots))
        return squares, sums.numpy()


def _discriminant_axes(
    scatter: np.ndarray,
    freedom: int,
    centres: np.ndarray,
    masses: np.ndarray,
    random: np.random.Generator,
) -> np.ndarray:
    """Whiten the variation within classes, and keep the axes along which classes differ most."""
    width = len(scatter)
    # The fewer examples a channel, the less the smallest variances can be believed.
    scatter[np.diag_indices(width)] += max(0.01, SHRINKAGE * width / freedom)
    root = torch.linalg.cholesky(torch.from_numpy(scatter))
    white = torch.linalg.solve_triangular(root, torch.from_numpy(centres.T), upper=False).numpy()
    white = white * masses**0.25
    wanted = min(PROJECTED_WIDTH, width)
    # The smaller of the two Gram matrices has the same leading axes.
    if len(centres) < width:
        axes = white @ np.linalg.eigh(white.T @ white)[1][:, ::-1][:, :wanted]
    else:
        axes = np.linalg.eigh(white @ white.T)[1][:, ::-1][:, :wanted]
    # Few classes span few axes, in which every domain looks like one of them. Random axes keep
    # what sets a stranger apart.
    spare = random.standard_normal((width, wanted - axes.shape[1]), np.float32)
    basis = torch.linalg.qr(torch.from_numpy(np.hstack([axes, spare]))).Q
    return torch.linalg.solve_triangular(root.T, basis, upper=True).numpy()


@torch.enable_grad()
def _descend(
    batches: Iterator[Block], steps: int, projection: np.ndarray, centres: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Learn a square mixing matrix and prototypes, under cosine-margin and contrastive losses."""
    generator, width = torch.Generator().manual_seed(seed), projection.shape[1]
    prototypes = torch.tensor(unit_rows(centres), requires_grad=True)
    mixing = torch.eye(width, requires_grad=True)
    optimiser = torch.optim.Adam(
        [{"params": [prototypes], "lr": PROTOTYPE_RATE}, {"params": [mixing], "lr": MIXING_RATE}],
        fused=True,
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: 1 - step / steps)
    is_quicker = torch.cpu.get_capabilities().get("avx512_bf16", False)
    dtype = torch.bfloat16 if is_quicker else torch.float32
    axes = torch.from_numpy(projection).to(dtype)
    for classes, block in islice(batches, steps):
        targets = torch.from_numpy(classes)
        points = functional.normalize((torch.from_numpy(block).to(dtype) @ axes).float())
        points *= torch.rand(points.shape, generator=generator) >= DROPOUT
        points += NOISE / width**0.5 * torch.randn(points.shape, generator=generator)
        mixed = functional.normalize((points.to(dtype) @ mixing.to(dtype)).float()).to(dtype)
        cosines = (mixed @ functional.normalize(prototypes).to(dtype).T).float()
        cosines[torch.arange(len(targets)), targets] -= MARGIN
        loss = functional.cross_entropy(LOGIT_SCALE * cosines, targets)
        optimiser.zero_grad()
        (loss + CONTRAST * _contrastive_loss((mixed @ mixed.T).float(), targets)).backward()
        optimiser.step()
        schedule.step()
    return mixing.detach().numpy(), prototypes.detach().numpy()


def _contrastive_loss(cosines: Tensor, classes: Tensor) -> Tensor:
    """How badly each domain of a batch picks out the others of its class."""
    chances = (LOGIT_SCALE * cosines).fill_diagonal_(-1e4).log_softmax(dim=1)
    is_kin = (classes[:, None] == classes).fill_diagonal_(False)
    kin = is_kin.sum(dim=1)
    return -((chances * is_kin).sum(dim=1) / kin.clamp(min=1)).sum() / (kin > 0).sum().clamp(min=1)
