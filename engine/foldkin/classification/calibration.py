"""From confidence scores to probabilities and error rates, at any share of unknown superfamilies.

The evidence is two samples of domains that the head was not fitted on: some of superfamilies that
it knows, which it gets right or wrong, and some of superfamilies that it does not, where every
call is wrong. Weighting the samples by `1 - share` and `share` makes them stand for an input.
"""

from dataclasses import dataclass

import numpy as np

from foldkin.classification.logistic import fit_logistic, sigmoid
from foldkin.errors import InputError

_NORMAL_95 = 1.6448536269514722


@dataclass(frozen=True)
class Evidence:
    """The confidence scores of held-out calls, by outcome, as float32."""

    right: np.ndarray
    wrong: np.ndarray
    """Of domains whose superfamily the head knows."""
    unknown: np.ndarray


class Calibration:
    """What the evidence says about an input with a given share of unknown superfamilies.

    A score that is not finite is a barred call: probability 0, expected error 1.
    """

    def __init__(self, evidence: Evidence, unknown_share: float) -> None:
        if not 0 <= unknown_share < 1:
            raise InputError(f"the unknown share must be from 0 to below 1, not {unknown_share}")
        known, unknown = len(evidence.right) + len(evidence.wrong), len(evidence.unknown)
        known_weight = (1 - unknown_share) / max(known, 1)
        unknown_weight = unknown_share / max(unknown, 1)

        scores = np.concatenate([evidence.right, evidence.wrong, evidence.unknown])
        is_open = np.isfinite(scores)
        self._thresholds = np.unique(scores[is_open])
        right, wrong, strangers = (
            len(sample) - np.searchsorted(np.sort(sample), self._thresholds)
            for sample in (evidence.right, evidence.wrong, evidence.unknown)
        )
        weights = np.array([known_weight, unknown_weight])
        mistakes = np.column_stack([wrong, strangers])
        errors, successes = mistakes @ weights, right * known_weight
        # A threshold gets picked where the evidence happens to look good. Counting one error more
        # than was seen pays for that, as in target-decoy searches. It has an error's mean weight.
        unseen = (mistakes + 1) @ weights**2 / ((mistakes + 1) @ weights)
        estimates = (errors + unseen) / (errors + unseen + successes)
        if unknown_share and not unknown:
            estimates[:] = 1
        # A call that clears a threshold clears every lower one, so it gets the best of their rates.
        self._rates = np.minimum.accumulate(np.append(1, estimates)).astype(np.float32)

        most = _upper_limit(errors, mistakes @ weights**2, weights.max())
        self._bounds = most / (most + successes)

        self._slope, self._intercept = 0.0, -np.inf
        if is_open.any():
            shares = np.repeat(weights, [known, unknown]) * len(scores)
            is_right = np.arange(len(scores)) < len(evidence.right)
            self._slope, self._intercept = fit_logistic(
                scores[is_open, None], is_right[is_open], shares[is_open], ridge=0.1
            )

    @property
    def lowest_error(self) -> float:
        """The smallest expected error that any call can get."""
        return float(self._rates[-1])

    def probability(self, scores: np.ndarray) -> np.ndarray:
        """The chance that each call is right."""
        is_open = np.isfinite(scores)
        chance = sigmoid(self._slope * np.where(is_open, scores, 0) + self._intercept)
        return (chance * is_open).astype(np.float32)

    def expected_error(self, scores: np.ndarray) -> np.ndarray:
        """The error rate among calls at least as confident: above 0, and falling with the score."""
        cleared = np.searchsorted(self._thresholds, scores, side="right")
        return self._rates[cleared * np.isfinite(scores)]

    def error_bound(self, max_error: float) -> float | None:
        """A 95% upper bound on the error among calls within `max_error`; None if there are none."""
        within = np.flatnonzero(self._rates[1:] <= max_error)
        return float(self._bounds[within[0]]) if len(within) else None


def _upper_limit(total: np.ndarray, variance: np.ndarray, largest_weight: float) -> np.ndarray:
    """Fay and Feuer's 95% limit for a weighted sum of Poisson counts.

    It is a gamma quantile, here by Wilson and Hilferty's approximation, which is within 1%.
    """
    mean = total + largest_weight
    ninth = (variance + largest_weight**2) / (9 * mean**2)
    return mean * (1 - ninth + _NORMAL_95 * np.sqrt(ninth)) ** 3
