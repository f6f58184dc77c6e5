"""CATHe's control: its network, given nothing but each sequence's length."""

import math

import numpy as np
import polars as pl

HIDDEN_UNITS = 128
DROPOUT = 0.3
BATCH = 256
MAX_EPOCHS = 200
PATIENCE = 20
# One number a domain teaches no more beyond this.
MAX_DOMAINS = 50_000


def length_labels(lengths: pl.Series, training: pl.DataFrame, *, seed: int) -> pl.Series:
    """Fit the network to the training set's `length` and `label`, and return its calls.

    The calls are those of the epoch that did best on a tenth of the training set, held out.
    """
    import torch
    from torch import nn

    training = training.sample(min(training.height, MAX_DOMAINS), shuffle=True, seed=seed)
    names = training["label"].unique().sort()
    classes = torch.tensor(names.search_sorted(training["label"]).to_list())
    known = training["length"].to_numpy()
    seen, asked = (
        torch.tensor((values[:, None] - known.mean()) / (known.std() or 1), dtype=torch.float32)
        for values in (known, lengths.to_numpy())
    )
    held = training.height // 10
    judges = slice(held or None)

    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        network = nn.Sequential(
            nn.Linear(1, HIDDEN_UNITS),
            nn.ReLU(),
            nn.BatchNorm1d(HIDDEN_UNITS),
            nn.Dropout(DROPOUT),
            nn.Linear(HIDDEN_UNITS, len(names)),
        )
        optimiser = torch.optim.Adam(network.parameters(), lr=1e-3)

        @torch.no_grad()
        def call(inputs: torch.Tensor) -> torch.Tensor:
            distinct, places = inputs[:, 0].unique(return_inverse=True)
            return network.eval()(distinct[:, None]).argmax(dim=1)[places]

        most_right, best_epoch, calls = -1, 0, np.empty(0, np.intp)
        for epoch in range(MAX_EPOCHS):
            network.train()
            order = held + torch.randperm(training.height - held)
            # Equal batches: batch norm cannot take a last one of a single row.
            for batch in order.tensor_split(math.ceil(len(order) / BATCH)):
                optimiser.zero_grad()
                nn.functional.cross_entropy(network(seen[batch]), classes[batch]).backward()
                optimiser.step()
            right = int((call(seen[judges]) == classes[judges]).sum())
            if right > most_right:
                most_right, best_epoch, calls = right, epoch, call(asked).numpy()
            elif epoch - best_epoch >= PATIENCE:
                break
    return names.gather(calls)
