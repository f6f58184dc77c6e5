"""Training on simulated superfamilies, where fresh domains of any kind can be drawn at will."""

import numpy as np
import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from foldkin.classification import ClassifierMetadata
from foldkin.classification.training import Examples, fit_classifier
from tests.classification.toys import toy_space

WIDTH, KNOWN = 32, 300
LABELS = tuple(f"sf{number}" for number in range(KNOWN))


class World:
    """Superfamilies are Gaussian clouds, seen through channels of very different scales."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.centres = self.random.normal(size=(20_000, WIDTH))
        self.lens = self.random.normal(size=(WIDTH, WIDTH)) * np.geomspace(0.1, 100, WIDTH)

    def draw(self, families):
        points = self.centres[families] + 0.8 * self.random.normal(size=(len(families), WIDTH))
        return (points @ self.lens + 50).astype(np.float32), np.array([f"sf{n}" for n in families])

    def draw_input(self, count, unknown_share):
        unknown = round(count * unknown_share)
        known = self.random.integers(KNOWN, size=count - unknown)
        return self.draw(np.append(known, self.random.integers(KNOWN, 20_000, unknown)))


def fit(training, validation, labels=LABELS, seed=0):
    metadata = ClassifierMetadata(
        name="simulated", space=toy_space(WIDTH), layers=(1,), labels=labels, head="cosine"
    )
    sets = (Examples.of(*domains, labels) for domains in (training, validation))
    return fit_classifier(metadata, *sets, seed=seed)


@pytest.fixture(scope="module")
def trained():
    """Validation has no unknown superfamily: all that is known of them comes from withholding."""
    worlds = [World(seed) for seed in range(4)]
    sets = [world.draw(np.repeat(np.arange(KNOWN), 10)) for world in worlds]
    return [
        (world, training, fit(training, world.draw_input(2000, 0)))
        for world, training in zip(worlds, sets, strict=True)
    ]


def test_accuracy_is_near_that_of_linear_discriminants_which_are_ideal_here(trained):
    world, training, classifier = trained[0]
    vectors, truth = world.draw_input(5000, 0)

    calls = classifier.predict({1: vectors}, unknown_share=0)

    ideal = LinearDiscriminantAnalysis().fit(*training).score(vectors, truth)
    assert (calls["superfamily"].to_numpy() == truth).mean() > ideal - 0.03 > 0.8


@pytest.mark.parametrize(("unknown_share", "max_error"), [(0.3, 0.05), (0.6, 0.1), (0.9, 0.3)])
def test_the_promise_holds_on_fresh_domains(trained, unknown_share, max_error):
    errors, surprises = [], []
    for world, _, classifier in trained:
        vectors, truth = world.draw_input(40_000, unknown_share)
        calls = classifier.predict({1: vectors}, unknown_share=unknown_share)
        is_right = calls["superfamily"].to_numpy() == truth
        errors.append(1 - is_right[calls["expected_error"].to_numpy() <= max_error].mean())
        surprises.append(calls["probability"].mean() - is_right.mean())

    # These rates rest on 40 or more errors a world, so the mean of four is known to 8%.
    assert np.mean(errors) == pytest.approx(max_error, rel=0.15)
    assert np.mean(surprises) == pytest.approx(0, abs=0.03)


def test_a_seed_gives_one_classifier_and_leaves_torchs_own_generator_alone():
    world = World(1)
    training, validation = world.draw(np.arange(40) % 4), world.draw(np.arange(20) % 4)
    state = torch.get_rng_state()

    first, again, other = (fit(training, validation, LABELS[:4], seed).id for seed in (1, 1, 2))

    assert first == again != other
    assert torch.equal(state, torch.get_rng_state())


def test_other_is_learned_and_barred_and_its_validation_domains_count_as_unknown():
    world = World(2)
    sets = [world.draw(np.arange(size) % 4) for size in (200, 80)]
    training, validation = ((x, np.where(y == "sf3", "other", y)) for x, y in sets)

    classifier = fit(training, validation, ("other", *LABELS[:3]))

    calls = classifier.predict({1: world.draw([3] * 20)[0]}, unknown_share=0.3)
    assert calls.unique().rows() == [("other", 0, 1)]
    assert len(classifier.evidence.unknown) == 20 + 3 * 3 * 2 // 3  # Three from each of three folds


def test_two_single_domains_with_constant_channels_train_and_promise_nothing():
    vectors = np.zeros((2, WIDTH), np.float32)
    vectors[0, 0] = 1

    classifier = fit((vectors, LABELS[:2]), (vectors, LABELS[:2]), LABELS[:2])

    calls = classifier.predict({1: vectors}, unknown_share=0.3)
    assert tuple(calls["superfamily"]) == LABELS[:2]
    assert calls["expected_error"].to_list() == [1, 1]
