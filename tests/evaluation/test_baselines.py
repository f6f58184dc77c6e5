import numpy as np
import polars as pl
import pytest
import torch
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from foldkin.evaluation import length_labels, nearest_labels, random_labels
from foldkin.store.spool import Spool
from foldkin.training import Vectors


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_nearest_neighbours_are_scikit_learns_across_batches(monkeypatch):
    monkeypatch.setattr("foldkin.training.vectors._BLOCK_VALUES", 700)
    monkeypatch.setattr("foldkin.evaluation.baselines._QUERY_ROWS", 7)
    random = np.random.default_rng(0)
    vectors = (random.normal(size=(340, 12)) * np.logspace(-1, 2, 12) + 50).astype(np.float32)
    vectors[:, 0] = 3
    queries, training = vectors[:40], vectors[40:]
    labels = pl.Series([f"label-{number}" for number in range(300)])
    reference = make_pipeline(StandardScaler(), KNeighborsClassifier(1, metric="cosine"))
    reference.fit(training, np.arange(300))
    with Spool() as spool:
        stored = Vectors(spool, np.split(vectors, [100, 101]))
        found = nearest_labels(queries, stored, np.arange(40, 340), labels)
    assert found.equals(labels.gather(reference.predict(queries)))


def test_random_labels_follow_the_training_sets_imbalance():
    labels = pl.Series(["common"] * 9 + ["rare"])
    drawn = random_labels(4000, labels, seed=0)
    # Four standard errors.
    assert (drawn == "rare").mean() == pytest.approx(0.1, abs=0.02)
    assert drawn.equals(random_labels(4000, labels, seed=0))


def test_the_length_network_learns_lengths_and_leaves_torchs_generator_alone():
    lengths = np.concatenate([np.arange(40, 60), np.arange(140, 160), np.arange(240, 260)])
    labels = np.repeat(["short", "middling", "long"], 20)
    training = pl.DataFrame({"length": np.tile(lengths, 10), "label": np.tile(labels, 10)})
    state = torch.get_rng_state()
    found = length_labels(pl.Series([250, 50, 150, 50]), training, seed=0)
    assert found.to_list() == ["long", "short", "middling", "short"]
    assert torch.equal(state, torch.get_rng_state())
