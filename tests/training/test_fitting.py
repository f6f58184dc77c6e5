"""Training on simulated superfamilies, where fresh domains of any kind can be drawn at will."""

import numpy as np
import polars as pl
import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression

from foldkin.classification import ClassifierMetadata
from foldkin.store.spool import Spool
from foldkin.training import Vectors, fit_classifier, plan_folds, plan_holdout
from foldkin.training.relatives import Relatives
from tests.classification.toys import predict, toy_space

pytestmark = pytest.mark.usefixtures("without_mmseqs")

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


def fit(training, validation, seed=0, recipe="cosine", cross_fit=False):
    vectors, labels = map(np.concatenate, zip(training, validation, strict=True))
    rows = np.random.default_rng(0).permutation(len(labels))
    domains = pl.DataFrame({"label": labels[rows], "is_training": rows < len(training[1])})
    number = pl.int_range(pl.len()).cast(pl.String).str.zfill(8).repeat_by(2).list.join("")
    domains = domains.with_columns(
        id=number, digest=number.cast(pl.Binary), sequence=pl.lit("A" * 100), length=100
    )
    unrelated = pl.DataFrame(schema={"first": pl.Int64, "second": pl.Int64})
    relatives = Relatives(np.arange(len(rows)), unrelated) if cross_fit else None
    plan = plan_holdout(domains, variants=0, seed=seed)
    if recipe == "cosine":
        plan = plan_folds(domains, relatives, variants=0, seed=seed)
    metadata = ClassifierMetadata(
        name="simulated",
        space=toy_space(WIDTH),
        layers=(1,),
        labels=sorted(set(training[1])),
        head="cosine" if recipe == "cosine" else "network",
    )
    with Spool() as spool:
        stored = Vectors(spool, np.array_split(vectors[rows], 2))
        return fit_classifier(metadata, recipe, domains, stored, plan, seed=seed)


@pytest.fixture(scope="module")
def trained():
    """Validation has no unknown superfamily: all that is known of them comes from withholding."""
    worlds = [World(seed) for seed in range(4)]
    sets = [world.draw(np.repeat(np.arange(KNOWN), 10)) for world in worlds]
    return [
        (world, training, fit(training, world.draw_input(2000, 0), cross_fit=True))
        for n, (world, training) in enumerate(zip(worlds, sets, strict=True))
    ]


def test_accuracy_is_near_that_of_linear_discriminants_which_are_ideal_here(trained):
    world, training, classifier = trained[0]
    vectors, truth = world.draw_input(5000, 0)

    calls = predict(classifier, {1: vectors}, unknown_share=0)

    ideal = LinearDiscriminantAnalysis().fit(*training).score(vectors, truth)
    assert (calls["superfamily"].to_numpy() == truth).mean() > ideal - 0.03 > 0.8


@pytest.mark.parametrize(("unknown_share", "max_error"), [(0.3, 0.05), (0.6, 0.1), (0.9, 0.3)])
def test_the_promise_holds_on_fresh_domains(trained, unknown_share, max_error):
    errors, surprises = [], []
    for world, _, classifier in trained:
        vectors, truth = world.draw_input(40_000, unknown_share)
        calls = predict(classifier, {1: vectors}, unknown_share=unknown_share)
        is_right = calls["superfamily"].to_numpy() == truth
        errors.append(1 - is_right[calls["expected_error"].to_numpy() <= max_error].mean())
        surprises.append(calls["probability"].mean() - is_right.mean())

    # These rates rest on 40 or more errors a world, so the mean of four is known to 8%.
    # The lower limit catches needless caution.
    assert 0.6 * max_error < np.mean(errors) < 1.1 * max_error
    assert np.mean(surprises) == pytest.approx(0, abs=0.04)


def test_a_seed_gives_one_classifier_and_leaves_torchs_own_generator_alone():
    world = World(1)
    training, validation = world.draw(np.arange(40) % 4), world.draw(np.arange(20) % 4)
    state = torch.get_rng_state()

    first, again, other = (fit(training, validation, seed).id for seed in (1, 1, 2))

    assert first == again != other
    assert torch.equal(state, torch.get_rng_state())


def test_other_is_learned_and_barred_and_is_no_evidence():
    world = World(2)
    sets = [world.draw(np.arange(size) % 4) for size in (200, 80)]
    training, validation = ((x, np.where(y == "sf3", "other", y)) for x, y in sets)

    classifier = fit(training, validation)

    calls = predict(classifier, {1: world.draw([3] * 20)[0]}, unknown_share=0.3)
    assert calls[:, :4].unique().rows() == [("other", 0, 1, False)]
    assert classifier.evidence.is_unknown.sum() == 3 * 3 * 2 // 3  # Of three withheld labels.


def test_two_single_domains_with_constant_channels_train_and_promise_nothing():
    vectors = np.zeros((2, WIDTH), np.float32)
    vectors[0, 0] = 1

    classifier = fit((vectors, LABELS[:2]), (vectors, LABELS[:2]))

    calls = predict(classifier, {1: vectors}, unknown_share=0.3)
    assert tuple(calls["superfamily"]) == LABELS[:2]
    assert calls["expected_error"].to_list() == [1, 1]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("foldkin.training.vectors._MAX_BLOCK_ROWS", 128)


def test_logistic_regression_is_scikit_learns(small_blocks):
    random = np.random.default_rng(0)
    classes = random.integers(12, size=900)
    points = 0.4 * random.normal(size=(12, WIDTH))[classes] + random.normal(3, 1, (900, WIDTH))
    points, labels = points.astype(np.float32), np.array(LABELS)[classes]

    classifier = fit((points[:600], labels[:600]), (points[600:], labels[600:]), recipe="logistic")

    reference = LogisticRegression(max_iter=5000, tol=1e-8).fit(
        points[:600].astype(float), labels[:600]
    )
    chances = torch.tensor(classifier.head.read(points[600:]).logits).softmax(dim=1).numpy()
    # The search stops once a step gains under 1e-6 of loss a domain.
    assert chances == pytest.approx(reference.predict_proba(points[600:]), abs=0.01)


def test_the_network_learns_what_no_linear_head_can(small_blocks):
    points = np.random.default_rng(0).normal(size=(3000, WIDTH)).astype(np.float32)
    points[:, :2] *= 10
    labels = np.where(points[:, 0] * points[:, 1] > 0, "same", "opposite")
    sets = (points[:2000], labels[:2000]), (points[2000:2500], labels[2000:2500])

    calls = predict(fit(*sets, recipe="network"), {1: points[2500:]})

    assert (calls["superfamily"].to_numpy() == labels[2500:]).mean() > 0.9


def test_a_large_training_set_keeps_equally_many_members_of_each_class(monkeypatch, small_blocks):
    monkeypatch.setattr("foldkin.training.fitting.MAX_MEMBERS", 42)
    world = World(3)

    members = fit(world.draw([0] * 300 + [1] * 100 + [2] * 2), world.draw([0, 1])).members

    assert np.bincount(members.classes).tolist() == [20, 20, 2]
    assert len(members.keys) == 402
