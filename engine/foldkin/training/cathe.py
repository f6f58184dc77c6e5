"""The two models of the CATHe paper, fitted as it describes: a network, and logistic regression."""

import numpy as np
import torch
from torch import nn

from foldkin.classification.head import NetworkHead
from foldkin.training.vectors import Vectors

HIDDEN_UNITS = 128
DROPOUT = 0.3
BATCH_ROWS = 256
MAX_EPOCHS = 200
PATIENCE = 20
MAX_ITERATIONS = 5000


@torch.enable_grad()
def fit_network(
    vectors: Vectors, rows: np.ndarray, judges: np.ndarray, classes: np.ndarray, *, seed: int
) -> NetworkHead:
    """Fit to `rows`, and return the network of the epoch that got most of the `judges` right."""
    random = np.random.default_rng(seed)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        hidden = nn.Linear(vectors.width, HIDDEN_UNITS)
        norm = nn.BatchNorm1d(HIDDEN_UNITS)
        output = nn.Linear(HIDDEN_UNITS, classes.max() + 1)
        network = nn.Sequential(hidden, nn.ReLU(), norm, nn.Dropout(DROPOUT), output)
        optimiser = torch.optim.Adam(network.parameters(), lr=1e-3, fused=True)
        most_right, best_epoch = -1, 0
        for epoch in range(MAX_EPOCHS):
            for numbers, block in vectors.epoch(rows, BATCH_ROWS, random):
                if len(numbers) > 1:  # Batch norm cannot take a single row.
                    optimiser.zero_grad()
                    logits = network(torch.from_numpy(block))
                    nn.functional.cross_entropy(logits, torch.tensor(classes[numbers])).backward()
                    optimiser.step()
            head = _folded(hidden, norm, output)
            right = sum(
                int((head.read(block).logits.argmax(axis=1) == classes[numbers]).sum())
                for numbers, block in vectors.blocks(judges)
            )
            if right > most_right:
                most_right, best_epoch, best = right, epoch, head
            elif epoch - best_epoch >= PATIENCE:
                break
    return best


@torch.no_grad()
def _folded(hidden: nn.Linear, norm: nn.BatchNorm1d, output: nn.Linear) -> NetworkHead:
    assert norm.running_mean is not None and norm.running_var is not None
    gain = norm.weight / (norm.running_var + norm.eps).sqrt()
    weights = hidden.weight.T.clone(), (output.weight * gain).T
    biases = hidden.bias.clone(), output(norm.bias - gain * norm.running_mean)
    return NetworkHead(
        [w.numpy() for w in weights], [b.numpy() for b in biases], np.zeros(1, np.float32)
    )


def fit_softmax(vectors: Vectors, rows: np.ndarray, classes: np.ndarray) -> NetworkHead:
    """Minimise scikit-learn's default objective by L-BFGS, reading the vectors block by block."""
    mean, _ = vectors.mean_and_spread(rows)
    covariance = np.zeros((vectors.width, vectors.width))
    for _, block in vectors.blocks(rows):
        block -= mean
        covariance += block.T @ block
    # Searching in whitened coordinates finds the same minimum in far fewer steps.
    count = classes[rows].max() + 1
    variances, axes = np.linalg.eigh(covariance / count + np.eye(vectors.width))
    whitening = (axes / np.sqrt(variances)).astype(np.float32)
    bias_step = np.float32(np.sqrt(count / len(rows)))
    found = torch.zeros(vectors.width + 1, count, requires_grad=True)

    def unpacked() -> tuple[np.ndarray, np.ndarray]:
        values = found.detach().numpy()
        return whitening @ values[:-1], values[-1] * bias_step

    def evaluate() -> float:
        weight, bias = unpacked()
        loss = 0.5 * np.square(weight).sum(dtype=np.float64)
        slope, bias_slope = weight.copy(), np.zeros_like(bias)
        for numbers, block in vectors.blocks(rows):
            block -= mean
            true = np.arange(len(numbers)), classes[numbers]
            chances = torch.from_numpy(block @ weight + bias).log_softmax(dim=1)
            loss -= chances.numpy()[true].sum(dtype=np.float64)
            misses = chances.exp_().numpy()
            misses[true] -= 1
            slope += block.T @ misses
            bias_slope += misses.sum(axis=0)
        found.grad = torch.from_numpy(np.vstack([whitening.T @ slope, bias_slope * bias_step]))
        return float(loss)

    torch.optim.LBFGS(
        [found],
        max_iter=MAX_ITERATIONS,
        tolerance_change=1e-6 * len(rows),
        history_size=10,
        line_search_fn="strong_wolfe",
    ).step(evaluate)
    weight, bias = unpacked()
    return NetworkHead([weight], [bias - mean @ weight], np.zeros(0, np.float32))
