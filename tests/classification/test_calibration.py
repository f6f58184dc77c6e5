"""The error promise, on simulated scores whose true error rates are known in closed form."""

import numpy as np
import pytest
from scipy import stats

from foldkin.classification import Rule
from foldkin.errors import InputError
from tests.classification.toys import evidence_of

ACCURACY = 0.75
RIGHT, WRONG = stats.norm(3.0), stats.norm(0.0)


def draw_evidence(seed, known=1500, unknown=3000):
    random = np.random.default_rng(seed)
    right = random.binomial(known, ACCURACY)
    samples = ((RIGHT, right), (WRONG, known - right), (WRONG, unknown))
    return evidence_of(*(law.rvs(size, random) for law, size in samples))


def true_error(threshold, unknown_share):
    share_right = (1 - unknown_share) * ACCURACY
    errors = (1 - share_right) * WRONG.sf(threshold)
    return errors / (errors + share_right * RIGHT.sf(threshold))


@pytest.mark.parametrize(
    ("unknown_share", "max_error"),
    [(0.0, 0.005), (0.3, 0.005), (0.3, 0.05), (0.6, 0.005), (0.6, 0.01), (0.9, 0.05)],
)
def test_the_promise_and_its_bound_hold_over_many_calibrations(unknown_share, max_error):
    grid = np.linspace(0, 7, 1401, dtype=np.float32)
    errors, is_bounded = [], []
    for seed in range(200):
        calibration = draw_evidence(seed).calibration(unknown_share)
        accepted = grid[calibration.expected_error(grid) <= max_error]
        if len(accepted):
            errors.append(true_error(accepted[0], unknown_share))
            is_bounded.append(errors[-1] <= calibration.error_bound(max_error))

    assert len(errors) > 100
    # The mean of 200 is known to about 5%. The lower limit catches needless caution.
    assert 0.3 * max_error < np.mean(errors) < 1.05 * max_error
    assert stats.binomtest(sum(is_bounded), len(errors), 0.95, alternative="less").pvalue > 0.01


@pytest.mark.parametrize("unknown_share", [0.0, 0.3, 0.9])
def test_probabilities_are_those_of_bayes_rule(unknown_share):
    scores = np.linspace(-1, 5, 25, dtype=np.float32)
    share_right = (1 - unknown_share) * ACCURACY
    right, wrong = share_right * RIGHT.pdf(scores), (1 - share_right) * WRONG.pdf(scores)

    calibration = draw_evidence(0, 20_000, 20_000).calibration(unknown_share)

    # Sampling error with 40,000 scores is about 0.01 where the curve is steepest.
    assert calibration.probability(scores) == pytest.approx(right / (right + wrong), abs=0.03)


def test_expected_error_falls_with_the_score_and_never_reaches_zero():
    errors = draw_evidence(0).calibration(0.3).expected_error(np.linspace(-50, 50, 5001))

    assert (np.diff(errors) <= 0).all()
    assert errors[0] == 1
    assert 0 < errors[-1] < 0.005


@pytest.mark.parametrize(("right", "wrong"), [(598, 0), (1000, 3), (2000, 40)])
def test_the_bound_is_clopper_and_pearsons_when_nothing_is_reweighted(right, wrong):
    evidence = evidence_of(np.ones(right), np.ones(wrong), np.empty(0))

    bound = evidence.calibration(0.0).error_bound(0.5)

    # A Poisson count stands in for the binomial one, which is right to 2% at these rates.
    assert bound == pytest.approx(stats.beta.ppf(0.95, wrong + 1, right), rel=0.02)


def test_a_few_perfect_calls_promise_little():
    calibration = evidence_of(np.ones(50), np.empty(0), np.zeros(50)).calibration(0.3)

    assert calibration.error_bound(0.005) is None
    assert calibration.error_bound(0.05) > 0.05


def test_without_unknown_superfamilies_in_the_evidence_only_a_share_of_zero_is_promised():
    evidence = draw_evidence(0, unknown=0)

    assert evidence.calibration(0.3).error_bound(0.5) is None
    assert evidence.calibration(0.0).error_bound(0.01) is not None


@pytest.mark.parametrize("share", [-0.1, 1.0, float("nan")])
def test_an_impossible_unknown_share_is_refused(share):
    with pytest.raises(InputError, match="--unknown-share"):
        Rule(unknown_share=share)


def draw_input(random, count, unknown_share):
    right = random.binomial(count, (1 - unknown_share) * ACCURACY)
    return np.append(RIGHT.rvs(right, random), WRONG.rvs(count - right, random)), right


@pytest.mark.parametrize(("true_share", "max_error"), [(0.3, 0.005), (0.6, 0.01), (0.9, 0.05)])
def test_the_promise_holds_when_the_share_is_left_to_the_input(true_share, max_error):
    random, errors, shares = np.random.default_rng(0), [], []
    for seed in range(200):
        evidence = draw_evidence(seed)
        share = evidence.share_shown(draw_input(random, 5000, true_share)[0], 0.3) or 0.3
        if np.isfinite(threshold := evidence.calibration(share).threshold(max_error)):
            errors.append(true_error(threshold, true_share))
        shares.append(share)

    assert len(errors) > 100
    assert np.mean(errors) < 1.05 * max_error
    assert true_share <= np.mean(shares) < true_share + 0.05


def test_a_small_or_a_familiar_input_shows_no_higher_share():
    evidence, random = draw_evidence(0), np.random.default_rng(1)

    assert evidence.share_shown(draw_input(random, 150, 0.9)[0], 0.3) is None
    assert evidence.share_shown(draw_input(random, 5000, 0.1)[0], 0.3) is None
    assert evidence.share_shown(np.full(5000, -np.inf), 0.3) == 0.99
